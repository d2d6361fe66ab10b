// Every kernel runs in blocks of THREADS threads along one axis, and loops over its work, so the
// grid's size never limits a tensor's.
#ifndef TG_KERNELS_CUDA_COMMON_GRID_CUH
#define TG_KERNELS_CUDA_COMMON_GRID_CUH

#include <cuda_runtime.h>

#include "kernels/dtype.h"

constexpr int WARP = 32, THREADS = 256;

#define TG_KERNEL static __global__ void __launch_bounds__(THREADS)
#define TG_DEVICE __device__ __forceinline__

// A kernel that takes few enough registers for a multiprocessor to hold so many blocks.
#define TG_LEAN_KERNEL(blocks) static __global__ void __launch_bounds__(THREADS, blocks)

TG_DEVICE int64_t grid_thread() { return static_cast<int64_t>(blockIdx.x) * THREADS + threadIdx.x; }
TG_DEVICE int64_t grid_threads() { return static_cast<int64_t>(gridDim.x) * THREADS; }

#endif
