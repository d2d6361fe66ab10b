// Matrix products by one warp, whose result of 16 rows stays in registers. The half types use
// tensor cores. The others use plain multiply-adds with the same layout, so one kernel serves all.
#ifndef TG_KERNELS_CUDA_ATTENTION_WARP_TILES_CUH
#define TG_KERNELS_CUDA_ATTENTION_WARP_TILES_CUH

#include "kernels/cuda/attention/instructions.cuh"
#include "kernels/cuda/common/team.cuh"

constexpr int WARP_ROWS = 16;

TG_DEVICE int lane_in_warp() { return static_cast<int>(threadIdx.x % WARP); }

// A lane holds four elements of every eight columns: two neighbours in each of two rows.
template <class real, int COLUMNS> struct warp_tile {
  static constexpr int PARTS = COLUMNS / 8;
  real value[PARTS][4];

  // Calls `visit(value, part, element)` with constants, so that the values stay in registers.
  template <class Visit> TG_DEVICE void each(Visit visit) {
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
#pragma unroll
      for (int element = 0; element < 4; element++) visit(value[part][element], part, element);
    }
  }
};

TG_DEVICE int row_in_tile(int element) { return lane_in_warp() / 4 + element / 2 * 8; }

TG_DEVICE int column_in_tile(int part, int element) {
  return 8 * part + lane_in_warp() % 4 * 2 + element % 2;
}

// Joins a value from each of the four lanes that share a row.
template <class real, class Join> TG_DEVICE real join_in_row(real value, Join join) {
  value = join(value, exchange_in_warp(value, 1));
  return join(value, exchange_in_warp(value, 2));
}

// A row in shared memory. Its padding puts the rows that a warp reads at once in different banks.
template <class T, int COLUMNS> struct alignas(16) shared_row {
  T value[COLUMNS + packet_width<T>];

  template <int WIDTH> TG_DEVICE packet<real_of<T>, WIDTH> read(int column) const {
    return cast<real_of<T>>(*reinterpret_cast<const packet<T, WIDTH> *>(value + column));
  }
};

// A full tile gets code without branches, across which no load could be started early.
template <int COLUMNS, class Multiply> TG_DEVICE void with_width(int width, Multiply multiply) {
  if (width == COLUMNS) {
    multiply(COLUMNS);
  } else {
    multiply(width);
  }
}

template <class T, int ROWS, int COLUMNS>
TG_DEVICE void dot_on_tensor_cores(warp_tile<float, ROWS> &sums, const shared_row<T, COLUMNS> *a,
                                   const shared_row<T, COLUMNS> *b, int depth) {
  int lane = lane_in_warp();
#pragma unroll
  for (int k = 0; k < COLUMNS; k += 16) {
    if (k >= depth) break;
    uint32_t left[4], right[4];
    load_matrices<false>(left, a[lane % 16].value + k + lane / 16 * 8);
#pragma unroll
    for (int part = 0; part < ROWS / 8; part += 2) {
      int row = 8 * part + lane / 16 * 8 + lane % 8;
      load_matrices<false>(right, b[row].value + k + lane / 8 % 2 * 8);
      multiply_matrices<T>(sums.value[part], left, right[0], right[1]);
      multiply_matrices<T>(sums.value[part + 1], left, right[2], right[3]);
    }
  }
}

// sums += a b', over the first `depth` columns. Those after them must hold zeros.
template <class T, int ROWS, int COLUMNS>
TG_DEVICE void add_dot_products(warp_tile<real_of<T>, ROWS> &sums, const shared_row<T, COLUMNS> *a,
                                const shared_row<T, COLUMNS> *b, int depth) {
  if constexpr (suits_tensor_cores<T>) {
    with_width<COLUMNS>(depth, [&](int used) { dot_on_tensor_cores(sums, a, b, used); });
  } else {
    constexpr int WIDTH = packet_width<T>;
#pragma unroll 2
    for (int k = 0; k < depth; k += WIDTH) {
      sums.each([&](real_of<T> &sum, int part, int element) {
        auto left = a[row_in_tile(element)].template read<WIDTH>(k);
        auto right = b[column_in_tile(part, element)].template read<WIDTH>(k);
#pragma unroll
        for (int i = 0; i < WIDTH; i++) sum += left.value[i] * right.value[i];
      });
    }
  }
}

template <class T, int ROWS, int COLUMNS>
TG_DEVICE void blend_on_tensor_cores(warp_tile<float, COLUMNS> &sums,
                                     const warp_tile<float, ROWS> &weights,
                                     const shared_row<T, COLUMNS> *b, int width) {
  int lane = lane_in_warp();
#pragma unroll
  for (int k = 0; k < ROWS; k += 16) {
    uint32_t left[4], right[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const float(&part)[4] = weights.value[k / 8 + i / 2];
      left[i] = pack_halves<T>(part[i % 2 * 2], part[i % 2 * 2 + 1]);
    }
#pragma unroll
    for (int part = 0; part < COLUMNS / 8; part += 2) {
      if (8 * part >= width) break;
      load_matrices<true>(right, b[k + lane % 16].value + 8 * part + lane / 16 * 8);
      multiply_matrices<T>(sums.value[part], left, right[0], right[1]);
      multiply_matrices<T>(sums.value[part + 1], left, right[2], right[3]);
    }
  }
}

// Each lane takes the weights of the four in its row in turn.
template <class T, int ROWS, int COLUMNS>
TG_DEVICE void blend_by_lanes(warp_tile<real_of<T>, COLUMNS> &sums,
                              const warp_tile<real_of<T>, ROWS> &weights,
                              const shared_row<T, COLUMNS> *b) {
  using pair = packet<real_of<T>, 2>;
#pragma unroll 1
  for (int distance = 0; distance < 4; distance++) {
#pragma unroll
    for (int i = 0; i < ROWS / 4; i++) {
      const real_of<T>(&own)[4] = weights.value[i / 2];
      pair weight = exchange_in_warp(pair{{own[i % 2], own[i % 2 + 2]}}, distance);
      const auto &row = b[column_in_tile(i / 2, i % 2) ^ 2 * distance];
      sums.each([&](real_of<T> &sum, int part, int element) {
        pair right = row.template read<2>(column_in_tile(part, 0));
        sum += weight.value[element / 2] * right.value[element % 2];
      });
    }
  }
}

// sums += weights b, in at least the first `width` columns.
template <class T, int ROWS, int COLUMNS>
TG_DEVICE void add_weighted_rows(warp_tile<real_of<T>, COLUMNS> &sums,
                                 const warp_tile<real_of<T>, ROWS> &weights,
                                 const shared_row<T, COLUMNS> *b, [[maybe_unused]] int width) {
  if constexpr (suits_tensor_cores<T>) {
    with_width<COLUMNS>(width, [&](int used) { blend_on_tensor_cores(sums, weights, b, used); });
  } else {
    blend_by_lanes(sums, weights, b);
  }
}

#endif
