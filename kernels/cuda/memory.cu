// Device memory, and copies to and from it. Only a download waits for the GPU.
#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "kernels/cuda/gpu.cuh"

constexpr size_t HALF_BYTES = 4 << 20, COPY_ALIGNMENT = 256;

// Atomic additions to narrow integers take the whole word around them.
constexpr size_t WORD_BYTES = 4;

// The cache gives way before the card is full. Libraries and kernels take memory as they load, and
// a replay cannot start again when that fails.
static bool make_room(tg_queue *queue, size_t bytes) {
  constexpr size_t RESERVE = 256 << 20;
  if (gpu_of(queue).capturing) return true; // freeing would wait
  size_t unused = 0, total = 0;
  if (!succeeded(queue, cudaMemGetInfo(&unused, &total))) return false;
  if (unused < RESERVE || unused - RESERVE < bytes) queue->free_spares(queue);
  return true;
}

void *allocate(tg_queue *queue, size_t bytes) {
  void *block = nullptr;
  if (!activate(queue) || !make_room(queue, bytes)) return nullptr;
  cudaError_t error = cudaMalloc(&block, round_up(bytes, WORD_BYTES));
  if (error != cudaErrorMemoryAllocation) return succeeded(queue, error) ? block : nullptr;
  (void)cudaGetLastError();
  return nullptr;
}

// cudaFree waits for the work that may use the block. If that has failed, the next call says so.
void release(tg_queue *queue, void *block, size_t) {
  if (cudaSetDevice(gpu_of(queue).ordinal) == cudaSuccess) (void)cudaFree(block);
}

void let_go(tg_queue *queue, scratch_block *block) {
  if (!block || --block->users > 0) return;
  release(queue, block->memory, block->bytes);
  delete block;
}

void drop_scratch(tg_queue *queue) { let_go(queue, std::exchange(gpu_of(queue).scratch, nullptr)); }

static bool grow_scratch(tg_queue *queue, tg_op op, size_t bytes) {
  gpu &g = gpu_of(queue);
  drop_scratch(queue);
  bytes = std::max(bytes + bytes / 4, size_t{1} << 16);
  g.scratch = new (std::nothrow) scratch_block{nullptr, bytes, 1};
  if (g.scratch) g.scratch->memory = allocate(queue, bytes);
  if (g.scratch && g.scratch->memory) return true;
  delete std::exchange(g.scratch, nullptr);
  if (queue->fault.kind == TG_FAULT_NONE) queue->fault = tg_fault_of(TG_FAULT_MEMORY, op);
  return false;
}

void *borrow_scratch(tg_queue *queue, tg_op op, size_t bytes) {
  gpu &g = gpu_of(queue);
  if ((!g.scratch || bytes > g.scratch->bytes) && !grow_scratch(queue, op, bytes)) return nullptr;
  return !g.capturing || keep_scratch(queue) ? g.scratch->memory : nullptr;
}

bool open_staging(tg_queue *queue) {
  staging &uploads = gpu_of(queue).uploads;
  for (cudaEvent_t &event : uploads.drained) {
    if (!succeeded(queue, cudaEventCreateWithFlags(&event, cudaEventDisableTiming))) return false;
  }
  return succeeded(queue, cudaMallocHost(&uploads.memory, 2 * HALF_BYTES));
}

void close_staging(tg_queue *queue) {
  staging &uploads = gpu_of(queue).uploads;
  for (cudaEvent_t event : uploads.drained) {
    if (event) (void)cudaEventDestroy(event);
  }
  (void)cudaFreeHost(uploads.memory);
}

static bool swap_halves(tg_queue *queue) {
  gpu &g = gpu_of(queue);
  staging &uploads = g.uploads;
  if (!succeeded(queue, cudaEventRecord(uploads.drained[uploads.half], g.stream)) ||
      !succeeded(queue, cudaEventSynchronize(uploads.drained[1 - uploads.half]))) {
    return false;
  }
  uploads.half = 1 - uploads.half;
  uploads.used = 0;
  return true;
}

static bool upload_piece(tg_queue *queue, void *block, const void *host, size_t bytes) {
  gpu &g = gpu_of(queue);
  if (g.uploads.used + bytes > HALF_BYTES && !swap_halves(queue)) return false;
  char *pinned = g.uploads.memory + g.uploads.half * HALF_BYTES + g.uploads.used;
  g.uploads.used += round_up(bytes, COPY_ALIGNMENT);
  memcpy(pinned, host, bytes);
  return succeeded(queue, cudaMemcpyAsync(block, pinned, bytes, cudaMemcpyHostToDevice, g.stream));
}

bool upload(tg_queue *queue, void *block, const void *host, size_t bytes) {
  bool is_well = activate(queue);
  for (size_t done = 0; is_well && done < bytes; done += HALF_BYTES) {
    is_well =
        upload_piece(queue, static_cast<char *>(block) + done,
                     static_cast<const char *>(host) + done, std::min(HALF_BYTES, bytes - done));
  }
  return is_well;
}

bool download(tg_queue *queue, void *host, const void *block, size_t bytes) {
  return activate(queue) &&
         succeeded(queue, cudaMemcpyAsync(host, block, bytes, cudaMemcpyDeviceToHost,
                                          gpu_of(queue).stream)) &&
         synchronize(queue);
}

bool synchronize(tg_queue *queue) {
  gpu &g = gpu_of(queue);
  if (!activate(queue) || !succeeded(queue, cudaStreamSynchronize(g.stream))) return false;
  g.checked_kernels = 0;
  tg_fault fault = *g.fault;
  if (fault.kind == TG_FAULT_NONE) return true;
  g.fault->kind = TG_FAULT_NONE;
  return succeeded(queue, cudaMemsetAsync(g.books, 0, sizeof *g.books, g.stream)) &&
         tg_queue_fail(queue, fault);
}

bool await_stream(tg_queue *queue, void *stream) {
  cudaStream_t awaited = stream ? static_cast<cudaStream_t>(stream) : gpu_of(queue).stream;
  return activate(queue) && succeeded(queue, cudaStreamSynchronize(awaited));
}
