// The backend that the plug-in exports, and opening and closing a GPU.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "kernels/cuda/products/blas.cuh"
#include "kernels/cuda/windows/cudnn.cuh"

bool fail(tg_queue *queue, const char *detail) {
  (void)snprintf(queue->detail, sizeof queue->detail, "%s", detail);
  queue->fault.kind = TG_FAULT_DEVICE;
  return false;
}

bool fail(tg_queue *queue, cudaError_t error) {
  (void)cudaGetLastError(); // so that a host's own CUDA code does not meet it again
  if (error == cudaErrorInsufficientDriver)
    return fail(queue, "no NVIDIA driver is installed, or it is older than this CUDA Toolkit");
  if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorUnsupportedPtxVersion)
    return fail(queue, "tg was built for another GPU; set CMAKE_CUDA_ARCHITECTURES and rebuild");
  if (error == cudaErrorInvalidDevice)
    return fail(queue, "there is no such GPU; they count from cuda:0");
  fail(queue, cudaGetErrorString(error));
  if (error == cudaErrorMemoryAllocation) queue->fault.kind = TG_FAULT_MEMORY; // loading a kernel
  return false;
}

// nvidia-smi numbers the cards by bus address, and CUDA by speed.
static cudaError_t find_ordinal(int index, int *ordinal) {
  struct card {
    char address[32];
    int ordinal;
  } cards[64];
  int count = 0;
  if (cudaError_t error = cudaGetDeviceCount(&count)) return error;
  count = std::min(count, static_cast<int>(std::size(cards)));
  if (index >= count) return cudaErrorInvalidDevice;
  for (int i = 0; i < count; i++) {
    cards[i].ordinal = i;
    if (cudaError_t error = cudaDeviceGetPCIBusId(cards[i].address, sizeof cards[i].address, i))
      return error;
  }
  std::stable_sort(cards, cards + count,
                   [](const card &a, const card &b) { return strcmp(a.address, b.address) < 0; });
  *ordinal = cards[index].ordinal;
  return cudaSuccess;
}

static int ordinal_of(int index) {
  int ordinal = 0;
  return find_ordinal(index, &ordinal) == cudaSuccess ? ordinal : -1;
}

// A kernel, so that a card which cannot run this build is refused as it opens.
TG_KERNEL clear(ledger *books) {
  if (threadIdx.x == 0) *books = {};
}

static bool make_resources(tg_queue *queue) {
  gpu &g = gpu_of(queue);
  return activate(queue) &&
         succeeded(queue, cudaDeviceGetAttribute(&g.processors, cudaDevAttrMultiProcessorCount,
                                                 g.ordinal)) &&
         succeeded(queue, cudaStreamCreateWithFlags(&g.stream, cudaStreamNonBlocking)) &&
         succeeded(queue, cudaMalloc(&g.books, sizeof *g.books)) &&
         launch(queue, clear, 1, g.books) &&
         succeeded(queue, cudaMallocHost(&g.fault, sizeof *g.fault)) && open_staging(queue);
}

// Nobody is left to hear of a failure here.
static void close_gpu(tg_queue *queue) {
  gpu &g = gpu_of(queue);
  if (cudaSetDevice(g.ordinal) == cudaSuccess && g.stream) {
    (void)cudaStreamSynchronize(g.stream);
    close_solver(queue);
    close_blas(queue);
    close_cudnn(queue);
    close_staging(queue);
    close_nvrtc(queue);
    drop_scratch(queue);
    (void)cudaFree(g.books);
    (void)cudaFreeHost(g.fault);
    (void)cudaStreamDestroy(g.stream);
  }
  free(queue->state);
}

static bool open_gpu(tg_queue *queue, int index) {
  int ordinal = 0;
  if (!succeeded(queue, find_ordinal(index, &ordinal))) return false;
  queue->state = calloc(1, sizeof(gpu));
  if (!queue->state) return fail(queue, "out of memory");
  gpu_of(queue).ordinal = ordinal;
  if (!make_resources(queue)) {
    close_gpu(queue);
    return false;
  }
  gpu_of(queue).fault->kind = TG_FAULT_NONE;
  return true;
}

static void describe(tg_queue *queue, char *text, size_t size) {
  cudaDeviceProp card;
  cudaError_t error = cudaGetDeviceProperties(&card, gpu_of(queue).ordinal);
  if (error != cudaSuccess) {
    (void)snprintf(text, size, "%s", cudaGetErrorString(error));
    return;
  }
  (void)snprintf(text, size, "%s, %zu MiB, compute capability %d.%d", card.name,
                 card.totalGlobalMem >> 20, card.major, card.minor);
  auto append = [&](const char *format, auto... values) {
    (void)snprintf(text + strlen(text), size - strlen(text), format, values...);
  };
  const replay_log &log = gpu_of(queue).replays;
  if (log.compiled + log.graph_launches > 0)
    append(", %zu fused kernels, %zu graph launches", log.compiled, log.graph_launches);
  if (*log.graph_fault) append(", a graph failed: %s", log.graph_fault);
  if (why_nvrtc_is_missing()) append(", no fusion: %s", why_nvrtc_is_missing());
}

template <tg_kernel run> static bool on_gpu(tg_queue *queue, const tg_task *task) {
  if (gpu_of(queue).noting) return note_task(queue, run, task);
  return activate(queue) && run(queue, task);
}

static tg_kernel find_kernel(tg_family family, tg_dtype) {
  switch (family) {
  case TG_FAMILY_POINTWISE: return on_gpu<run_pointwise>;
  case TG_FAMILY_COPY: return on_gpu<run_copy>;
  case TG_FAMILY_GENERATE: return on_gpu<run_generate>;
  case TG_FAMILY_REDUCE: return on_gpu<run_reduce>;
  case TG_FAMILY_SCAN: return on_gpu<run_scan>;
  case TG_FAMILY_SORT: return on_gpu<run_sort>;
  case TG_FAMILY_SEARCH: return on_gpu<run_search>;
  case TG_FAMILY_PRODUCT: return on_gpu<run_product>;
  case TG_FAMILY_CONVOLUTION: return on_gpu<run_convolution>;
  case TG_FAMILY_POOLING: return on_gpu<run_pooling>;
  case TG_FAMILY_FACTOR: return on_gpu<run_factor>;
  case TG_FAMILY_GATHER: return on_gpu<run_gather>;
  case TG_FAMILY_SCATTER: return on_gpu<run_scatter>;
  case TG_FAMILY_EDGES: return on_gpu<run_sort_edges>;
  case TG_FAMILY_PROPAGATE: return on_gpu<run_propagate>;
  case TG_FAMILY_SOFTMAX: return on_gpu<run_softmax>;
  case TG_FAMILY_NORM: return on_gpu<run_norm>;
  case TG_FAMILY_RECURRENT: return on_gpu<run_recurrent>;
  case TG_FAMILY_ATTENTION: return on_gpu<run_attention>;
  case TG_FAMILY_LOSS: return on_gpu<run_loss>;
  case TG_FAMILY_OPTIMIZER: return on_gpu<run_optimizer>;
  default: return nullptr;
  }
}

extern "C" __attribute__((visibility("default"))) const tg_backend tg_cuda_backend = {
    .layout = TG_BACKEND_LAYOUT,
    .loads_half = true,
    .ordinal_of = ordinal_of,
    .open = open_gpu,
    .close = close_gpu,
    .describe = describe,
    .allocate = allocate,
    .release = release,
    .trim = drop_scratch,
    .upload = upload,
    .download = download,
    .synchronize = synchronize,
    .await_stream = await_stream,
    .find_kernel = find_kernel,
    .fuser = &gpu_fuser,
    .capturer = &gpu_capturer,
};
