// A team is the threads of a block that share one result. They combine their values in a fixed
// order, so results do not change from run to run.
#ifndef TG_KERNELS_CUDA_COMMON_TEAM_CUH
#define TG_KERNELS_CUDA_COMMON_TEAM_CUH

#include <cstring>

#include "kernels/cuda/common/grid.cuh"

template <class Value> TG_DEVICE Value exchange_in_warp(Value value, int distance) {
  static_assert(sizeof(Value) % sizeof(unsigned) == 0);
  unsigned words[sizeof(Value) / sizeof(unsigned)];
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (unsigned &word : words) word = __shfl_xor_sync(~0U, word, distance);
  memcpy(&value, words, sizeof value);
  return value;
}

// Joins the values of the earlier lanes, in each group of `lanes`, onto `before`. `value` becomes
// that of the whole group.
template <class Value, class Join>
TG_DEVICE Value scan_in_warp(Value &value, Value before, int lanes, Join join) {
  for (int distance = 1; distance < lanes; distance *= 2) {
    Value other = exchange_in_warp(value, distance);
    if (threadIdx.x & distance) before = join(other, before);
    value = join(value, other);
  }
  return before;
}

// `size` threads, `spacing` apart. Both are powers of two, and `spacing` is 1 or THREADS / size.
struct team {
  int size, spacing;

  __host__ TG_DEVICE int per_block() const { return THREADS / size; }
  TG_DEVICE int member() const { return threadIdx.x >> (__ffs(spacing) - 1) & (size - 1); }
  TG_DEVICE int number() const {
    return spacing == 1 ? threadIdx.x >> (__ffs(size) - 1) : threadIdx.x & (spacing - 1);
  }

  // Gives every member the whole. The whole block must call it, and `join` must commute.
  template <class Value, class Join> TG_DEVICE Value combine(Value value, Join join) const {
    int reach = size * spacing, distance = spacing;
    for (; distance < reach && distance < WARP; distance *= 2)
      value = join(value, exchange_in_warp(value, distance));
    if (distance >= reach) return value;
    __shared__ Value posted[THREADS];
    posted[threadIdx.x] = value;
    __syncthreads();
    int first = threadIdx.x & ~(reach - distance);
    value = posted[first];
    for (int other = distance; other < reach; other += distance)
      value = join(value, posted[first + other]);
    __syncthreads();
    return value;
  }

  // Times 1ULL a float is unchanged, and an integer is unsigned, so it wraps.
  template <class Value> TG_DEVICE Value sum(Value value) const {
    return combine(value, [](Value a, Value b) { return static_cast<Value>(1ULL * a + b); });
  }
};

#endif
