// Attention's gradients. The weights P are made again from the statistics. With G the result's
// gradient, the scores' is dS = P (G V' - G . result), and dQ = dS K, dK = dS' Q and dV = P' G.
// One pass owns rows and another keys, for which every matrix of scores is transposed.
#include "kernels/cuda/attention/attention.cuh"

// There is one for each row, up to a whole block; those past the last make every weight 0.
template <class real> struct alignas(16) row_notes {
  real shift, share, mean;
  viewer view;
};

__host__ TG_DEVICE int64_t notes_per_unit(const attention_job &job) {
  return tg_divide_up(job.all.rows, OWNED) * OWNED;
}

constexpr int NOTE_TAKERS = 8; // to a row

template <class T> TG_KERNEL take_notes(const __grid_constant__ attention_job job) {
  using real = real_of<T>;
  team takers = {NOTE_TAKERS, 1};
  int64_t count = job.all.units * notes_per_unit(job); // whole blocks, so all threads shuffle
  for (int64_t i = grid_thread() / NOTE_TAKERS; i < count; i += grid_threads() / NOTE_TAKERS) {
    int64_t unit = i / notes_per_unit(job), row = i % notes_per_unit(job);
    row_notes<real> notes = {0, 0, 0, viewer_of(job, unit, row)};
    if (row < job.all.rows) {
      const T *gradient = unit_matrix<T, TG_ROLE_GRADIENT>(job, unit).row(row);
      const T *result = unit_matrix<T, TG_ROLE_RESULT>(job, unit).row(row);
      const real *statistics = unit_matrix<real, TG_ROLE_STATISTICS>(job, unit).row(row);
      for (int64_t column = takers.member(); column < job.all.value_width; column += NOTE_TAKERS)
        notes.mean += static_cast<real>(gradient[column]) * static_cast<real>(result[column]);
      notes.shift = statistics[0] == -INFINITY ? 0 : statistics[0];
      notes.share = statistics[1] == 0 ? 0 : 1 / statistics[1];
    }
    notes.mean = takers.sum(notes.mean);
    if (takers.member() == 0) static_cast<row_notes<real> *>(job.notes)[i] = notes;
  }
}

// As draw_for_rows, where the tile's rows are keys. Four lanes share each draw, so each makes those
// of one element.
template <int PARTS, class real>
TG_DEVICE unsigned draw_for_keys(const tg_attention &all, const row_notes<real> *rows,
                                 int64_t key) {
  int element = lane_in_warp() / 4 % 4;
  unsigned own = 0, kept = 0;
#pragma unroll 1
  for (int part = 0; part < PARTS; part++) {
    uint64_t first_draw = rows[column_in_tile(part, element)].view.first_draw;
    own |= draw_four(all, first_draw, key + row_in_tile(element)) << 4 * part;
  }
#pragma unroll
  for (int distance = 0; distance < 4; distance++)
    kept |= (exchange_in_warp(own, 4 * distance) >> element & 0x11111111U) << (element ^ distance);
  return kept;
}

// A warp's scores and their weights' gradients, between the rows from `rows` on and the keys from
// `key` on.
template <class Tiling, bool OWNS_KEYS> struct score_tiles {
  using real = typename Tiling::real;

  const row_notes<real> *rows;
  int64_t key;
  typename Tiling::scores weights, slopes;

  TG_DEVICE const row_notes<real> &notes(int part, int element) const {
    return rows[OWNS_KEYS ? column_in_tile(part, element) : row_in_tile(element)];
  }

  TG_DEVICE unsigned draw(const tg_attention &all) const {
    if constexpr (OWNS_KEYS) {
      return draw_for_keys<Tiling::PASSING / 8>(all, rows, key);
    } else {
      viewer own[2] = {notes(0, 0).view, notes(0, 2).view};
      return draw_for_rows<Tiling::PASSING / 8>(all, own, key);
    }
  }

  // Leaves the weights after dropout, and the scores' gradients.
  TG_DEVICE void finish(const attention_job &job, bool is_masked) {
    using T = typename Tiling::T;
    weights.each([&](real &score, int, int) { score *= static_cast<real>(job.all.scale); });
    if (is_masked) {
      mask_scores<T>(job, weights, [&](int part, int element) {
        int place = OWNS_KEYS ? row_in_tile(element) : column_in_tile(part, element);
        return sighting{notes(part, element).view, key, place};
      });
    }
    unsigned kept = job.all.dropout > 0 ? draw(job.all) : ~0U;
    weights.each([&](real &weight, int part, int element) {
      const row_notes<real> &row = notes(part, element);
      real factor = dropout_factor<real>(job.all, kept, part, element);
      real &slope = slopes.value[part][element];
      weight = weight_of<T>(weight - row.shift) * row.share;
      slope = weight * (slope * factor - row.mean);
      weight *= factor;
    });
  }
};

// On each side, what makes the scores (q or k) and what makes their gradients (G or v).
template <class Tiling> struct backward_tiles {
  typename Tiling::row owned[2][OWNED];
  struct {
    typename Tiling::row passing[2][Tiling::PASSING];
    row_notes<typename Tiling::real> notes[Tiling::PASSING]; // if those are rows
  } stages[2];
};

template <class Notes, int ROWS>
TG_DEVICE void load_notes(Notes (&tile)[ROWS], const Notes *first) {
  using bytes = packet<uint32_t>;
  constexpr unsigned COPIES = ROWS * sizeof(Notes) / sizeof(bytes);
  static_assert(COPIES <= THREADS);
  if (threadIdx.x >= COPIES) return;
  start_copy(reinterpret_cast<bytes *>(tile) + threadIdx.x,
             reinterpret_cast<const bytes *>(first) + threadIdx.x);
}

template <class T, bool IS_OF_KEYS> struct side {
  unit_matrix<T, IS_OF_KEYS ? TG_ROLE_K : TG_ROLE_Q> scoring;
  unit_matrix<T, IS_OF_KEYS ? TG_ROLE_V : TG_ROLE_GRADIENT> pulling;

  TG_DEVICE side(const attention_job &job, int64_t unit) : scoring(job, unit), pulling(job, unit) {}

  template <class Row, int ROWS>
  TG_DEVICE void load(Row (&tiles)[2][ROWS], int64_t top, int64_t left) const {
    scoring.template load<ROWS>(tiles[0], top, left);
    pulling.template load<ROWS>(tiles[1], top, left);
  }
};

template <class Tiling, bool OWNS_KEYS>
TG_DEVICE void pull_back_block(const attention_job &job, int64_t unit, int64_t top, int64_t slice) {
  using T = typename Tiling::T;
  using real = typename Tiling::real;
  constexpr int PASSING = Tiling::PASSING, COLUMNS = Tiling::COLUMNS;
  auto &tiles = *static_cast<backward_tiles<Tiling> *>(dynamic_shared_memory());
  const tg_attention &all = job.all;
  const auto *notes = static_cast<const row_notes<real> *>(job.notes) + unit * notes_per_unit(job);
  side<T, OWNS_KEYS> owned(job, unit);
  side<T, !OWNS_KEYS> passing(job, unit);
  auto load_passing = [&](int stage, int64_t at, int64_t column) {
    passing.load(tiles.stages[stage].passing, at, column);
    if (OWNS_KEYS) load_notes(tiles.stages[stage].notes, notes + at);
  };
  int place = static_cast<int>(threadIdx.x) / WARP * WARP_ROWS, stage = 0;
  int64_t own = top + place, left = slice * COLUMNS;
  int64_t begin = OWNS_KEYS ? tg_first_viewer(&all, top) / PASSING * PASSING : 0;
  int64_t end = OWNS_KEYS ? all.rows : tg_visible_keys(&all, tg_min(top + OWNED, all.rows) - 1);
  typename Tiling::sums sums = {};
  [[maybe_unused]] typename Tiling::sums value_sums = {};
  for (int64_t at = begin; at < end; at += PASSING, stage ^= job.looks_ahead) {
    const auto &held = tiles.stages[stage];
    meeting met = OWNS_KEYS ? meeting_of(job, at, PASSING, own, WARP_ROWS)
                            : meeting_of(job, own, WARP_ROWS, at, PASSING);
    score_tiles<Tiling, OWNS_KEYS> scores = {OWNS_KEYS ? held.notes : notes + own,
                                             OWNS_KEYS ? own : at};
    // A last turn, which adds nothing, brings this block's slice back if another has replaced it.
    for (int64_t turn = 0; turn < job.slices + (slice + 1 < job.slices); turn++) {
      int64_t column = turn < job.slices ? turn * COLUMNS : left;
      if (at == begin || !job.looks_ahead) {
        __syncthreads(); // every warp has finished with the tiles
        if (at == begin || job.slices > 1) owned.load(tiles.owned, top, column);
        load_passing(stage, at, column);
      }
      await_tiles();
      if (job.looks_ahead && at + PASSING < end) load_passing(1 - stage, at + PASSING, 0);
      if (!met.is_needed || turn == job.slices) continue;
      add_dot_products(scores.weights, tiles.owned[0] + place, held.passing[0],
                       owned.scoring.width_in(column, COLUMNS));
      add_dot_products(scores.slopes, tiles.owned[1] + place, held.passing[1],
                       owned.pulling.width_in(column, COLUMNS));
    }
    if (!met.is_needed) continue;
    scores.finish(job, met.is_masked);
    add_weighted_rows(sums, scores.slopes, held.passing[0], owned.scoring.width_in(left, COLUMNS));
    if constexpr (OWNS_KEYS) {
      add_weighted_rows(value_sums, scores.weights, held.passing[1],
                        owned.pulling.width_in(left, COLUMNS));
    }
  }
  constexpr int ROLE = OWNS_KEYS ? TG_ROLE_K_GRADIENT : TG_ROLE_Q_GRADIENT;
  auto scale = static_cast<real>(all.scale);
  unit_matrix<T, ROLE>(job, unit).store(sums, own, left, {scale, scale});
  if constexpr (OWNS_KEYS)
    unit_matrix<T, TG_ROLE_V_GRADIENT>(job, unit).store(value_sums, own, left, {1, 1});
}

template <class Tiling, bool OWNS_KEYS>
TG_KERNEL pull_back(const __grid_constant__ attention_job job) {
  for (int64_t item = blockIdx.x; item < job.items(); item += gridDim.x) {
    int64_t block = item / job.slices % job.blocks;
    if (!OWNS_KEYS) block = job.blocks - 1 - block; // short blocks should come last
    pull_back_block<Tiling, OWNS_KEYS>(job, item / job.slices / job.blocks, block * OWNED,
                                       item % job.slices);
  }
}

template <class Tiling> static bool run_passes(tg_queue *queue, const tg_task *task, int room) {
  using tiles = backward_tiles<Tiling>;
  attention_job job(task);
  int64_t rows = job.all.units * notes_per_unit(job);
  auto bytes = static_cast<size_t>(rows) * sizeof(row_notes<typename Tiling::real>);
  job.notes = borrow_scratch(queue, task->op, bytes);
  if (!job.notes) return false;
  if (!launch(queue, take_notes<typename Tiling::T>, blocks_for(rows * NOTE_TAKERS), job))
    return false;
  int64_t width = tg_max(job.all.width, job.all.value_width);
  job.slices = tg_divide_up(width, Tiling::COLUMNS);
  job.looks_ahead = job.slices == 1;
  job.blocks = tg_divide_up(job.all.rows, OWNED);
  if (!launch_with_tiles<tiles>(queue, pull_back<Tiling, false>, job, room)) return false;
  job.blocks = tg_divide_up(job.all.keys, OWNED);
  return launch_with_tiles<tiles>(queue, pull_back<Tiling, true>, job, room);
}

bool run_attention_backward(tg_queue *queue, const tg_task *task) {
  return with_tiling(queue, task, [&](auto chosen, int room) {
    return run_passes<decltype(chosen)>(queue, task, room);
  });
}
