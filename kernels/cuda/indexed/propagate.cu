// Passing messages; see kernels/graph.h. Neighbouring threads take neighbouring packets of one row
// of out, so a warp reads each message whole. A thread reduces its links in order, and nothing is
// atomic.
#include "kernels/cuda/common/element.cuh"
#include "kernels/cuda/common/layout.cuh"
#include "kernels/cuda/common/team.cuh"
#include "kernels/graph.h"

namespace {
struct propagation {
  tg_op op;
  tg_terms terms;
  tg_grouping by; // if out has a row for each node
  void *out, *spills;
  int64_t rows; // of out, or of the spills while they are made
  int64_t features, middle, inner;
  bool y_is_narrow, makes_spills;
  team threads; // that share an element of a narrow out
};

// One packet of columns.
template <class T, int WIDTH> struct columns {
  using real = real_of<T>;
  using values = packet<real, WIDTH>;
  using formula = formulas<real>;

  const propagation &job;
  int64_t first, in_y;

  TG_DEVICE columns(const propagation &of, int64_t column)
      : job(of), first(column), in_y(of.y_is_narrow ? column / of.inner % of.middle : column) {}

  template <class F> static TG_DEVICE values each(F f) {
    values result;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) result.value[i] = f(i);
    return result;
  }

  static TG_DEVICE const T *row(const tg_field &field, int64_t position, int64_t own) {
    return static_cast<const T *>(field.data) + tg_row_offset(field, position, own);
  }

  static TG_DEVICE values load(const T *place) {
    return cast<real>(*reinterpret_cast<const packet<T, WIDTH> *>(place));
  }

  TG_DEVICE void store(int64_t own, values result) const {
    T *place = static_cast<T *>(job.out) + own * job.features + first;
    *reinterpret_cast<packet<T, WIDTH> *>(place) = cast<T>(result);
  }

  TG_DEVICE values &spill(int64_t piece) const {
    return *reinterpret_cast<values *>(static_cast<real *>(job.spills) + piece * job.features +
                                       first);
  }

  TG_DEVICE values load_y(int64_t position, int64_t own) const {
    const T *place = row(job.terms.y, position, own) + in_y;
    if (!job.y_is_narrow || job.inner == 1) return load(place);
    real value = static_cast<real>(*place);
    return each([&](int) { return value; });
  }

  static TG_DEVICE values combine(tg_message message, values x, values y) {
    if (message == TG_MESSAGE_ADD)
      return each([&](int i) { return formula::formula_add(x.value[i], y.value[i]); });
    if (message == TG_MESSAGE_SUB)
      return each([&](int i) { return formula::formula_sub(x.value[i], y.value[i]); });
    if constexpr (!std::is_integral_v<T>) {
      if (message == TG_MESSAGE_DIV) return each([&](int i) { return x.value[i] / y.value[i]; });
    }
    return each([&](int i) { return formula::formula_mul(x.value[i], y.value[i]); });
  }

  TG_DEVICE values share_of(int64_t position, int64_t own, values x, values y) const {
    const tg_terms &terms = job.terms;
    if (!terms.share.data) return each([](int) { return static_cast<real>(1); });
    values share = load(row(terms.share, position, own) + first);
    if (terms.slope == TG_SLOPE_ONE) return share;
    if (terms.slope == TG_SLOPE_X) return combine(TG_MESSAGE_MUL, share, x);
    return combine(terms.slope == TG_SLOPE_Y ? TG_MESSAGE_MUL : TG_MESSAGE_DIV, share, y);
  }

  TG_DEVICE values term(int64_t position, int64_t own) const {
    const tg_terms &terms = job.terms;
    values x = load(row(terms.x, position, own) + first), y = x, message = x;
    if (terms.y.data) {
      y = load_y(position, own);
      message = combine(terms.message, x, y);
    }
    if (!terms.peak.data) return message;
    values peak = load(row(terms.peak, position, own) + first),
           share = share_of(position, own, x, y);
    return each([&](int i) {
      bool ties = message.value[i] == peak.value[i] || formula::formula_isnan(message.value[i]);
      return ties ? share.value[i] : static_cast<real>(0);
    });
  }

  TG_DEVICE values fold(values a, values b) const {
    if (job.op == TG_OP_propagate_min)
      return each([&](int i) { return formula::formula_minimum(a.value[i], b.value[i]); });
    if (job.op == TG_OP_propagate_max)
      return each([&](int i) { return formula::formula_maximum(a.value[i], b.value[i]); });
    return combine(TG_MESSAGE_ADD, a, b);
  }

  // There must be a link. Plain rows are fetched a batch at a time, to overlap their latencies.
  TG_DEVICE values fold_links(tg_links links) const {
    constexpr int BATCH = 4;
    values total = term(links.begin, links.node);
    int64_t position = links.begin + 1;
    bool is_plain = !job.terms.y.data && !job.terms.peak.data;
    for (; is_plain && position + BATCH <= links.end; position += BATCH) {
      values batch[BATCH];
#pragma unroll
      for (int i = 0; i < BATCH; i++)
        batch[i] = load(row(job.terms.x, position + i, links.node) + first);
#pragma unroll
      for (int i = 0; i < BATCH; i++) total = fold(total, batch[i]);
    }
#pragma unroll 1
    for (; position < links.end; position++) total = fold(total, term(position, links.node));
    return total;
  }

  TG_DEVICE bool is_extreme() const {
    return job.op == TG_OP_propagate_min || job.op == TG_OP_propagate_max;
  }

  // Sums are totalled in the wide type, from short partial sums, so that a node's error does not
  // grow with its degree.
  TG_DEVICE values reduce(tg_links links) const {
    constexpr int PARTIAL_LINKS = 32;
    bool is_whole =
        std::is_integral_v<T> || is_extreme() || links.end - links.begin <= PARTIAL_LINKS;
    packet<wide_of<T>, WIDTH> total = {};
#pragma unroll 1
    for (tg_links part = links; part.begin < links.end; part.begin = part.end) {
      part.end = is_whole ? links.end : tg_min(part.begin + PARTIAL_LINKS, links.end);
      values partial = fold_links(part);
      if (is_whole) return partial;
#pragma unroll
      for (int i = 0; i < WIDTH; i++) total.value[i] += partial.value[i];
    }
    return cast<real>(total);
  }

  TG_DEVICE values take_spills(values head, int64_t piece, int64_t end) const {
    if (is_extreme()) {
      for (; piece < end; piece++) head = fold(head, spill(piece));
      return head;
    }
    packet<wide_of<T>, WIDTH> total = cast<wide_of<T>>(head);
#pragma unroll 4
    for (; piece < end; piece++) {
      values part = spill(piece);
#pragma unroll
      for (int i = 0; i < WIDTH; i++) total.value[i] += part.value[i];
    }
    return cast<real>(total);
  }

  TG_DEVICE values finish(values head, int64_t head_end, tg_links links) const {
    values total = head_end >= links.end
                       ? head
                       : take_spills(head, head_end / TG_PIECE, tg_divide_up(links.end, TG_PIECE));
    if (job.op != TG_OP_propagate_mean) return total;
    auto count = static_cast<real>(links.end - links.begin);
    return combine(TG_MESSAGE_DIV, total, each([&](int) { return count; }));
  }
};
} // namespace

template <class T, int WIDTH> TG_KERNEL reduce_links(const __grid_constant__ propagation job) {
  int64_t packets = job.features / WIDTH;
  for (int64_t thread = grid_thread(); thread < job.rows * packets; thread += grid_threads()) {
    int64_t row = thread / packets;
    columns<T, WIDTH> at(job, (thread - row * packets) * WIDTH);
    tg_links links = job.makes_spills ? tg_spill_of(&job.by, row) : tg_links_of(&job.by, row);
    tg_links head = tg_head_of(links); // a spill is all head
    if (links.begin >= links.end) {
      if (!job.makes_spills) at.store(row, {});
      continue;
    }
    auto total = at.reduce(head);
    if (job.makes_spills) {
      at.spill(row) = total;
    } else {
      at.store(row, at.finish(total, head.end, links));
    }
  }
}

template <class T, int WIDTH> TG_KERNEL map_edges(const __grid_constant__ propagation job) {
  int64_t packets = job.features / WIDTH;
  for (int64_t thread = grid_thread(); thread < job.rows * packets; thread += grid_threads()) {
    int64_t edge = thread / packets;
    columns<T, WIDTH> at(job, (thread - edge * packets) * WIDTH);
    at.store(edge, at.term(edge, edge));
  }
}

// A team sums the outer and inner features of each element of a narrow out.
template <class T, int WIDTH> TG_KERNEL sum_features(const __grid_constant__ propagation job) {
  using partial = std::conditional_t<std::is_integral_v<T>, int64_t, real_of<T>>;
  int64_t count = job.rows * job.middle, summed = job.features / job.middle;
  int per_block = job.threads.per_block();
  for (int64_t block = blockIdx.x; block * per_block < count; block += gridDim.x) {
    int64_t element = block * per_block + job.threads.number(), edge = element / job.middle;
    partial total = 0;
    for (int64_t i = job.threads.member() * WIDTH; element < count && i < summed;
         i += job.threads.size * WIDTH) {
      int64_t run = i / job.inner * job.middle + element % job.middle;
      auto terms = columns<T, WIDTH>(job, run * job.inner + i % job.inner).term(edge, edge);
#pragma unroll
      for (int lane = 0; lane < WIDTH; lane++)
        total = formulas<partial>::formula_add(total, terms.value[lane]);
    }
    total = job.threads.sum(total);
    if (element < count && job.threads.member() == 0)
      static_cast<T *>(job.out)[element] = static_cast<T>(static_cast<real_of<T>>(total));
  }
}

template <class T, int WIDTH> static bool reduce(tg_queue *queue, propagation job) {
  int64_t packets = job.features / WIDTH, pieces = tg_divide_up(job.by.edges, TG_PIECE);
  if (pieces > 2) { // else every node's links are within its head
    job.spills = borrow_scratch(queue, job.op, pieces * job.features * sizeof(real_of<T>));
    propagation of_spills = job;
    of_spills.rows = pieces;
    of_spills.makes_spills = true;
    if (!job.spills ||
        !launch(queue, reduce_links<T, WIDTH>, blocks_for(pieces * packets), of_spills))
      return false;
  }
  return launch(queue, reduce_links<T, WIDTH>, blocks_for(job.rows * packets), job);
}

template <class T, int WIDTH> static bool propagate(tg_queue *queue, const tg_task *task) {
  const tg_graph_settings &route = task->settings.graph;
  propagation job = {task->op, tg_terms_of(task)};
  job.out = task->operand[TG_GRAPH_OUT].data;
  job.rows = route.rows[route.to];
  job.features = tg_task_points(task, task->axes);
  job.middle = task->size[TG_AXIS_MIDDLE];
  job.inner = task->size[TG_AXIS_INNER];
  job.y_is_narrow = route.y_is_narrow;
  if (route.out_is_narrow) {
    job.threads = {power_of_two_for(job.features / job.middle / WIDTH, WARP), 1};
    int64_t blocks = tg_divide_up(job.rows * job.middle, job.threads.per_block());
    return launch(queue, sum_features<T, WIDTH>, blocks, job);
  }
  if (route.to == TG_SITE_EDGE)
    return launch(queue, map_edges<T, WIDTH>, blocks_for(job.rows * job.features / WIDTH), job);
  job.by = tg_grouping_of(&task->operand[TG_GRAPH_LINKS], route.rows, route.to);
  return reduce<T, WIDTH>(queue, job);
}

// A packet must be aligned, and lie within one element of a narrow row or along several of y's.
static bool takes_packets(const tg_task *task, int width) {
  bool lies_along_inner = task->size[TG_AXIS_INNER] > 1 || task->settings.graph.out_is_narrow;
  bool fits = task->size[lies_along_inner ? TG_AXIS_INNER : TG_AXIS_MIDDLE] % width == 0;
  for (int i = 0; i < task->operands; i++)
    fits &= i == TG_GRAPH_LINKS || is_aligned(task->operand[i].data, 16);
  return fits;
}

bool run_propagate(tg_queue *queue, const tg_task *task) {
  return with_type(task->dtype, [&](auto sample) {
    using T = decltype(sample);
    if constexpr (std::is_same_v<T, bool>) { // the planner refuses it
      return tg_queue_fail(queue, tg_fault_of(TG_FAULT_UNSUPPORTED, task->op));
    } else {
      constexpr int WIDTH = std::is_integral_v<T> ? 1 : packet_width<T>;
      return takes_packets(task, WIDTH) ? propagate<T, WIDTH>(queue, task)
                                        : propagate<T, 1>(queue, task);
    }
  });
}
