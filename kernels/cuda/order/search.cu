// Finding positions: where values belong in sorted rows, and where the nonzero elements are.
#include "kernels/cuda/common/bisect.cuh"
#include "kernels/cuda/common/element.cuh"
#include "kernels/cuda/common/team.cuh"

namespace {
enum { OUT, X, SOUGHT };
enum { ROWS, COUNT, LENGTH };

template <class T> struct search_job {
  int64_t *out;
  const T *x, *sought;
  int64_t rows, count, length;
  bool seeks_right;
};

// Each warp has one piece of x, whose length is a multiple of WARP.
template <class T> struct listing_job {
  int64_t *out, *counts;
  const T *x;
  int64_t count, length, piece;
};
} // namespace

// How many of the sorted elements come before `value`; those equal to it do if `with_ties`.
template <class T>
static TG_DEVICE int64_t count_before(const T *sorted, int64_t length, T value, bool with_ties) {
  using real = real_of<T>;
  return count_leading(length, [&](int64_t place) {
    real element = static_cast<real>(sorted[place]), sought = static_cast<real>(value);
    return with_ties ? !formulas<real>::formula_precedes(sought, element)
                     : formulas<real>::formula_precedes(element, sought);
  });
}

template <class T> TG_KERNEL search_values(const __grid_constant__ search_job<T> job) {
  for (int64_t point = grid_thread(); point < job.rows * job.count; point += grid_threads()) {
    const T *sorted = job.x + point / job.count * job.length;
    job.out[point] = 1 + count_before(sorted, job.length, job.sought[point], job.seeks_right);
  }
}

template <class T> static TG_DEVICE int is_listed(const listing_job<T> &job, int64_t place) {
  return place < job.length && static_cast<real_of<T>>(job.x[place]) != 0;
}

template <class T> TG_KERNEL count_nonzeros(const __grid_constant__ listing_job<T> job) {
  int64_t warp = grid_thread() / WARP, first = warp * job.piece + threadIdx.x % WARP, found = 0;
#pragma unroll 4
  for (int64_t done = 0; done < job.piece; done += WARP) found += is_listed(job, first + done);
  found = team{WARP, 1}.sum(found);
  if (threadIdx.x % WARP == 0) job.counts[warp] = found;
}

template <class T> TG_KERNEL list_nonzeros(const __grid_constant__ listing_job<T> job) {
  int64_t warp = grid_thread() / WARP, block_start = warp - threadIdx.x / WARP, found = 0;
  for (int64_t other = threadIdx.x; other < block_start; other += THREADS)
    found += job.counts[other];
  found = team{THREADS, 1}.sum(found);
  for (int64_t other = block_start; other < warp; other++) found += job.counts[other];
  for (int64_t done = 0; done < job.piece; done += WARP) {
    int64_t place = warp * job.piece + done + threadIdx.x % WARP;
    int own = is_listed(job, place), all = own;
    int64_t position = found + scan_in_warp(all, 0, WARP, [](int a, int b) { return a + b; });
    if (own && position < job.count) job.out[position] = place + 1;
    found += all;
  }
}

template <class T> static bool list(tg_queue *queue, const tg_task *task) {
  constexpr int64_t LEAST_TURNS = 8, MOST_LISTING_BLOCKS = 1024;
  int64_t length = task->size[LENGTH];
  int64_t blocks = tg_min(1 + length / (LEAST_TURNS * THREADS), MOST_LISTING_BLOCKS);
  size_t bytes = blocks * (THREADS / WARP) * sizeof(int64_t);
  listing_job<T> job = {data_of<int64_t>(task, OUT),
                        static_cast<int64_t *>(borrow_scratch(queue, task->op, bytes)),
                        data_of<T>(task, X),
                        task->size[COUNT],
                        length,
                        tg_divide_up(length, blocks * THREADS) * WARP};
  return job.counts && launch(queue, count_nonzeros<T>, blocks, job) &&
         launch(queue, list_nonzeros<T>, blocks, job);
}

bool run_search(tg_queue *queue, const tg_task *task) {
  return with_type(task->dtype, [&](auto sample) {
    using T = decltype(sample);
    if (task->op == TG_OP_nonzero) return list<T>(queue, task);
    search_job<T> job = {data_of<int64_t>(task, OUT), data_of<T>(task, X),
                         data_of<T>(task, SOUGHT),    task->size[ROWS],
                         task->size[COUNT],           task->size[LENGTH],
                         task->settings.seeks_right};
    return launch(queue, search_values<T>, blocks_for(job.rows * job.count), job);
  });
}
