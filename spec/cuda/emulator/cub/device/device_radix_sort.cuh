// CUB's stable sort of pairs, by the standard library's.
#ifndef TG_SPEC_CUDA_DEVICE_RADIX_SORT_CUH
#define TG_SPEC_CUDA_DEVICE_RADIX_SORT_CUH

#include <algorithm>
#include <numeric>
#include <vector>

#include "cuda_runtime.h"

namespace cub {
struct DeviceRadixSort {
  template <class Key, class Value>
  static cudaError_t SortPairs(void *storage, size_t &bytes, const Key *keys, Key *sorted_keys,
                               const Value *values, Value *sorted_values, int count, int first_bit,
                               int end_bit, cudaStream_t stream) {
    size_t needed = 1 + count * (sizeof(Key) + sizeof(Value));
    if (!storage) {
      bytes = needed;
      return cudaSuccess;
    }
    if (bytes < needed || !is_on_device(storage, bytes) || !is_current(stream) || first_bit != 0 ||
        end_bit != 8 * sizeof(Key))
      return cudaErrorInvalidValue;
    if (!is_on_device(keys, count * sizeof(Key)) ||
        !is_on_device(sorted_keys, count * sizeof(Key)) ||
        !is_on_device(values, count * sizeof(Value)) ||
        !is_on_device(sorted_values, count * sizeof(Value)))
      return cudaErrorInvalidValue;
    std::fill_n(static_cast<char *>(storage), needed, -1);
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return keys[a] < keys[b]; });
    for (int i = 0; i < count; i++) {
      sorted_keys[i] = keys[order[i]];
      sorted_values[i] = values[order[i]];
    }
    return cudaSuccess;
  }
};
} // namespace cub

#endif
