// Transfers between GPUs, by NCCL on each one's stream. NCCL is large, so it is opened on first
// use.
#include <cstdio>
#include <cstring>

#include "kernels/cuda/gpu.cuh"
#include "kernels/network.h"

static int count_gpus() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

#if __has_include(<nccl.h>)
#include <nccl.h>

#include "kernels/cuda/library.cuh"

static_assert(sizeof(ncclUniqueId) == TG_LINK_KEY_BYTES);

namespace {
struct library : shared_library {
  using shared_library::shared_library;

  TG_LIBRARY_FUNCTION(nccl, GetErrorString);
  TG_LIBRARY_FUNCTION(nccl, GetLastError);
  TG_LIBRARY_FUNCTION(nccl, GetUniqueId);
  TG_LIBRARY_FUNCTION(nccl, CommInitRank);
  TG_LIBRARY_FUNCTION(nccl, GroupStart);
  TG_LIBRARY_FUNCTION(nccl, GroupEnd);
  TG_LIBRARY_FUNCTION(nccl, Send);
  TG_LIBRARY_FUNCTION(nccl, Recv);
  TG_LIBRARY_FUNCTION(nccl, Broadcast);
  TG_LIBRARY_FUNCTION(nccl, AllReduce);
};

const library &nccl() {
  static const library opened("nccl", NCCL_MAJOR);
  return opened;
}
} // namespace

static bool succeeded(tg_queue *queue, const char *name, ncclResult_t result) {
  if (result == ncclSuccess) return true;
  char detail[sizeof queue->detail];
  const char *warning = nccl().GetLastError(nullptr); // such as of two ranks on one GPU
  (void)snprintf(detail, sizeof detail, "%s: %s%s%s", name, nccl().GetErrorString(result),
                 *warning ? "; NCCL's last warning: " : "", warning);
  return fail(queue, detail);
}

#define CALL(queue, name, ...) \
  (nccl().is_whole(queue, "collectives on a GPU need NCCL 2.13 or later") && \
   succeeded(queue, "nccl" #name, nccl().name(__VA_ARGS__)))

static bool make_key(tg_queue *queue, char *key) {
  ncclUniqueId id;
  return activate(queue) && CALL(queue, GetUniqueId, &id) && memcpy(key, &id, sizeof id);
}

static bool open_link(tg_queue *queue, const char *key, const tg_group *group, void **link) {
  ncclUniqueId id;
  memcpy(&id, key, sizeof id);
  return activate(queue) && CALL(queue, CommInitRank, reinterpret_cast<ncclComm_t *>(link),
                                 group->size, id, group->member);
}

// A link lasts as long as the process. Even aborting one waits for the machine's other ranks to do
// so, and a rank that has failed must end for mpirun to stop those.
static void close_link(tg_queue *queue, void *) { (void)await_stream(queue, nullptr); }

// Sends and receives wait for each other unless they are started as one group.
static bool exchange(tg_queue *queue, ncclComm_t comm, const tg_transfer *transfer) {
  if (!CALL(queue, GroupStart)) return false;
  cudaStream_t stream = gpu_of(queue).stream;
  bool is_posted = true;
  for (int member = 0, size = transfer->count / 2; member < size && is_posted; member++) {
    tg_parcel out = transfer->buffers[member], in = transfer->buffers[size + member];
    is_posted =
        (!out.bytes || CALL(queue, Send, out.data, out.bytes, ncclChar, member, comm, stream)) &&
        (!in.bytes || CALL(queue, Recv, in.data, in.bytes, ncclChar, member, comm, stream));
  }
  return CALL(queue, GroupEnd) && is_posted;
}

static bool run(tg_queue *queue, void *link, const tg_transfer *transfer) {
  if (!activate(queue)) return false;
  ncclComm_t comm = static_cast<ncclComm_t>(link);
  if (transfer->kind == TG_EXCHANGE) return exchange(queue, comm, transfer);
  auto [data, bytes] = transfer->buffers[0];
  cudaStream_t stream = gpu_of(queue).stream;
  if (bytes == 0) return true;
  if (transfer->kind == TG_BROADCAST)
    return CALL(queue, Broadcast, data, data, bytes, ncclChar, transfer->root, comm, stream);
  return CALL(queue, AllReduce, data, data, bytes / tg_dtype_size(transfer->dtype),
              transfer->dtype == TG_FLOAT32 ? ncclFloat32 : ncclFloat64, ncclSum, comm, stream);
}

#else

static bool refuse(tg_queue *queue) {
  return fail(queue, "collectives on a GPU need NCCL; install it with its header, and rebuild tg");
}

static bool make_key(tg_queue *queue, char *) { return refuse(queue); }
static bool open_link(tg_queue *queue, const char *, const tg_group *, void **) {
  return refuse(queue);
}
static void close_link(tg_queue *, void *) {}
static bool run(tg_queue *queue, void *, const tg_transfer *) { return refuse(queue); }

#endif

extern "C" __attribute__((visibility("default"))) const tg_gpu_links tg_cuda_links = {
    .layout = TG_NETWORK_LAYOUT,
    .count_gpus = count_gpus,
    .make_key = make_key,
    .open = open_link,
    .close = close_link,
    .run = run,
};
