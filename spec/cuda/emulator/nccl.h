// The part of NCCL that tg uses, with temporary files for wires. It checks streams, addresses,
// sizes and grouping. The plug-in opens NCCL by name, so this stands in for the loader too.
#ifndef TG_SPEC_CUDA_NCCL_H
#define TG_SPEC_CUDA_NCCL_H

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <list>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "cuda_runtime.h"
#include "fibres.h"

constexpr int NCCL_MAJOR = 2;

enum ncclResult_t { ncclSuccess, ncclInvalidArgument, ncclInvalidUsage };
enum ncclDataType_t { ncclChar, ncclFloat32, ncclFloat64 };
enum ncclRedOp_t { ncclSum };

struct ncclUniqueId {
  char internal[128];
};

struct ncclComm {
  std::string name;
  int size, rank;
  std::map<int, int> sent, received; // counts of messages, by peer

  std::string path_of(int from, int to, int message) {
    std::string path = std::filesystem::temp_directory_path() / name;
    for (int number : {from, to, message}) path += "-" + std::to_string(number);
    return path;
  }

  void send(const void *data, size_t bytes, int to) {
    std::string path = path_of(rank, to, sent[to]++), draft = path + ".draft";
    std::ofstream(draft).write(static_cast<const char *>(data), bytes);
    std::filesystem::rename(draft, path);
  }

  void receive(void *data, size_t bytes, int from) {
    std::string path = path_of(from, rank, received[from]++);
    while (!std::filesystem::exists(path)) usleep(200);
    if (std::filesystem::file_size(path) != bytes) emulation_failed("a message has another size");
    std::ifstream(path).read(static_cast<char *>(data), bytes);
    std::filesystem::remove(path);
  }

  template <class T> void sum(const void *own, void *result, size_t count) {
    std::vector<T> total(count), term(count);
    for (int to = 0; to < size; to++) send(own, count * sizeof(T), to);
    for (int from = 0; from < size; from++) {
      receive(term.data(), count * sizeof(T), from);
      for (size_t i = 0; i < count; i++) total[i] += term[i];
    }
    std::copy(total.begin(), total.end(), static_cast<T *>(result));
  }
};

using ncclComm_t = ncclComm *;

namespace emulated_nccl {
inline std::list<ncclComm> comms;
inline bool is_grouping;
inline std::vector<std::function<void()>> receives; // they wait for the group's end

inline bool can_reach(const void *data, size_t bytes, cudaStream_t stream) {
  return is_current(stream) && is_on_device(data, bytes);
}
} // namespace emulated_nccl

inline const char *ncclGetErrorString(ncclResult_t) { return "the emulator refused a call"; }

inline const char *ncclGetLastError(ncclComm_t) { return ""; }

inline ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  *id = {};
  snprintf(id->internal, sizeof id->internal, "tg-nccl-%d-%x", getpid(), std::random_device()());
  return ncclSuccess;
}

inline ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank) {
  if (!*id.internal || rank < 0 || rank >= size) return ncclInvalidArgument;
  *comm = &emulated_nccl::comms.emplace_back(ncclComm{id.internal, size, rank, {}, {}});
  return ncclSuccess;
}

// As on a real machine, it waits for the other ranks.
inline ncclResult_t ncclCommAbort(ncclComm_t comm) {
  float token = 0;
  comm->sum<float>(&token, &token, 1);
  return ncclSuccess;
}

inline ncclResult_t ncclGroupStart() {
  emulated_nccl::is_grouping = true;
  return ncclSuccess;
}

inline ncclResult_t ncclGroupEnd() {
  for (auto &receive : emulated_nccl::receives) receive();
  emulated_nccl::receives.clear();
  emulated_nccl::is_grouping = false;
  return ncclSuccess;
}

inline ncclResult_t ncclSend(const void *data, size_t count, ncclDataType_t type, int peer,
                             ncclComm_t comm, cudaStream_t stream) {
  if (type != ncclChar || !emulated_nccl::can_reach(data, count, stream))
    return ncclInvalidArgument;
  if (!emulated_nccl::is_grouping) return ncclInvalidUsage;
  comm->send(data, count, peer);
  return ncclSuccess;
}

inline ncclResult_t ncclRecv(void *data, size_t count, ncclDataType_t type, int peer,
                             ncclComm_t comm, cudaStream_t stream) {
  if (type != ncclChar || !emulated_nccl::can_reach(data, count, stream))
    return ncclInvalidArgument;
  if (!emulated_nccl::is_grouping) return ncclInvalidUsage;
  emulated_nccl::receives.push_back([=] { comm->receive(data, count, peer); });
  return ncclSuccess;
}

inline ncclResult_t ncclBroadcast(const void *own, void *result, size_t count, ncclDataType_t type,
                                  int root, ncclComm_t comm, cudaStream_t stream) {
  if (type != ncclChar || !emulated_nccl::can_reach(result, count, stream))
    return ncclInvalidArgument;
  for (int to = 0; to < comm->size && comm->rank == root; to++) comm->send(own, count, to);
  comm->receive(result, count, root);
  return ncclSuccess;
}

inline ncclResult_t ncclAllReduce(const void *own, void *result, size_t count, ncclDataType_t type,
                                  ncclRedOp_t, ncclComm_t comm, cudaStream_t stream) {
  size_t bytes = count * (type == ncclFloat32 ? sizeof(float) : sizeof(double));
  if (type == ncclChar || !emulated_nccl::can_reach(result, bytes, stream))
    return ncclInvalidArgument;
  type == ncclFloat32 ? comm->sum<float>(own, result, count)
                      : comm->sum<double>(own, result, count);
  return ncclSuccess;
}

namespace emulated_nccl {
#define SYMBOL(name) std::pair(#name, reinterpret_cast<void *>(name))
inline std::map<std::string, void *> symbols = {
    SYMBOL(ncclGetErrorString), SYMBOL(ncclGetUniqueId), SYMBOL(ncclCommInitRank),
    SYMBOL(ncclCommAbort),      SYMBOL(ncclGroupStart),  SYMBOL(ncclGroupEnd),
    SYMBOL(ncclSend),           SYMBOL(ncclRecv),        SYMBOL(ncclBroadcast),
    SYMBOL(ncclAllReduce),      SYMBOL(ncclGetLastError)};
#undef SYMBOL
} // namespace emulated_nccl

#define dlopen(name, flags) ((void)(name), &emulated_nccl::symbols)
#define dlsym(library, name) emulated_nccl::symbols.at(name)

#endif
