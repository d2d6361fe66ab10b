// What the factorizations share: a task's matrices, their sizes, and which of them failed.
#ifndef TG_KERNELS_CUDA_FACTOR_FACTOR_CUH
#define TG_KERNELS_CUDA_FACTOR_FACTOR_CUH

#include "kernels/cuda/common/element.cuh"
#include "kernels/cuda/factor/solver.cuh"
#include "kernels/factor.h"

// The complement of the least failure, so that zero is none.
struct verdict {
  unsigned long long *worst;

  TG_DEVICE void report(int64_t item, outcome result) const {
    atomicMax(worst, ~static_cast<unsigned long long>(tg_failure_of(item, result)));
  }
};

// Each matrix's greatest magnitude, as the bits of a double; those of NaN are the greatest.
struct magnitudes {
  unsigned long long *bits;

  TG_DEVICE double of(int64_t item) const {
    double largest;
    memcpy(&largest, &bits[item], sizeof largest);
    return largest;
  }

  TG_DEVICE bool is_finite(int64_t item) const { return of(item) < INFINITY; }
  TG_DEVICE bool has_nan(int64_t item) const { return of(item) != of(item); }

  // The power of two to take out of a matrix, so that the squares of its elements stay in range.
  TG_DEVICE int power(int64_t item) const {
    constexpr int HARMLESS = 16;
    int exponent = is_finite(item) && of(item) > 0 ? ilogb(of(item)) : 0;
    return abs(exponent) > HARMLESS ? exponent : 0;
  }
};

template <class T> struct problem {
  workspace &room;
  const tg_task *task;
  tg_factor_settings settings;
  int64_t items;
  int rows, columns, sides, least; // a is [rows, columns], b is [rows, sides]; min(rows, columns)
  verdict failures;
  int *info;
  bool uses_jacobi;

  stack<T> scratch(int height, int width) const {
    return stack<T>::column_major(room, items, height, width);
  }

  stack<T> output(int index, int height, int width = 1) const {
    int64_t each = static_cast<int64_t>(height) * width;
    return {data_of<T>(task, index), items, height, width, each, width, 1};
  }

  // Copies a (0) or b (1) to a dense stack.
  bool load(int input, stack<T> to) const {
    int batches = task->axes - 3, down = batches + (to.row_stride == 1),
        across = batches + (to.row_stride != 1);
    tg_task copy = *task;
    tg_operand &out = copy.operand[0], &source = copy.operand[1];
    const tg_operand &given = task->operand[settings.outputs + input];
    copy.op = TG_OP_copy, copy.axes = batches + 2, copy.operands = 2;
    out = {to.data, task->dtype}, source = given;
    copy.size[down] = to.rows, copy.size[across] = to.columns;
    out.stride[down] = to.row_stride, out.stride[across] = to.column_stride;
    source.stride[down] = given.stride[batches], source.stride[across] = given.stride[batches + 1];
    for (int64_t axis = batches - 1, step = to.item_stride; axis >= 0; step *= task->size[axis--])
      out.stride[axis] = step;
    return room.run(run_copy, copy);
  }
};

// `a` has dense items. A thread takes several cells, since atomics on one address go in turn.
template <class T> bool survey(workspace &room, stack<T> a, magnitudes *result) {
  constexpr int CELLS_PER_THREAD = 32;
  magnitudes found = *result = {room.take<unsigned long long>(a.items)};
  int64_t cells = static_cast<int64_t>(a.rows) * a.columns,
          threads = tg_divide_up(cells, CELLS_PER_THREAD);
  return room.clear(found.bits, a.items) &&
         room.each(a.items * threads, [=] __device__(int64_t point) {
           int64_t item = point / threads;
           unsigned long long greatest = 0, bits;
           for (int64_t cell = point % threads; cell < cells; cell += threads) {
             double element = a.data[item * a.item_stride + cell];
             memcpy(&bits, &element, sizeof bits);
             bits &= ~0ULL >> 1;
             if (bits > greatest) greatest = bits;
           }
           atomicMax(&found.bits[item], greatest);
         });
}

// Gives the upper triangle the values of the lower, which is the only one that counts.
template <class T> bool symmetrize(workspace &room, stack<T> a) {
  return each_cell(room, a, [=] __device__(int64_t item, int row, int column) {
    if (row < column) a(item, row, column) = a(item, column, row);
  });
}

// Reports each item for which the library left a code in `info`.
template <class T> bool check_info(const problem<T> &p, outcome meaning) {
  verdict failures = p.failures;
  const int *info = p.info;
  return p.room.each(p.items, [=] __device__(int64_t item) {
    if (info[item] != 0) failures.report(item, meaning);
  });
}

// Those that eliminate (systems.cu), and those that rotate or reflect (spectral.cu).
template <class T> bool solve_system(const problem<T> &p);
template <class T> bool factor_orthogonally(const problem<T> &p);

#endif
