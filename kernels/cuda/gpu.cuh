// One open GPU, and launching work on its stream.
#ifndef TG_KERNELS_CUDA_GPU_CUH
#define TG_KERNELS_CUDA_GPU_CUH

#include <new>

#include "kernels/backend.h"
#include "kernels/cuda/common/grid.cuh"

struct capture;
struct cublasContext;
struct cudnn_state;
struct cusolverDnContext;
struct nvrtc_state;

constexpr int64_t MOST_BLOCKS = 1 << 20;

// What kernels keep in device memory from one launch to the next. It rests at all zeros.
struct ledger {
  unsigned long long fault_precedence; // of the fault that has been reported
  int fault_lock;
  unsigned finished_blocks;
};

// Pinned memory for uploads. One half fills while the other drains.
struct staging {
  char *memory;
  int half;
  size_t used;
  cudaEvent_t drained[2];
};

// The GPU is one user of its latest, and each capture of those that its graphs work in.
struct scratch_block {
  void *memory;
  size_t bytes;
  int users;
};

// For `describe`, since a replay that is neither fused nor captured is only slower.
struct replay_log {
  size_t compiled, graph_launches;
  char graph_fault[sizeof(tg_queue::detail)];
};

struct gpu {
  int ordinal, processors;
  cudaStream_t stream;
  cublasContext *blas; // this and the next four are made on first use
  void *blas_workspace;
  nvrtc_state *nvrtc;
  cudnn_state *cudnn;
  cusolverDnContext *solver;
  ledger *books;
  tg_fault *fault;          // pinned, so that kernels write it and the host reads it
  uint32_t checked_kernels; // launched since the last synchronization
  staging uploads;
  scratch_block *scratch;
  capture *noting;    // takes kernels in place of the stream
  capture *capturing; // whose graph the stream is making
  replay_log replays;
};

inline gpu &gpu_of(tg_queue *queue) { return *static_cast<gpu *>(queue->state); }

// An operand's first element; null if it is absent.
template <class T> T *data_of(const tg_task *task, int operand) {
  return static_cast<T *>(operand < task->operands ? task->operand[operand].data : nullptr);
}

// Fills in the queue's fault, and gives false.
bool fail(tg_queue *queue, const char *detail);
bool fail(tg_queue *queue, cudaError_t error);

inline bool succeeded(tg_queue *queue, cudaError_t error) {
  return error == cudaSuccess || fail(queue, error);
}

// No exception may reach the runtime.
template <class Work> bool minding_memory(tg_queue *queue, Work work) try {
  return work();
} catch (const std::bad_alloc &) {
  return tg_queue_fail(queue, tg_fault_of(TG_FAULT_MEMORY, TG_OP_copy));
}

// Makes the GPU the calling thread's current one.
inline bool activate(tg_queue *queue) {
  return succeeded(queue, cudaSetDevice(gpu_of(queue).ordinal));
}

// Device memory that lasts until the next op. NULL, with a fault, if there is none.
void *borrow_scratch(tg_queue *queue, tg_op op, size_t bytes);
void drop_scratch(tg_queue *queue);
void let_go(tg_queue *queue, scratch_block *block); // takes NULL too
bool keep_scratch(tg_queue *queue);                 // for as long as the graph being made lasts

bool note_task(tg_queue *queue, tg_kernel run, const tg_task *task);
extern const struct tg_capturer gpu_capturer;
extern const struct tg_fuser gpu_fuser;
const char *why_nvrtc_is_missing(); // NULL if it is not

void *allocate(tg_queue *queue, size_t bytes);
void release(tg_queue *queue, void *block, size_t bytes);
bool upload(tg_queue *queue, void *block, const void *host, size_t bytes);
bool download(tg_queue *queue, void *host, const void *block, size_t bytes);
bool synchronize(tg_queue *queue);
bool await_stream(tg_queue *queue, void *stream);
bool open_staging(tg_queue *queue);
void close_staging(tg_queue *queue);
void close_solver(tg_queue *queue);
void close_nvrtc(tg_queue *queue);

bool run_pointwise(tg_queue *queue, const tg_task *task);
bool run_copy(tg_queue *queue, const tg_task *task);
bool run_conversion(tg_queue *queue, const tg_task *task); // a copy between two dtypes
bool run_generate(tg_queue *queue, const tg_task *task);
bool run_reduce(tg_queue *queue, const tg_task *task);
bool run_scan(tg_queue *queue, const tg_task *task);
bool run_sort(tg_queue *queue, const tg_task *task);
bool run_search(tg_queue *queue, const tg_task *task);
bool run_product(tg_queue *queue, const tg_task *task);
bool run_convolution(tg_queue *queue, const tg_task *task);
bool run_pooling(tg_queue *queue, const tg_task *task);
bool run_factor(tg_queue *queue, const tg_task *task);
bool run_gather(tg_queue *queue, const tg_task *task);
bool run_scatter(tg_queue *queue, const tg_task *task);
bool run_sort_edges(tg_queue *queue, const tg_task *task);
bool run_propagate(tg_queue *queue, const tg_task *task);
bool run_softmax(tg_queue *queue, const tg_task *task);
bool run_norm(tg_queue *queue, const tg_task *task);
bool run_recurrent(tg_queue *queue, const tg_task *task);
bool run_attention(tg_queue *queue, const tg_task *task);
bool run_attention_backward(tg_queue *queue, const tg_task *task);
bool run_loss(tg_queue *queue, const tg_task *task);
bool run_optimizer(tg_queue *queue, const tg_task *task);

// Adds up float64 `partials`, which are [piece, result].
bool join_sums(tg_queue *queue, void *partials, int64_t pieces, int64_t results, double divisor,
               void *out, tg_dtype dtype);

inline unsigned grid_for(int64_t blocks) {
  return static_cast<unsigned>(tg_min(tg_max(blocks, 1), MOST_BLOCKS));
}

template <class Job>
bool launch(tg_queue *queue, void (*kernel)(Job), int64_t blocks, const Job &job,
            size_t shared_bytes = 0) {
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(grid_for(blocks));
  config.blockDim = dim3(THREADS);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = gpu_of(queue).stream;
  return succeeded(queue, cudaLaunchKernelEx(&config, kernel, job));
}

inline int64_t blocks_for(int64_t threads) { return tg_divide_up(threads, THREADS); }

// How many blocks the GPU can hold at once, if they use few registers.
inline int64_t resident_blocks(tg_queue *queue) {
  return gpu_of(queue).processors * (2048 / THREADS);
}

inline size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// The least power of two that reaches `count`, or `most`.
inline int power_of_two_for(int64_t count, int most) {
  int power = 1;
  while (power < count && power < most) power *= 2;
  return power;
}

#endif
