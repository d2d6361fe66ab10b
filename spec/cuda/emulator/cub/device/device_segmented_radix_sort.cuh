// CUB's sort of many segments, as a loop.
#ifndef TG_SPEC_CUDA_DEVICE_SEGMENTED_RADIX_SORT_CUH
#define TG_SPEC_CUDA_DEVICE_SEGMENTED_RADIX_SORT_CUH

#include "cub/device/device_radix_sort.cuh"

namespace cub {
struct DeviceSegmentedRadixSort {
  template <class Key, class Value>
  static cudaError_t SortPairs(void *storage, size_t &bytes, const Key *keys, Key *sorted_keys,
                               const Value *values, Value *sorted_values, int count, int segments,
                               const int *starts, const int *ends, int first_bit, int end_bit,
                               cudaStream_t stream) {
    auto sort = [&](int start, int end) {
      return DeviceRadixSort::SortPairs(storage, bytes, keys + start, sorted_keys + start,
                                        values + start, sorted_values + start, end - start,
                                        first_bit, end_bit, stream);
    };
    if (!storage) return sort(0, count);
    if (!is_on_device(starts, segments * sizeof(int)) ||
        !is_on_device(ends, segments * sizeof(int)))
      return cudaErrorInvalidValue;
    cudaError_t error = cudaSuccess;
    for (int i = 0; i < segments && error == cudaSuccess; i++)
      error = ends[i] <= count ? sort(starts[i], ends[i]) : cudaErrorInvalidValue;
    return error;
  }
};
} // namespace cub

#endif
