// A grid of GPU threads on one host thread: blocks are a loop, and threads that wait are fibres.
#ifndef TG_SPEC_CUDA_FIBRES_H
#define TG_SPEC_CUDA_FIBRES_H

struct dim3 {
  unsigned x;
  dim3(unsigned size = 1) : x(size) {}
};

#pragma GCC visibility push(default) // for the kernels that the emulated NVRTC compiles
extern dim3 threadIdx, blockIdx, gridDim;

void __syncthreads();
unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance);
#pragma GCC visibility pop

// Gives the values of all a warp's lanes, which last until its next meeting.
const void *post_bytes_in_warp(const void *value, unsigned size);

template <class T> const T *post_in_warp(const T &value) {
  static_assert(sizeof value <= 64);
  return static_cast<const T *>(post_bytes_in_warp(&value, sizeof value));
}

// The threads' stacks, which no other thread can reach on a GPU.
constexpr unsigned MOST_THREADS = 256, STACK_BYTES = 256 << 10;
extern char thread_stacks[MOST_THREADS][STACK_BYTES];

[[noreturn]] void emulation_failed(const char *reason);

void run_threads(dim3 grid, dim3 block, void (*body)(const void *), const void *closure);

#endif
