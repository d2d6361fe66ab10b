// kernels/cuda/attention/instructions.cuh on the host, with the layouts that the PTX manual gives
// for ldmatrix and mma.m16n8k16.
#ifndef TG_SPEC_CUDA_INSTRUCTIONS_H
#define TG_SPEC_CUDA_INSTRUCTIONS_H

#include <cstring>

#include "cuda_runtime.h"

inline void *dynamic_shared_memory() { return launch_memory.data(); }

namespace emulated_copies {
struct bytes {
  uint64_t low, high;
};

struct copy {
  bytes *to;
  const bytes *from;
};

// A thread's list is no memory of the card's, so the race watch must not see it.
constexpr int MOST_STARTED = 32;
inline copy started[THREADS][MOST_STARTED];
inline int counts[THREADS];

[[gnu::no_sanitize_thread]] inline void push(copy next) {
  if (counts[threadIdx.x] == MOST_STARTED) emulation_failed("too many copies were not awaited");
  started[threadIdx.x][counts[threadIdx.x]++] = next;
}

[[gnu::no_sanitize_thread]] inline copy pop() {
  return counts[threadIdx.x] > 0 ? started[threadIdx.x][--counts[threadIdx.x]] : copy{};
}
} // namespace emulated_copies

// The copy spoils its target at once and fills it as late as it may, so a read in between shows.
inline void start_copy(void *to, const void *from) {
  using namespace emulated_copies;
  if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % 16)
    emulation_failed("cp.async was given a misaligned address");
  *static_cast<bytes *>(to) = {UINT64_MAX, UINT64_MAX};
  push({static_cast<bytes *>(to), static_cast<const bytes *>(from)});
}

inline void await_copies() {
  using namespace emulated_copies;
  for (copy next = pop(); next.to; next = pop()) *next.to = *next.from;
}

inline float quick_exp2(float exponent) { return exponent < -126 ? 0 : exp2f(exponent); }

template <bool TRANSPOSES> void load_matrices(uint32_t (&m)[4], const void *row) {
  if (reinterpret_cast<uintptr_t>(row) % 16)
    emulation_failed("ldmatrix was given a misaligned row");
  const auto *rows = post_in_warp(static_cast<const uint16_t *>(row));
  unsigned group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4 * 2;
  for (int i = 0; i < 4; i++, rows += 8) {
    uint32_t first = TRANSPOSES ? rows[pair][group] : rows[group][pair];
    uint32_t second = TRANSPOSES ? rows[pair + 1][group] : rows[group][pair + 1];
    m[i] = first | second << 16;
  }
}

template <class T> uint32_t pack_halves(float first, float second) {
  return T(first).bits | uint32_t{T(second).bits} << 16;
}

template <class T>
void multiply_matrices(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  struct fragments {
    float a[4][2], b[2][2];
  } own;
  auto unpack = [](float(&pair)[2], uint32_t word) {
    T halves[2];
    memcpy(halves, &word, sizeof word);
    for (int i = 0; i < 2; i++) pair[i] = static_cast<float>(halves[i]);
  };
  for (int i = 0; i < 4; i++) unpack(own.a[i], a[i]);
  unpack(own.b[0], b0);
  unpack(own.b[1], b1);
  const fragments *lanes = post_in_warp(own);
  unsigned group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4 * 2;
  for (unsigned i = 0; i < 4; i++) {
    const fragments *row = lanes + 4 * group, *column = lanes + 4 * (pair + i % 2);
    for (int k = 0; k < 16; k++)
      sums[i] += row[k % 8 / 2].a[i / 2 + k / 8 * 2][k % 2] * column[k % 8 / 2].b[k / 8][k % 2];
  }
}

#endif
