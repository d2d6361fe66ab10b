// Kernels with one mistake each, which emulator_spec.lua expects the emulator to catch.
#include <cstdlib>

#include "kernels/cuda/common/grid.cuh"

namespace {
template <class Body> struct job {
  Body body;
  int *numbers;
};

template <class Body> TG_KERNEL run(job<Body> given) { given.body(given.numbers); }

// Runs two blocks over a zero for each thread.
template <class Body> int *launch(Body body) {
  constexpr size_t BYTES = 2 * THREADS * sizeof(int);
  cudaLaunchConfig_t config = {2, THREADS};
  job<Body> given = {body};
  if (cudaStreamCreateWithFlags(&config.stream, 0) || cudaMalloc(&given.numbers, BYTES) ||
      cudaMemsetAsync(given.numbers, 0, BYTES, config.stream) ||
      cudaLaunchKernelEx(&config, run<Body>, given))
    abort();
  return given.numbers;
}

void swap_with_neighbour(int *numbers, bool waits_for_store, bool waits_for_load) {
  __shared__ int posted[THREADS];
  for (int round = 0; round < 2; round++) {
    posted[threadIdx.x] = numbers[grid_thread()] + round;
    if (waits_for_store) __syncthreads();
    numbers[grid_thread()] = posted[threadIdx.x & ~1U];
    if (waits_for_load) __syncthreads();
  }
}
} // namespace

// Lua calls it through package.loadlib.
#define BLUNDER(name, ...) \
  extern "C" [[gnu::visibility("default")]] int name() { \
    __VA_ARGS__; \
    return 0; \
  }

BLUNDER(none, launch([](int *x) { swap_with_neighbour(x, true, true); }))
BLUNDER(same_stores, launch([](int *x) { x[0] = 7; }))
BLUNDER(early_load, launch([](int *x) { swap_with_neighbour(x, false, true); }))
BLUNDER(early_store, launch([](int *x) { swap_with_neighbour(x, true, false); }))
BLUNDER(different_stores, launch([](int *x) { x[threadIdx.x] = blockIdx.x; }))
BLUNDER(sum_across_blocks, launch([](int *x) { x[threadIdx.x]++; }))
BLUNDER(late_clearing,
        launch([](int *x) { threadIdx.x ? atomicAdd(&x[blockIdx.x], 1) : x[blockIdx.x] = 0; }))
BLUNDER(stale_shared, launch([](int *x) {
          __shared__ int kept[THREADS];
          if (blockIdx.x == 1) kept[threadIdx.x] = 1;
          x[grid_thread()] = kept[threadIdx.x];
        }))
BLUNDER(load_past_end, launch([](int *x) { x[grid_thread()] = x[2 * THREADS]; }))
BLUNDER(host_pointer, int on_host = 1; launch([&](int *x) { x[grid_thread()] = on_host; }))
BLUNDER(device_pointer, *launch([](int *) {}) = 1)
BLUNDER(signed_overflow,
        launch([](int *x) { x[grid_thread()] = INT32_MIN - ~x[grid_thread()] * -1; }))
