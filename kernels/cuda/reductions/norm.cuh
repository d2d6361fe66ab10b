// What the two kinds of normalization kernels share.
#ifndef TG_KERNELS_CUDA_REDUCTIONS_NORM_CUH
#define TG_KERNELS_CUDA_REDUCTIONS_NORM_CUH

#include "kernels/cuda/reductions/rows.cuh"
#include "kernels/norm.h"

template <class T> struct norm_arrays {
  using real = real_of<T>;
  tg_norm norm;

  TG_DEVICE const T *x() const { return static_cast<const T *>(norm.x); }
  TG_DEVICE const T *gradient() const { return static_cast<const T *>(norm.gradient); }
  TG_DEVICE T *out() const { return static_cast<T *>(norm.out); }

  // A parameter's values for a span of channels.
  template <int WIDTH>
  static TG_DEVICE packet<real, WIDTH> read(const void *values, row_span<WIDTH> channels,
                                            real absent) {
    return values ? channels.read(static_cast<const T *>(values)) : channels.all(absent);
  }
};

static TG_DEVICE tg_norm_sums total(const team &threads, tg_norm_sums sums) {
  return threads.combine(sums, [](tg_norm_sums a, tg_norm_sums b) { return tg_add_sums(a, b); });
}

// Writes the result of a layer or RMS norm, or going backward the gradient of x.
bool run_row_norm(tg_queue *queue, const tg_task *task);

#endif
