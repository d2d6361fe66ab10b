// Two emulated GPUs. Uploads wait in their stream until later work needs them, so a staging buffer
// that is reused too soon shows.
#include "cuda_runtime.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "device_memory.h"
#include "races.h"

#ifdef TG_WATCHED
#define EMULATED "emulated and watched"
#else
#define EMULATED "emulated"
#endif

struct emulated_graph {
  std::vector<std::function<bool()>> nodes;
};

struct emulated_stream {
  struct copy {
    void *to;
    const void *from;
    size_t bytes;
  };

  int device;
  std::vector<copy> uploads;
  size_t done = 0;
  cudaGraph_t captured = nullptr;

  void run_until(size_t end) {
    for (; done < end; done++) {
      unlock_block_at(uploads[done].to, device);
      unlock_block_at(uploads[done].from, device);
      memcpy(uploads[done].to, uploads[done].from, uploads[done].bytes);
    }
  }
};

struct emulated_event {
  cudaStream_t stream;
  size_t position;
};

namespace {
constexpr int DEVICES = 2;

// The large card has an H100's multiprocessors, whose number decides how kernels split their work.
const bool is_large = getenv("TG_EMULATED_LARGE");
const int PROCESSORS = is_large ? 132 : 4;
const size_t DEVICE_BYTES = size_t{is_large ? 20U : 1U} << 30;

int current;
size_t used_bytes[DEVICES];
std::vector<cudaStream_t> streams;

// For the tests to ask about. A training step should add to neither of the first two.
size_t allocations, synchronizations, lone_launches;

void forbid_capturing(cudaStream_t stream) {
  if (stream->captured)
    emulation_failed("a call that a graph cannot hold was made during a capture");
}

// As cudaFree waits for them.
void finish_uploads() {
  for (cudaStream_t stream : streams) {
    forbid_capturing(stream);
    stream->run_until(stream->uploads.size());
  }
}

void unlock_blocks_named_in(const std::vector<char> &parameters) {
  for (size_t i = 0; i + sizeof(void *) <= parameters.size(); i += sizeof(void *)) {
    const void *address;
    memcpy(&address, &parameters[i], sizeof address);
    unlock_block_at(address, current);
  }
}
} // namespace

bool is_current(cudaStream_t stream) {
  forbid_capturing(stream);
  stream->run_until(stream->uploads.size());
  return stream->device == current;
}

bool is_capturing(cudaStream_t stream) { return stream->captured; }

bool enqueue(cudaStream_t stream, std::function<bool()> work) {
  if (!stream->captured) {
    bool is_valid = is_current(stream) && work();
    lock_blocks();
    return is_valid;
  }
  stream->captured->nodes.push_back(std::move(work));
  return stream->device == current;
}

bool start_kernel(const cudaLaunchConfig_t &config, void (*body)(const void *), const void *job,
                  size_t bytes) {
  const char *first = static_cast<const char *>(job);
  lone_launches += !config.stream->captured;
  return config.gridDim.x > 0 &&
         enqueue(config.stream, [=, copy = std::vector(first, first + bytes)] {
           launch_memory = std::vector<char>(config.dynamicSmemBytes, JUNK);
           unlock_blocks_named_in(copy);
           race_watch watch(copy, launch_memory);
           run_threads(config.gridDim, config.blockDim, body, copy.data());
           return true;
         });
}

bool is_on_device(const void *first, size_t bytes) {
  const memory_block *found = unlock_block_at(first, current);
  return found && static_cast<const char *>(first) + bytes <= found->start + found->bytes;
}

const char *cudaGetErrorString(cudaError_t) { return "the emulator refused a call"; }

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaGetDeviceCount(int *count) {
  *count = DEVICES;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  current = device;
  return device < DEVICES ? cudaSuccess : cudaErrorInvalidDevice;
}

// In the opposite order to the ordinals, as real cards may be.
cudaError_t cudaDeviceGetPCIBusId(char *address, int size, int device) {
  snprintf(address, size, "0000:%02X:00.0", DEVICES - device);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
  const int values[] = {PROCESSORS, MOST_SHARED_BYTES, 9, 0};
  *value = values[attribute];
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  *properties = {"", DEVICE_BYTES, 0, 0};
  snprintf(
      properties->name, sizeof properties->name,
      EMULATED
      " on bus %d (%zu allocations, %zu synchronizations, %zu lone launches, %zu library calls)",
      DEVICES - device, allocations, synchronizations, lone_launches, library_calls);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
  streams.push_back(*stream = new emulated_stream{current, {}});
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  forbid_capturing(stream);
  synchronizations++;
  return enqueue(stream, [] { return true; }) ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  streams.erase(std::find(streams.begin(), streams.end(), stream));
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
  *event = new emulated_event{};
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  forbid_capturing(stream);
  *event = {stream, stream->uploads.size()};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (event->stream) event->stream->run_until(event->position);
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  forbid_capturing(stream);
  stream->captured = new emulated_graph;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
  *graph = std::exchange(stream->captured, nullptr);
  return *graph ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *ready, cudaGraph_t graph,
                                          unsigned long long) {
  *ready = new emulated_graph(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
  bool is_valid = is_current(stream);
  for (const std::function<bool()> &node : ready->nodes) is_valid = is_valid && node();
  lock_blocks();
  return is_valid ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) { return cudaGraphDestroy(ready); }

cudaError_t cudaMemGetInfo(size_t *unused, size_t *total) {
  *unused = (*total = DEVICE_BYTES) - used_bytes[current];
  return cudaSuccess;
}

cudaError_t cudaMalloc(void **made, size_t bytes) {
  *made = bytes <= DEVICE_BYTES - used_bytes[current] ? make_block(bytes, current) : nullptr;
  if (!*made) return cudaErrorMemoryAllocation;
  used_bytes[current] += bytes;
  allocations++;
  return cudaSuccess;
}

cudaError_t cudaFree(void *memory) {
  if (!memory) return cudaSuccess;
  const memory_block *found = find_block(memory);
  if (!found || found->start != memory || found->device == PINNED)
    emulation_failed("cudaFree got an address that cudaMalloc did not give");
  finish_uploads();
  used_bytes[found->device] -= found->bytes;
  free_block(memory);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void **made, size_t bytes) {
  *made = make_block(bytes, PINNED);
  return *made ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void *memory) {
  if (memory) free_block(memory);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream) {
  auto set = [=] { return is_on_device(memory, bytes) && memset(memory, value, bytes); };
  return enqueue(stream, set) ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  forbid_capturing(stream);
  bool is_upload = kind == cudaMemcpyHostToDevice;
  if (stream->device != current || is_on_device(to, bytes) != is_upload ||
      is_on_device(from, bytes) == is_upload)
    return cudaErrorInvalidValue;
  stream->uploads.push_back({to, from, bytes});
  if (!is_upload) stream->run_until(stream->uploads.size());
  lock_blocks();
  return cudaSuccess;
}
