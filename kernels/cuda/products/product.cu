// Batched matrix products with an optional bias. Large float ones go to cuBLAS. Small ones, which
// take less time than a call to cuBLAS does, and integer ones use the tiled kernel here.
#include "kernels/cuda/common/element.cuh"
#include "kernels/cuda/common/layout.cuh"
#include "kernels/cuda/products/blas.cuh"

namespace {
enum { OUT, A, B, BIAS };

constexpr int SIDE = 16, DEPTH = 64; // a block makes SIDE x SIDE results, DEPTH terms at a time
static_assert(SIDE * SIDE == THREADS);

// The rows of a, or the columns of b.
template <class T> struct lines {
  const T *data;
  int64_t count, stride, inner_stride;
};

template <class T> struct product_job {
  layout<3> batches;
  lines<T> a, b;
  T *out;
  const T *bias;
  int64_t inner;
};

// The padding spreads the lines over the banks of shared memory.
template <class real> struct alignas(16) tile { real value[SIDE][DEPTH + 4]; };

// A thread's part of a tile, fetched while the tile before is still in use.
template <class T> struct tile_loader {
  static constexpr int LOADS = SIDE * DEPTH / THREADS;
  const T *first;
  int64_t inner_stride;
  int line, term; // the thread's loads are at term, term + SIDE, ...
  bool has_line;
  real_of<T> fetched[LOADS];

  TG_DEVICE tile_loader(const lines<T> &source, int64_t offset, int64_t first_line)
      : inner_stride(source.inner_stride) {
    int fast = threadIdx.x % SIDE, slow = threadIdx.x / SIDE;
    line = inner_stride == 1 ? slow : fast;
    term = inner_stride == 1 ? fast : slow;
    has_line = first_line + line < source.count;
    first = source.data + offset + (has_line ? first_line + line : 0) * source.stride;
  }

  TG_DEVICE void fetch(int64_t done, int64_t inner) {
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      int64_t k = done + term + i * SIDE;
      fetched[i] = has_line && k < inner ? static_cast<real_of<T>>(first[k * inner_stride]) : 0;
    }
  }

  TG_DEVICE void publish(tile<real_of<T>> &shared) const {
#pragma unroll
    for (int i = 0; i < LOADS; i++) shared.value[line][term + i * SIDE] = fetched[i];
  }
};
} // namespace

template <class T>
static TG_DEVICE real_of<T> multiply_tile(tile_loader<T> a, tile_loader<T> b, int64_t inner) {
  using real = real_of<T>;
  using formula = formulas<real>;
  __shared__ tile<real> a_tile, b_tile;
  const real *row = a_tile.value[threadIdx.x / SIDE], *column = b_tile.value[threadIdx.x % SIDE];
  real total = 0;
  a.fetch(0, inner);
  b.fetch(0, inner);
  for (int64_t done = 0; done < inner; done += DEPTH) {
    a.publish(a_tile);
    b.publish(b_tile);
    __syncthreads();
    a.fetch(done + DEPTH, inner);
    b.fetch(done + DEPTH, inner);
    real partial = 0;
#pragma unroll
    for (int k = 0; k < DEPTH; k++)
      partial = formula::formula_add(partial, formula::formula_mul(row[k], column[k]));
    total = formula::formula_add(total, partial);
    __syncthreads();
  }
  return total;
}

template <class T> TG_KERNEL multiply(const __grid_constant__ product_job<T> job) {
  int64_t down = tg_divide_up(job.a.count, SIDE), across = tg_divide_up(job.b.count, SIDE);
  for (int64_t block = blockIdx.x; block < job.batches.points * down * across; block += gridDim.x) {
    auto at = job.batches.locate(block / across / down);
    int64_t top = block / across % down * SIDE, left = block % across * SIDE;
    real_of<T> total =
        multiply_tile<T>({job.a, at.offset[A], top}, {job.b, at.offset[B], left}, job.inner);
    int64_t row = top + threadIdx.x / SIDE, column = left + threadIdx.x % SIDE;
    if (row >= job.a.count || column >= job.b.count) continue;
    if (job.bias)
      total = formulas<real_of<T>>::formula_add(total, static_cast<real_of<T>>(job.bias[column]));
    job.out[at.offset[OUT] + row * job.b.count + column] = static_cast<T>(total);
  }
}

static int64_t count_tiles(const tg_task *task) {
  const int64_t *size = task->size + task->axes - 3;
  return tg_task_points(task, task->axes - 3) * tg_divide_up(size[0], SIDE) *
         tg_divide_up(size[1], SIDE);
}

template <class T> static bool multiply_in_tiles(tg_queue *queue, const tg_task *task) {
  int rows = task->axes - 3, inner = rows + 2;
  auto lines_of = [&](int operand, int axis) {
    const tg_operand &x = task->operand[operand];
    return lines<T>{static_cast<const T *>(x.data), task->size[axis], x.stride[axis],
                    x.stride[inner]};
  };
  product_job<T> job = {layout<3>(task, rows), lines_of(A, rows),      lines_of(B, rows + 1),
                        data_of<T>(task, OUT), data_of<T>(task, BIAS), task->size[inner]};
  return launch(queue, multiply<T>, count_tiles(task), job);
}

static bool spread_bias(tg_queue *queue, const tg_task *task) {
  int64_t columns = task->size[task->axes - 2];
  tg_task copy = {TG_OP_copy, task->dtype, 2, 2, {tg_task_points(task, task->axes - 2), columns}};
  copy.operand[0] = {task->operand[OUT].data, task->dtype, false, {}, {columns, 1}};
  copy.operand[1] = {data_of<void>(task, BIAS), task->dtype, false, {}, {0, 1}};
  return run_copy(queue, &copy);
}

// The tiled kernel's time is the steps that the busiest processor takes.
static bool is_small(tg_queue *queue, const tg_task *task) {
  constexpr int64_t MOST_STEPS = 16;
  int64_t steps = tg_divide_up(task->size[task->axes - 1], DEPTH);
  return tg_divide_up(count_tiles(task), gpu_of(queue).processors) * steps <= MOST_STEPS;
}

bool run_product(tg_queue *queue, const tg_task *task) {
  if (suits_blas(task) && !is_small(queue, task)) {
    bool has_bias = data_of<void>(task, BIAS) != nullptr;
    return (!has_bias || spread_bias(queue, task)) && multiply_with_blas(queue, task, has_bias);
  }
  return with_type(task->dtype, [&](auto sample) {
    if constexpr (std::is_same_v<decltype(sample), bool>) {
      return tg_queue_fail(queue, tg_fault_of(TG_FAULT_UNSUPPORTED, task->op));
    } else {
      return multiply_in_tiles<decltype(sample)>(queue, task);
    }
  });
}
