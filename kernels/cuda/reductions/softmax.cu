// Softmax, its logarithm, and their gradients. A row that fits in its team's registers is read
// once; a longer one is read again for each step.
#include "kernels/cuda/reductions/rows.cuh"

namespace {
enum { OUT, X, RESULT };

template <class T> struct softmax_job {
  dense_rows rows;
  T *out;
  const T *x, *result; // in a backward op, `x` is the gradient
  bool is_log;
};

// One thread's packets of a row. Those past the row's end hold `padding`.
template <class T, int WIDTH> struct held_share {
  static constexpr int COUNT = WIDTH == 1 ? 8 : 16, PACKETS = COUNT / WIDTH;
  using values = packet<T, WIDTH>;
  using raw = raw_packet<T, WIDTH>;

  real_of<T> value[COUNT];

  static TG_DEVICE int place(const row_share &share, int i) {
    return (i * share.threads.size + share.threads.member()) * WIDTH;
  }

  static TG_DEVICE bool has(const row_share &share, int i) {
    return place(share, i) < static_cast<int>(share.end - share.begin);
  }

  TG_DEVICE held_share(const row_share &share, const T *rows, float padding) {
    raw loaded[PACKETS];
#pragma unroll
    for (int i = 0; i < PACKETS; i++) {
      loaded[i] = unpack<raw>(repeat<WIDTH>(static_cast<T>(padding)));
      if (has(share, i))
        loaded[i] = *reinterpret_cast<const raw *>(rows + share.begin + place(share, i));
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++)
      value[i] = static_cast<real_of<T>>(unpack<values>(loaded[i / WIDTH]).value[i % WIDTH]);
  }

  template <class Formula>
  static TG_DEVICE void store(const row_share &share, T *rows, Formula at) {
#pragma unroll
    for (int i = 0; i < PACKETS; i++) {
      row_span<WIDTH> span = {share.begin + place(share, i)};
      if (has(share, i)) span.write(rows, [&](int j) { return at(i * WIDTH + j); });
    }
  }
};
} // namespace

template <class T> TG_KERNEL softmax(const __grid_constant__ softmax_job<T> job) {
  job.rows.each([&](const row_share &share) {
    exponentials<T> row(share, job.x);
    real_of<T> scale = 1 / row.total, partition = log(row.total);
    share.each_span<T>([&](auto span) {
      auto x = span.read(job.x);
      span.write(job.out, [&](int i) {
        real_of<T> shifted = x.value[i] - row.peak;
        return job.is_log ? shifted - partition : exp(shifted) * scale;
      });
    });
  });
}

template <class T, int WIDTH> TG_KERNEL held_softmax(const __grid_constant__ softmax_job<T> job) {
  using real = real_of<T>;
  job.rows.each([&](const row_share &share) {
    held_share<T, WIDTH> x(share, job.x, -INFINITY);
    auto greater = [](real a, real b) { return fmax(a, b); }; // a NaN still spoils the total
    real peak = -INFINITY, total = 0;
#pragma unroll
    for (real value : x.value) peak = greater(peak, value);
    peak = share.threads.combine(peak, greater);
#pragma unroll
    for (real &value : x.value) {
      real shifted = value - peak, power = exp(shifted);
      total += power;
      value = job.is_log ? shifted : power;
    }
    total = share.threads.sum(total);
    real scale = job.is_log ? 1 : 1 / total, partition = job.is_log ? log(total) : 0;
    x.store(share, job.out, [&](int i) { return x.value[i] * scale - partition; });
  });
}

template <class real> static TG_DEVICE real pull_back(bool is_log, real g, real y, real total) {
  return is_log ? formulas<real>::formula_log_softmax_backward(g, y, total)
                : formulas<real>::formula_softmax_backward(g, y, total);
}

template <class T> TG_KERNEL softmax_backward(const __grid_constant__ softmax_job<T> job) {
  using real = real_of<T>;
  job.rows.each([&](const row_share &share) {
    real total = 0;
    share.each_span<T>([&](auto span) {
      auto g = span.read(job.x), y = job.is_log ? span.all(real{1}) : span.read(job.result);
      span.each([&](int i) { total += g.value[i] * y.value[i]; });
    });
    total = share.threads.sum(total);
    share.each_span<T>([&](auto span) {
      auto g = span.read(job.x), y = span.read(job.result);
      span.write(job.out,
                 [&](int i) { return pull_back(job.is_log, g.value[i], y.value[i], total); });
    });
  });
}

template <class T, int WIDTH> TG_KERNEL held_backward(const __grid_constant__ softmax_job<T> job) {
  job.rows.each([&](const row_share &share) {
    held_share<T, WIDTH> g(share, job.x, 0), y(share, job.result, 0);
    real_of<T> total = 0;
#pragma unroll
    for (int i = 0; i < g.COUNT; i++) total += job.is_log ? g.value[i] : g.value[i] * y.value[i];
    total = share.threads.sum(total);
    g.store(share, job.out,
            [&](int i) { return pull_back(job.is_log, g.value[i], y.value[i], total); });
  });
}

template <class T, int WIDTH> static bool run_in_packets(tg_queue *queue, softmax_job<T> job) {
  int64_t holders = tg_divide_up(job.rows.length, held_share<T, WIDTH>::COUNT);
  auto streaming = job.result ? softmax_backward<T> : softmax<T>;
  if (holders > THREADS) return launch(queue, streaming, job.rows.blocks(), job);
  job.rows.threads.size = power_of_two_for(holders, THREADS);
  if (job.result) return launch(queue, held_backward<T, WIDTH>, job.rows.blocks(), job);
  return launch(queue, held_softmax<T, WIDTH>, job.rows.blocks(), job);
}

bool run_softmax(tg_queue *queue, const tg_task *task) {
  return with_float_type(task->dtype, [&](auto sample) {
    using T = decltype(sample);
    T *out = data_of<T>(task, OUT), *x = data_of<T>(task, X), *result = data_of<T>(task, RESULT);
    softmax_job<T> job = {dense_rows::of<T>(task->size[0], task->size[1], {out, x, result}), out, x,
                          result,
                          task->op == TG_OP_log_softmax || task->op == TG_OP_log_softmax_backward};
    bool is_packed = job.rows.is_aligned && job.rows.length % packet_width<T> == 0;
    return is_packed ? run_in_packets<T, packet_width<T>>(queue, job)
                     : run_in_packets<T, 1>(queue, job);
  });
}
