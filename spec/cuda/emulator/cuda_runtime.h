// The part of the CUDA runtime that tg uses, emulated on the host for tests. It checks logic,
// addresses and races, and says nothing of speed.
#ifndef TG_SPEC_CUDA_RUNTIME_H
#define TG_SPEC_CUDA_RUNTIME_H

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "device.h"

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidDevice,
  cudaErrorInsufficientDriver,
  cudaErrorNoKernelImageForDevice,
  cudaErrorUnsupportedPtxVersion,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaDeviceAttr {
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
};
enum cudaStreamCaptureMode { cudaStreamCaptureModeRelaxed };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
constexpr unsigned cudaStreamNonBlocking = 1, cudaEventDisableTiming = 2;

using cudaStream_t = struct emulated_stream *;
using cudaEvent_t = struct emulated_event *;
using cudaGraph_t = struct emulated_graph *;
using cudaGraphExec_t = struct emulated_graph *;

struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem;
  int major, minor;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

const char *cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetLastError();
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetPCIBusId(char *address, int size, int device);
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventDestroy(cudaEvent_t event);

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *ready, cudaGraph_t graph,
                                          unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready);

cudaError_t cudaMemGetInfo(size_t *unused, size_t *total);
cudaError_t cudaMalloc(void **block, size_t bytes);
cudaError_t cudaMallocHost(void **block, size_t bytes);
cudaError_t cudaFree(void *block);
cudaError_t cudaFreeHost(void *block);
cudaError_t cudaMemsetAsync(void *block, int value, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);

template <class T> cudaError_t cudaMalloc(T **block, size_t bytes) {
  return cudaMalloc(reinterpret_cast<void **>(block), bytes);
}

template <class T> cudaError_t cudaMallocHost(T **block, size_t bytes) {
  return cudaMallocHost(reinterpret_cast<void **>(block), bytes);
}

inline size_t library_calls; // to cuDNN, cuSOLVER and cuBLAS's products, for the tests

// Whether the stream is the current device's. It must not be capturing.
bool is_current(cudaStream_t stream);

bool is_capturing(cudaStream_t stream);

// Does the work, which says whether it was valid, or adds it to the graph that is being captured.
bool enqueue(cudaStream_t stream, std::function<bool()> work);

// Each thread calls `body` with a copy of the bytes at `job`.
bool start_kernel(const cudaLaunchConfig_t &config, void (*body)(const void *), const void *job,
                  size_t bytes);

// Whether the bytes lie within one block of the current device's memory. If so, the caller may
// use them until the next launch ends.
bool is_on_device(const void *first, size_t bytes);

// A kernel gets 48 KiB of dynamic shared memory, or more if it has asked. It starts as NaNs.
constexpr int MOST_SHARED_BYTES = 99 << 10;
inline std::map<void *, size_t> shared_bytes_granted;
inline std::vector<char> launch_memory;

template <class Job>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Job), cudaFuncAttribute, int bytes) {
  if (bytes > MOST_SHARED_BYTES) return cudaErrorInvalidValue;
  shared_bytes_granted[reinterpret_cast<void *>(kernel)] = bytes;
  return cudaSuccess;
}

template <class Job>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Job),
                               const Job &job) {
  static_assert(sizeof(Job) <= 4096, "a kernel's parameters must fit in 4 KiB");
  size_t shared = config->dynamicSmemBytes;
  if (shared > 48 << 10 && shared > shared_bytes_granted[reinterpret_cast<void *>(kernel)])
    return cudaErrorInvalidValue;
  struct call {
    void (*kernel)(Job);
    Job job;
  } own = {kernel, job};
  auto body = [](const void *copy) {
    static_cast<const call *>(copy)->kernel(static_cast<const call *>(copy)->job);
  };
  return kernel && start_kernel(*config, body, &own, sizeof own) ? cudaSuccess
                                                                 : cudaErrorInvalidValue;
}

#endif
