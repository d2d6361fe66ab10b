// Captures, as CUDA graphs. Calls are first only noted, and are made into graphs all at once, so
// nothing that the caller does in between can meet a capturing stream.
#include "kernels/cuda/replay/capture.cuh"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/attention.h"
#include "kernels/capture.h"

struct capture {
  struct call {
    std::function<bool()> make;
    bool suits_graph;
  };

  // The calls begin..end, which are one graph or have none.
  struct stretch {
    size_t begin, end;
    cudaGraphExec_t graph;
  };

  std::vector<call> calls;
  std::vector<stretch> stretches;
  std::vector<scratch_block *> scratch; // that the graphs use
  bool is_built, allows_tf32;
  uint32_t checked_kernels; // the greatest number that one of theirs reports faults under
};

// A graph repeats its kernels' parameters, which rules out reading a generator on the host; and it
// cannot wait for a result, or follow what cuSOLVER and CUB decide on the host.
static bool suits_graph(const tg_task *task) {
  static const tg_family families[] = {
#define TG_OP(name, family, ...) TG_FAMILY_##family,
#include "kernels/op_table.h"
  };
  switch (families[task->op]) {
  case TG_FAMILY_GENERATE: return task->op == TG_OP_range;
  case TG_FAMILY_ATTENTION: return !tg_operand_in(task, TG_ROLE_SEED)->data;
  case TG_FAMILY_FACTOR:
  case TG_FAMILY_SORT:
  case TG_FAMILY_EDGES: return false;
  default: return true;
  }
}

void note(tg_queue *queue, bool suits_graph, std::function<bool()> call) {
  gpu_of(queue).noting->calls.push_back({std::move(call), suits_graph});
}

bool note_task(tg_queue *queue, tg_kernel run, const tg_task *task) {
  return minding_memory(queue, [&] {
    note(queue, suits_graph(task), [queue, run, own = *task]() mutable {
      for (int i = 0; i < own.operands; i++) {
        if (own.operand[i].is_constant) own.operand[i].data = &own.operand[i].constant;
      }
      return run(queue, &own);
    });
    return true;
  });
}

bool keep_scratch(tg_queue *queue) {
  gpu &g = gpu_of(queue);
  std::vector<scratch_block *> &kept = g.capturing->scratch;
  if (std::count(kept.begin(), kept.end(), g.scratch)) return true;
  return minding_memory(queue, [&] {
    kept.push_back(g.scratch);
    g.scratch->users++;
    return true;
  });
}

static bool make_calls(const capture &all, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i++) {
    if (!all.calls[i].make()) return false;
  }
  return true;
}

// The relaxed mode lets scratch memory be allocated meanwhile. None may be freed, as that waits.
static bool capture_graph(tg_queue *queue, capture &all, const capture::stretch &calls,
                          cudaGraph_t *graph) {
  gpu &g = gpu_of(queue);
  if (!succeeded(queue, cudaStreamBeginCapture(g.stream, cudaStreamCaptureModeRelaxed)))
    return false;
  scratch_block *held = g.scratch;
  if (held) held->users++;
  g.capturing = &all;
  bool is_well = make_calls(all, calls.begin, calls.end);
  g.capturing = nullptr;
  cudaError_t error = cudaStreamEndCapture(g.stream, graph);
  if (!is_well) (void)cudaGetLastError(); // the call's own fault says more
  let_go(queue, held);
  return is_well && succeeded(queue, error);
}

static bool make_graph(tg_queue *queue, capture &all, capture::stretch &calls) {
  cudaGraph_t graph = nullptr;
  bool is_well = capture_graph(queue, all, calls, &graph) &&
                 succeeded(queue, cudaGraphInstantiateWithFlags(&calls.graph, graph, 0));
  if (graph) (void)cudaGraphDestroy(graph);
  return is_well;
}

// A graph that is running is freed when it ends.
static void drop_graphs(tg_queue *queue, capture &all) {
  for (const capture::stretch &calls : all.stretches) {
    if (calls.graph) (void)cudaGraphExecDestroy(calls.graph);
  }
  for (scratch_block *block : all.scratch) let_go(queue, block);
  all.stretches.clear();
  all.scratch.clear();
  all.is_built = false;
}

static bool build_graphs(tg_queue *queue, capture &all) {
  constexpr size_t LEAST_CALLS = 3; // a graph takes about as long to launch as two kernels
  constexpr size_t MOST_SCRATCH_SHARED = 16 << 20; // as graphs keep theirs for good
  drop_graphs(queue, all);
  const scratch_block *scratch = gpu_of(queue).scratch;
  if (scratch && scratch->bytes > MOST_SCRATCH_SHARED) drop_scratch(queue);
  for (size_t begin = 0, end = 0; begin < all.calls.size(); begin = end) {
    bool suits = all.calls[begin].suits_graph;
    while (end < all.calls.size() && all.calls[end].suits_graph == suits) end++;
    all.stretches.push_back({begin, end, nullptr});
    if (suits && end - begin >= LEAST_CALLS && !make_graph(queue, all, all.stretches.back()))
      return false;
  }
  all.checked_kernels = gpu_of(queue).checked_kernels;
  all.allows_tf32 = queue->allow_tf32;
  return all.is_built = true;
}

static bool be_ready(tg_queue *queue, capture &all) {
  return activate(queue) && ((all.is_built && all.allows_tf32 == queue->allow_tf32) ||
                             minding_memory(queue, [&] { return build_graphs(queue, all); }));
}

static bool begin_capture(tg_queue *queue) {
  return minding_memory(queue, [&] { return (gpu_of(queue).noting = new capture{}) != nullptr; });
}

static void release_capture(tg_queue *queue, void *made) {
  auto *all = static_cast<capture *>(made);
  (void)cudaSetDevice(gpu_of(queue).ordinal);
  drop_graphs(queue, *all);
  delete all;
}

static void *end_capture(tg_queue *queue) {
  capture *all = std::exchange(gpu_of(queue).noting, nullptr);
  if (be_ready(queue, *all)) return all;
  strcpy(gpu_of(queue).replays.graph_fault,
         queue->fault.kind == TG_FAULT_DEVICE ? queue->detail : "out of memory");
  release_capture(queue, all);
  return nullptr;
}

static bool launch_capture(tg_queue *queue, void *made) {
  auto &all = *static_cast<capture *>(made);
  gpu &g = gpu_of(queue);
  if (!be_ready(queue, all)) return false;
  g.checked_kernels = std::max(g.checked_kernels, all.checked_kernels);
  return std::all_of(all.stretches.begin(), all.stretches.end(),
                     [&](const capture::stretch &calls) {
                       g.replays.graph_launches += calls.graph != nullptr;
                       return calls.graph ? succeeded(queue, cudaGraphLaunch(calls.graph, g.stream))
                                          : make_calls(all, calls.begin, calls.end);
                     });
}

const tg_capturer gpu_capturer = {begin_capture, end_capture, launch_capture, release_capture};
