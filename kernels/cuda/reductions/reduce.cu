// Reductions. A team folds each result. When results are too few to fill the GPU, each is cut into
// pieces, which a second kernel joins.
#include "kernels/cuda/common/stream.cuh"
#include "kernels/cuda/common/team.cuh"
#include "kernels/cuda/reductions/folds.cuh"

namespace {
enum { OUT, X };
enum { OUTER, COLUMN, SLOW, FAST }; // the two kept axes, then the two reduced ones

constexpr int IN_FLIGHT = 4; // a thread's loads that wait together; with fewer it does not pay

// Sizes and strides are in loads, each of one element or one packet.
struct reduce_job {
  const void *x;
  void *out, *partials; // `partials` is [piece, result], and NULL when there is one piece
  tg_dtype out_dtype;
  int64_t size[4], stride[4];
  int64_t results, pieces;
  int64_t teams, loads; // in each piece, and for each result
  tg_finishing finishing;
  bool is_packed;
  team threads;
};
} // namespace

static __device__ __noinline__ int64_t offset_across_runs(const reduce_job &job, int64_t load) {
  return load / job.size[FAST] * job.stride[SLOW] + load % job.size[FAST] * job.stride[FAST];
}

// Hands `take` each of a thread's loads, and its number.
template <class T, int WIDTH, class Take>
static TG_DEVICE void read_share(const reduce_job &job, int64_t start, int64_t load, Take take) {
  using values = packet<T, WIDTH>;
  using raw = raw_packet<T, WIDTH>;
  const raw *x = static_cast<const raw *>(job.x) + start;
  int64_t step = job.pieces * job.threads.size;
  for (; load < job.loads; load += IN_FLIGHT * step) {
    int64_t offset[IN_FLIGHT];
    raw loaded[IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) {
      int64_t own = load + i * step < job.loads ? load + i * step : load;
      offset[i] = job.size[SLOW] == 1 ? own * job.stride[FAST] : offset_across_runs(job, own);
    }
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) loaded[i] = x[offset[i]];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) {
      if (load + i * step < job.loads)
        take(cast<real_of<T>>(unpack<values>(loaded[i])), load + i * step);
    }
  }
}

template <class Fold>
static __device__ __noinline__ void store(const reduce_job &job, int64_t piece, int64_t result,
                                          typename Fold::state total) {
  if (job.partials) {
    static_cast<typename Fold::state *>(job.partials)[piece * job.results + result] = total;
  } else {
    Fold::store(tg_advance(job.out, job.out_dtype, result), job.out_dtype, total, job.finishing);
  }
}

// One thread's part in a team's results.
struct assignment {
  int64_t piece, team, start, first_load;
  bool leads;

  TG_DEVICE assignment(const reduce_job &job, int64_t bands, int64_t block)
      : piece(block / bands),
        team((block - piece * bands) * job.threads.per_block() + job.threads.number()) {
    int64_t outer = team / job.size[COLUMN];
    start = outer * job.stride[OUTER] + (team - outer * job.size[COLUMN]) * job.stride[COLUMN];
    first_load = team < job.teams ? piece * job.threads.size + job.threads.member() : job.loads;
    leads = team < job.teams && job.threads.member() == 0;
    if (team >= job.teams) start = 0;
  }
};

TG_SHARED int64_t count_bands(const reduce_job &job) {
  return tg_divide_up(job.teams, job.threads.per_block());
}

template <class T, class Fold> TG_KERNEL fold_pieces(const __grid_constant__ reduce_job job) {
  using state = typename Fold::state;
  for (int64_t block = blockIdx.x, bands = count_bands(job); block < bands * job.pieces;
       block += gridDim.x) {
    assignment own(job, bands, block);
    state total = Fold::identity();
    auto take = [&](auto values, int64_t load) {
      Fold::absorb(total, values, load * static_cast<int>(sizeof values / sizeof(real_of<T>)));
    };
    if (job.is_packed) {
      read_share<T, packet_width<T>>(job, own.start, own.first_load, take);
    } else {
      read_share<T, 1>(job, own.start, own.first_load, take);
    }
    total = job.threads.combine(total, [](state a, state b) { return Fold::join(a, b); });
    if (own.leads) store<Fold>(job, own.piece, own.team, total);
  }
}

using float_sum = fold<double, TG_OP_sum>;
constexpr int COLUMNS = 4; // that a thread sums at once

template <class T> TG_KERNEL sum_columns(const __grid_constant__ reduce_job job) {
  for (int64_t block = blockIdx.x, bands = count_bands(job); block < bands * job.pieces;
       block += gridDim.x) {
    assignment own(job, bands, block);
    double totals[COLUMNS] = {};
    read_share<T, COLUMNS>(job, own.start, own.first_load, [&](auto values, int64_t) {
#pragma unroll
      for (int i = 0; i < COLUMNS; i++) totals[i] += values.value[i];
    });
#pragma unroll
    for (int i = 0; i < COLUMNS; i++) {
      double total = job.threads.sum(totals[i]);
      if (own.leads) store<float_sum>(job, own.piece, own.team * COLUMNS + i, total);
    }
  }
}

template <class Fold> TG_KERNEL join_pieces(const __grid_constant__ reduce_job job) {
  using state = typename Fold::state;
  const team &threads = job.threads;
  const state *partials = static_cast<const state *>(job.x);
  int64_t result = static_cast<int64_t>(blockIdx.x) * threads.per_block() + threads.number();
  int64_t pieces = result < job.results ? job.pieces : 0;
  state total = Fold::identity();
  for (int64_t piece = threads.member(); piece < pieces; piece += threads.size)
    total = Fold::join(total, partials[piece * job.results + result]);
  total = threads.combine(total, [](state a, state b) { return Fold::join(a, b); });
  if (result < job.results && threads.member() == 0) store<Fold>(job, 0, result, total);
}

// Neighbouring threads read neighbouring elements, be those of one result or of several. A team
// outgrows a warp, and so needs barriers, only to fill the GPU.
static team choose_team(tg_queue *queue, const reduce_job &job) {
  int wanted = power_of_two_for(job.loads / IN_FLIGHT, THREADS);
  if (job.stride[COLUMN] != 1 || job.stride[FAST] == 1) {
    int enough = power_of_two_for(resident_blocks(queue) * THREADS / job.teams, THREADS);
    return {static_cast<int>(tg_min(wanted, tg_max(enough, WARP))), 1};
  }
  int size = static_cast<int>(tg_min(wanted, THREADS / power_of_two_for(job.teams, WARP)));
  return {size, THREADS / size};
}

// Counts in packets along `axis`, if every one of them is dense and aligned.
static bool pack(reduce_job *job, tg_dtype dtype, int axis, int width) {
  bool fits = job->stride[axis] == 1 && job->size[axis] % width == 0 &&
              is_aligned(job->x, width * tg_dtype_size(dtype));
  for (int a = OUTER; a <= FAST; a++)
    fits &= a == axis || job->size[a] == 1 || job->stride[a] % width == 0;
  if (!fits) return false;
  job->size[axis] /= width;
  for (int a = OUTER; a <= FAST; a++) job->stride[a] /= a == axis ? 1 : width;
  return true;
}

static reduce_job make_job(const tg_task *task) {
  const tg_operand &out = task->operand[OUT], &x = task->operand[X];
  reduce_job job = {x.data, out.data, nullptr, out.dtype};
  memcpy(job.size, task->size, sizeof job.size);
  memcpy(job.stride, x.stride, sizeof job.stride);
  job.results = tg_task_points(task, SLOW);
  job.finishing = tg_finishing_of(task);
  return job;
}

using reduce_kernel = void (*)(reduce_job);

static bool join(tg_queue *queue, reduce_job job, reduce_kernel joiner) {
  job.x = job.partials;
  job.partials = nullptr;
  job.threads = {power_of_two_for(job.pieces / 2, THREADS), 1};
  return launch(queue, joiner, tg_divide_up(job.results, job.threads.per_block()), job);
}

static bool fold_and_join(tg_queue *queue, tg_op op, reduce_job job, reduce_kernel folder,
                          reduce_kernel joiner, size_t state_bytes) {
  constexpr int LEAST_PIECE = 4 * IN_FLIGHT;
  job.teams = job.size[OUTER] * job.size[COLUMN];
  job.loads = job.size[SLOW] * job.size[FAST];
  job.threads = choose_team(queue, job);
  int64_t bands = count_bands(job);
  job.pieces =
      tg_max(1, tg_min(resident_blocks(queue) / bands, job.loads / job.threads.size / LEAST_PIECE));
  if (job.pieces == 1) return launch(queue, folder, bands, job);
  job.partials = borrow_scratch(queue, op, job.pieces * job.results * state_bytes);
  if (!job.partials || !launch(queue, folder, bands * job.pieces, job)) return false;
  return join(queue, job, joiner);
}

bool join_sums(tg_queue *queue, void *partials, int64_t pieces, int64_t results, double divisor,
               void *out, tg_dtype dtype) {
  reduce_job job = {nullptr, out, partials, dtype};
  job.results = results;
  job.pieces = pieces;
  job.finishing = {divisor, false};
  return join(queue, job, join_pieces<float_sum>);
}

template <class T, class Fold> static bool reduce(tg_queue *queue, const tg_task *task) {
  reduce_job job = make_job(task);
  reduce_kernel folder = fold_pieces<T, Fold>;
  job.is_packed = pack(&job, task->dtype, FAST, packet_width<T>);
  if constexpr (std::is_same_v<Fold, float_sum>) {
    if (!job.is_packed && pack(&job, task->dtype, COLUMN, COLUMNS)) folder = sum_columns<T>;
  }
  return fold_and_join(queue, task->op, job, folder, join_pieces<Fold>,
                       sizeof(typename Fold::state));
}

template <class T> static bool reduce_elements_of(tg_queue *queue, const tg_task *task) {
  using wide = wide_of<T>;
  using exact = exact_of<T>;
  if constexpr (!std::is_integral_v<T>) {
    if (task->op == TG_OP_norm) return reduce<T, squares>(queue, task);
    if (tg_measures_spread(task->op)) return reduce<T, spread>(queue, task);
  }
  switch (task->op) {
  case TG_OP_sum:
  case TG_OP_mean: return reduce<T, fold<wide, TG_OP_sum>>(queue, task);
  case TG_OP_prod: return reduce<T, fold<wide, TG_OP_prod>>(queue, task);
  case TG_OP_max: return reduce<T, fold<exact, TG_OP_max>>(queue, task);
  case TG_OP_min: return reduce<T, fold<exact, TG_OP_min>>(queue, task);
  case TG_OP_argmax: return reduce<T, search<exact, true>>(queue, task);
  case TG_OP_argmin: return reduce<T, search<exact, false>>(queue, task);
  case TG_OP_all: return reduce<T, test<TG_OP_prod>>(queue, task);
  case TG_OP_any:
  case TG_OP_count_nonzero: return reduce<T, test<TG_OP_sum>>(queue, task);
  default: return tg_queue_fail(queue, tg_fault_of(TG_FAULT_UNSUPPORTED, task->op));
  }
}

bool run_reduce(tg_queue *queue, const tg_task *task) {
  return with_type(task->dtype, [&](auto sample) {
    using T = decltype(sample); // bool shares the kernels of uint8
    return reduce_elements_of<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>(queue, task);
  });
}
