// Running sums and products. Where lines are too few to fill the GPU they are cut into pieces, each
// of which starts from the scan of the pieces' totals. Unlike a look-back scan, this rounds the
// same way on every run.
#include "kernels/cuda/common/stream.cuh"
#include "kernels/cuda/common/team.cuh"
#include "kernels/cuda/workspace.cuh"

namespace {
enum { OUT, X };

constexpr int WIDTH = 4, IN_FLIGHT = 4;

struct lines {
  int64_t outer, length, inner;
};

template <class Out, class T> struct scan_job : lines {
  using wide = wide_of<T>;

  stream<Out, WIDTH> out; // has no data in the pass that only finds the totals
  stream<T, WIDTH> x;
  wide *totals; // [outer, piece, inner]
  int64_t piece_length, pieces;
  int team_size;
  bool multiplies;

  TG_DEVICE wide identity() const { return multiplies; }
  TG_DEVICE wide join(wide a, wide b) const {
    return multiplies ? formulas<wide>::formula_mul(a, b) : formulas<wide>::formula_add(a, b);
  }
  TG_DEVICE static wide widen(T value) { return static_cast<real_of<T>>(value); }
  TG_DEVICE static Out narrow(wide total) {
    return static_cast<Out>(static_cast<real_of<Out>>(total));
  }
};
} // namespace

// For lines that lie across memory: a thread walks each piece.
template <class Out, class T> TG_KERNEL walk_down(const __grid_constant__ scan_job<Out, T> job) {
  constexpr int BATCH = 2 * IN_FLIGHT;
  int64_t threads = job.outer * job.pieces * job.inner;
  for (int64_t thread = grid_thread(); thread < threads; thread += grid_threads()) {
    int64_t piece = thread / job.inner % job.pieces, outer = thread / job.inner / job.pieces;
    int64_t first = piece * job.piece_length, left = tg_min(job.piece_length, job.length - first);
    int64_t offset = (outer * job.length + first) * job.inner + thread % job.inner;
    auto total = job.out.data && piece > 0 ? job.totals[thread - job.inner] : job.identity();
    for (; left > 0; left -= BATCH, offset += BATCH * job.inner) {
      T values[BATCH] = {};
#pragma unroll
      for (int i = 0; i < BATCH; i++) {
        if (i < left) values[i] = job.x.data[offset + i * job.inner];
      }
#pragma unroll
      for (int i = 0; i < BATCH && i < left; i++) {
        total = job.join(total, job.widen(values[i]));
        if (job.out.data) job.out.data[offset + i * job.inner] = job.narrow(total);
      }
    }
    if (!job.out.data) job.totals[thread] = total;
  }
}

// Scans the team's packets, which lie side by side, from `start`. Gives the total after the last.
template <class Out, class T>
static TG_DEVICE wide_of<T> scan_packets(const scan_job<Out, T> &job, packet<T, WIDTH> x,
                                         int64_t offset, int count, wide_of<T> start) {
  wide_of<T> running[WIDTH], total = job.identity();
#pragma unroll
  for (int i = 0; i < WIDTH; i++)
    running[i] = total = i < count ? job.join(total, job.widen(x.value[i])) : total;
  auto join = [&](wide_of<T> a, wide_of<T> b) { return job.join(a, b); };
  wide_of<T> before = join(start, scan_in_warp(total, job.identity(), job.team_size, join));
  packet<Out, WIDTH> y;
#pragma unroll
  for (int i = 0; i < WIDTH; i++) y.value[i] = job.narrow(job.join(before, running[i]));
  if (job.out.data) job.out.store(offset, count, y);
  return job.join(start, total);
}

// For lines that lie along memory: up to a warp takes each piece.
template <class Out, class T> TG_KERNEL walk_along(const __grid_constant__ scan_job<Out, T> job) {
  const team threads = {job.team_size, 1};
  int64_t shares = job.outer * job.pieces, step = threads.size * WIDTH;
  for (int64_t block = blockIdx.x; block * threads.per_block() < shares; block += gridDim.x) {
    int64_t share = block * threads.per_block() + threads.number(), piece = share % job.pieces;
    int64_t first = piece * job.piece_length, own = threads.member() * WIDTH;
    int64_t left = share < shares ? tg_min(job.piece_length, job.length - first) - own : 0;
    int64_t offset = share / job.pieces * job.length + first + own;
    bool continues = job.out.data && piece > 0 && share < shares;
    auto total = continues ? job.totals[share - 1] : job.identity();
    auto count_at = [&](int64_t place) {
      return static_cast<int>(tg_max(0, tg_min(WIDTH, left - place)));
    };
    for (int64_t done = 0; done < job.piece_length; done += IN_FLIGHT * step) {
      typename stream<T, WIDTH>::raw loaded[IN_FLIGHT];
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; i++)
        loaded[i] = job.x.fetch(offset + done + i * step, count_at(done + i * step));
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; i++) {
        int64_t place = done + i * step;
        if (place < job.piece_length)
          total = scan_packets(job, unpack<packet<T, WIDTH>>(loaded[i]), offset + place,
                               count_at(place), total);
      }
    }
    if (!job.out.data && share < shares && own == 0) job.totals[share] = total;
  }
}

// A quarter of the threads that the GPU holds, with their loads in flight, keep memory busy.
static int64_t piece_length_for(tg_queue *queue, lines size, int threads_per_piece) {
  int64_t least = size.inner == 1 ? 2 * WARP * WIDTH * IN_FLIGHT : WARP;
  int64_t threads = size.outer * size.inner * threads_per_piece;
  bool fills_gpu = 4 * threads >= resident_blocks(queue) * THREADS;
  return fills_gpu || size.length <= 4 * least ? size.length : least;
}

template <class T> static stream<T, WIDTH> stream_of(T *data, lines size) {
  return {data, 1,
          (size.outer == 1 || size.length % WIDTH == 0) && is_aligned(data, WIDTH * sizeof(T))};
}

template <class Out, class T>
static bool scan(workspace &room, bool multiplies, Out *out, T *x, lines size) {
  int team_size = size.inner == 1 ? power_of_two_for(tg_divide_up(size.length, WIDTH), WARP) : 1;
  int64_t piece_length = piece_length_for(room.queue, size, team_size);
  lines of_totals = {size.outer, tg_divide_up(size.length, piece_length), size.inner};
  int64_t shares = size.outer * of_totals.length * size.inner;
  int64_t blocks = blocks_for(shares * team_size);
  auto kernel = size.inner == 1 ? walk_along<Out, T> : walk_down<Out, T>;
  scan_job<Out, T> job = {
      size, {}, stream_of(x, size), nullptr, piece_length, of_totals.length, team_size, multiplies};
  if (job.pieces > 1) {
    job.totals = room.take<wide_of<T>>(shares);
    if (!room.run(kernel, blocks, job) ||
        !scan(room, multiplies, job.totals, job.totals, of_totals))
      return false;
  }
  job.out = stream_of(out, size);
  return room.run(kernel, blocks, job);
}

// With no wider type to total in, regrouping would change the digits and where they overflow.
static bool multiply_in_order(tg_queue *queue, double *out, double *x, lines size) {
  scan_job<double, double> job = {size, {out}, {x}, nullptr, size.length, 1, 1, true};
  return launch(queue, walk_down<double, double>, blocks_for(size.outer * size.inner), job);
}

bool run_scan(tg_queue *queue, const tg_task *task) {
  void *out = task->operand[OUT].data, *x = task->operand[X].data;
  lines size = {task->size[0], task->size[1], task->size[2]};
  bool multiplies = task->op == TG_OP_cumprod;
  if (multiplies && task->dtype == TG_FLOAT64)
    return multiply_in_order(queue, static_cast<double *>(out), static_cast<double *>(x), size);
  return with_type(task->dtype, [&](auto sample) {
    using T = decltype(sample);
    using Out = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
    return with_workspace(queue, task->op, [&](workspace &room) {
      return scan(room, multiplies, static_cast<Out *>(out), static_cast<T *>(x), size);
    });
  });
}
