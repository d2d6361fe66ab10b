// Batch and group norm, and the gradients of every norm's parameters. They go by strands: a strand
// is one part of the elements of one sample and channel.
#include "kernels/cuda/reductions/norm.cuh"

namespace {
// Numbered by [samples, parts, channels], so that where channels are adjacent, so are threads.
struct strands {
  int64_t samples, outer, channels, inner, parts;
  team threads;

  __host__ TG_DEVICE int64_t count() const { return samples * parts * channels; }
  __host__ TG_DEVICE int64_t blocks() const { return tg_divide_up(count(), threads.per_block()); }
};

// One thread's share of a strand. Past the last strand it is empty, but still joins in the sums.
struct strand_share {
  const strands &all;
  int64_t number, sample, channel, begin, end;
  bool exists;

  // Hands `use` what `load` gives for each element's index in x, that index, and its outer
  // position. Several loads wait together.
  template <class Load, class Use> TG_DEVICE void each(Load load, Use use) const {
    constexpr int IN_FLIGHT = 4;
    int64_t step = all.threads.size, next = begin + all.threads.member();
    int64_t row = next / all.inner, column = next % all.inner;
    int64_t down = step / all.inner, across = step % all.inner;
    for (; next < end; next += IN_FLIGHT * step) {
      int64_t index[IN_FLIGHT], outer[IN_FLIGHT];
      decltype(load(0)) loaded[IN_FLIGHT];
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; i++) {
        index[i] = ((sample * all.outer + row) * all.channels + channel) * all.inner + column;
        loaded[i] = load(next + i * step < end ? index[i] : index[0]);
        outer[i] = row;
        row += down, column += across;
        if (column >= all.inner) row++, column -= all.inner;
      }
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; i++) {
        if (next + i * step < end) use(loaded[i], index[i], outer[i]);
      }
    }
  }
};

// An element of x and of out's gradient, not yet widened, as that would wait for them.
template <class T> struct element_pair { T x, gradient; };

template <class T> struct norm_job : norm_arrays<T> {
  using real = real_of<T>;
  using arrays = norm_arrays<T>;
  using arrays::norm, arrays::x, arrays::gradient, arrays::read;
  dense_rows rows; // of the strands in each set, or of those in each channel
  strands pieces;
  tg_norm_sums *sums;  // by strand
  tg_norm_line *lines; // by set

  static TG_DEVICE void write(void *values, int64_t i, real value) {
    static_cast<T *>(values)[i] = static_cast<T>(value);
  }

  TG_DEVICE real weight(int64_t channel) const {
    return read(norm.weight, row_span<1>{channel}, 1).value[0];
  }
  TG_DEVICE real bias(int64_t channel) const {
    return read(norm.bias, row_span<1>{channel}, 0).value[0];
  }

  // Hands `use` each element of x and of out's gradient, its index and its outer position.
  template <class Use> TG_DEVICE void each(const strand_share &share, Use use) const {
    share.each(
        [&](int64_t i) {
          return element_pair<T>{x()[i], norm.gradient ? gradient()[i] : T{}};
        },
        [&](element_pair<T> pair, int64_t i, int64_t row) {
          use(static_cast<real>(pair.x), static_cast<real>(pair.gradient), i, row);
        });
  }

  TG_DEVICE int64_t set_of(const strand_share &share) const {
    return share.sample * norm.settings.groups + share.channel / norm.group_size;
  }

  // A set's first element centres its sums: they are in double, and it lies within the square root
  // of the set's size in deviations.
  TG_DEVICE double first_of(int64_t set) const {
    int64_t sample = set / norm.settings.groups, group = set % norm.settings.groups;
    return static_cast<real>(
        x()[(sample * norm.outer * norm.channels + group * norm.group_size) * norm.inner]);
  }
};
} // namespace

template <class Visit> static TG_DEVICE void each_strand(const strands &all, Visit visit) {
  int64_t length = all.outer * all.inner, part_length = tg_divide_up(length, all.parts);
  for (int64_t block = blockIdx.x; block < all.blocks(); block += gridDim.x) {
    int64_t wanted = block * all.threads.per_block() + all.threads.number();
    bool exists = wanted < all.count();
    int64_t number = exists ? wanted : 0, begin = number / all.channels % all.parts * part_length;
    visit(strand_share{all, number, number / all.channels / all.parts, number % all.channels, begin,
                       exists ? tg_min(begin + part_length, length) : begin, exists});
  }
}

// Going backward the sums are normalized. A row norm's samples are the strands' outer positions.
template <class T> TG_KERNEL sum_strands(const __grid_constant__ norm_job<T> job) {
  const tg_norm &norm = job.norm;
  each_strand(job.pieces, [&](const strand_share &share) {
    int64_t own = job.set_of(share);
    double first = norm.gradient ? 0 : job.first_of(own);
    tg_norm_sums sums = {0, 0};
    job.each(share, [&](double x, double gradient, int64_t, int64_t row) {
      double d = x - first, u = d;
      if (norm.gradient) {
        tg_norm_statistics set = norm.statistics[norm.settings.kind <= TG_NORM_RMS ? row : own];
        d = (d - set.mean) * set.scale, u = gradient;
      }
      sums = tg_add_sums(sums, {u, u * d});
    });
    sums = total(job.pieces.threads, sums);
    if (share.exists && job.pieces.threads.member() == 0) job.sums[share.number] = sums;
  });
}

template <class T>
static TG_DEVICE void settle(const norm_job<T> &job, int64_t set, tg_norm_sums sums) {
  const tg_norm *norm = &job.norm;
  if (norm->gradient) {
    tg_norm_statistics known = norm->statistics[set];
    job.lines[set] = tg_backward_line(norm, known, real_of<T>(known.mean), sums);
    return;
  }
  tg_norm_moments moments = tg_moments_of(norm, sums);
  double mean = job.first_of(set) + moments.offset;
  norm->statistics[set] = tg_statistics_of(norm, mean, moments.variance);
  if (norm->running[0]) tg_update_running(norm, set, mean, moments.variance);
}

template <class T> TG_KERNEL settle_sets(const __grid_constant__ norm_job<T> job) {
  const tg_norm &norm = job.norm;
  job.rows.each([&](const row_share &share) {
    int64_t sample = share.row / norm.settings.groups, group = share.row % norm.settings.groups;
    tg_norm_sums sums = {0, 0};
    share.each([&](int64_t i) {
      int64_t part = (i - share.begin) / norm.group_size;
      int64_t channel = group * norm.group_size + (i - share.begin) % norm.group_size;
      tg_norm_sums strand = job.sums[(sample * job.pieces.parts + part) * norm.channels + channel];
      double weight = norm.gradient ? job.weight(channel) : 1;
      sums = tg_add_sums(sums, {weight * strand.plain, weight * strand.product});
    });
    sums = total(share.threads, sums);
    if (share.leads()) settle(job, share.row, sums);
  });
}

template <class T> TG_KERNEL write_results(const __grid_constant__ norm_job<T> job) {
  using real = real_of<T>;
  const tg_norm &norm = job.norm;
  each_strand(job.pieces, [&](const strand_share &share) {
    bool is_frozen = norm.settings.kind == TG_NORM_FROZEN;
    int64_t own = job.set_of(share);
    auto set = is_frozen ? tg_frozen_statistics(&norm, own) : norm.statistics[own];
    if (is_frozen && share.exists && share.begin + job.pieces.threads.member() == 0)
      norm.statistics[own] = set;
    real centre = real(set.mean);
    tg_norm_line line =
        tg_forward_line(set, centre, job.weight(share.channel), job.bias(share.channel));
    real slope = real(line.slope), shift = real(line.shift);
    job.each(share, [&](real x, real, int64_t i, int64_t) {
      job.write(norm.out, i, (x - centre) * slope + shift);
    });
  });
}

template <class T> TG_KERNEL write_gradients(const __grid_constant__ norm_job<T> job) {
  using real = real_of<T>;
  each_strand(job.pieces, [&](const strand_share &share) {
    bool is_frozen = job.norm.settings.kind == TG_NORM_FROZEN;
    int64_t own = job.set_of(share);
    tg_norm_statistics set = job.norm.statistics[own];
    tg_norm_line line = is_frozen ? tg_norm_line{0, 0} : job.lines[own];
    real centre = real(set.mean), gain = real(set.scale * job.weight(share.channel));
    real slope = real(line.slope), shift = real(line.shift);
    job.each(share, [&](real x, real gradient, int64_t i, int64_t) {
      real through_statistics = is_frozen ? 0 : (x - centre) * slope + shift;
      job.write(job.norm.out, i, gradient * gain + through_statistics);
    });
  });
}

template <class T> TG_KERNEL total_channels(const __grid_constant__ norm_job<T> job) {
  job.rows.each([&](const row_share &share) {
    tg_norm_sums sums = {0, 0};
    share.each([&](int64_t i) {
      sums = tg_add_sums(sums, job.sums[(i - share.begin) * job.norm.channels + share.row]);
    });
    sums = total(share.threads, sums);
    if (!share.leads()) return;
    job.write(job.norm.bias_gradient, share.row, real_of<T>(sums.plain));
    job.write(job.norm.weight_gradient, share.row, real_of<T>(sums.product));
  });
}

// Launching -------------------------------------------------------------------------------------

// Enough parts to fill the GPU, while each thread has several elements.
static strands cut_strands(tg_queue *queue, const tg_norm &norm) {
  constexpr int LEAST_SHARE = 8;
  bool has_rows = norm.settings.kind <= TG_NORM_RMS;
  strands all = {has_rows ? 1 : norm.samples, has_rows ? norm.samples : norm.outer, norm.channels,
                 norm.inner, 1};
  int64_t length = all.outer * all.inner;
  int most = all.inner > 1 ? THREADS : THREADS / power_of_two_for(all.channels, WARP);
  int size = power_of_two_for(length / LEAST_SHARE, most);
  all.threads = {size, all.inner > 1 ? 1 : THREADS / size};
  int64_t filling = resident_blocks(queue) / tg_max(all.blocks(), 1);
  all.parts = tg_max(tg_min(filling, length / (size * LEAST_SHARE)), 1);
  return all;
}

template <class T> static bool run(tg_queue *queue, const tg_task *task) {
  tg_norm norm = tg_norm_of(task);
  norm_job<T> job = {{norm}, {0, 0}, cut_strands(queue, norm)};
  auto by_rows = [&](void (*kernel)(norm_job<T>), dense_rows rows) {
    job.rows = rows;
    return launch(queue, kernel, job.rows.blocks(), job);
  };
  auto by_strands = [&](void (*kernel)(norm_job<T>)) {
    return launch(queue, kernel, job.pieces.blocks(), job);
  };
  bool has_rows = norm.settings.kind <= TG_NORM_RMS,
       is_frozen = norm.settings.kind == TG_NORM_FROZEN;
  if (tg_task_points(task, task->axes) == 0) return by_rows(total_channels<T>, {norm.channels, 0});
  if (!norm.gradient && has_rows) return run_row_norm(queue, task);
  if (!norm.gradient && is_frozen) return by_strands(write_results<T>);

  int64_t sets = norm.samples * norm.settings.groups, count = job.pieces.count();
  job.sums = static_cast<tg_norm_sums *>(
      borrow_scratch(queue, task->op, count * sizeof *job.sums + sets * sizeof *job.lines));
  if (!job.sums) return false;
  job.lines = reinterpret_cast<tg_norm_line *>(job.sums + count);
  if (!by_strands(sum_strands<T>)) return false;
  if (!has_rows && !is_frozen &&
      !by_rows(settle_sets<T>, {sets, job.pieces.parts * norm.group_size}))
    return false;
  if (!norm.gradient) return by_strands(write_results<T>);
  return by_rows(total_channels<T>, {norm.channels, count / norm.channels}) &&
         (has_rows ? run_row_norm(queue, task) : by_strands(write_gradients<T>));
}

bool run_norm(tg_queue *queue, const tg_task *task) {
  return with_float_type(task->dtype,
                         [&](auto sample) { return run<decltype(sample)>(queue, task); });
}
