// Attention. Each row keeps its largest score so far, and rescales its sums when that rises.
// Where the rows make too few blocks, as in decoding, the keys are cut into pieces, whose sums a
// second kernel joins.
#include "kernels/cuda/attention/attention.cuh"

template <class Tiling> struct forward_tiles {
  typename Tiling::row q[OWNED];
  struct {
    typename Tiling::row k[Tiling::PASSING], v[Tiling::PASSING];
  } stages[2];
};

constexpr int PEAK = 0, TOTAL = 1, FIRST_SUM = 2; // what a piece notes of a row

__host__ TG_DEVICE int64_t notes_per_piece(const attention_job &job) {
  return FIRST_SUM + job.all.value_width;
}

template <class real>
TG_DEVICE real *notes_of(const attention_job &job, int64_t unit, int64_t row, int64_t piece) {
  return static_cast<real *>(job.notes) +
         ((unit * job.all.rows + row) * job.pieces + piece) * notes_per_piece(job);
}

// A lane's share of its warp's rows.
template <class Tiling> struct running_sums {
  using T = typename Tiling::T;
  using real = typename Tiling::real;

  typename Tiling::sums result = {};
  real peak[2] = {-INFINITY, -INFINITY};
  real total[2] = {0, 0}; // of this lane's columns alone

  // Turns scores into weights.
  TG_DEVICE void weigh(typename Tiling::scores &scores) {
    real highest[2] = {peak[0], peak[1]}, shift[2], decay[2];
    scores.each([&](real &score, int, int element) {
      highest[element / 2] = fmax(highest[element / 2], score);
    });
#pragma unroll
    for (int i = 0; i < 2; i++) {
      highest[i] = join_in_row(highest[i], [](real a, real b) { return fmax(a, b); });
      shift[i] = highest[i] == -INFINITY ? 0 : highest[i];
      decay[i] = weight_of<T>(peak[i] - shift[i]);
      peak[i] = highest[i];
      total[i] *= decay[i];
    }
    scores.each([&](real &score, int, int element) {
      score = weight_of<T>(score - shift[element / 2]);
      total[element / 2] += score;
    });
    result.each([&](real &sum, int, int element) { sum *= decay[element / 2]; });
  }

  TG_DEVICE void store(const attention_job &job, int64_t unit, int64_t top, int64_t left) {
    unit_matrix<real, TG_ROLE_STATISTICS> statistics(job, unit);
    real share[2];
#pragma unroll
    for (int i = 0; i < 2; i++) {
      real whole = join_in_row(total[i], [](real a, real b) { return a + b; });
      share[i] = whole == 0 ? 0 : 1 / whole;
      int64_t row = top + row_in_tile(2 * i);
      if (left > 0 || lane_in_warp() % 4 > 0 || row >= job.all.rows) continue;
      statistics.row(row)[0] = peak[i];
      statistics.row(row)[1] = whole;
    }
    unit_matrix<T, TG_ROLE_RESULT>(job, unit).store(result, top, left, share);
  }

  TG_DEVICE void note(const attention_job &job, int64_t unit, int64_t top, int64_t left,
                      int64_t piece) {
#pragma unroll
    for (int i = 0; i < 2; i++) {
      real whole = join_in_row(total[i], [](real a, real b) { return a + b; });
      int64_t row = top + row_in_tile(2 * i);
      if (row >= job.all.rows) continue;
      real *notes = notes_of<real>(job, unit, row, piece);
      result.each([&](real &sum, int part, int element) {
        int64_t column = left + column_in_tile(part, element);
        if (element / 2 == i && column < job.all.value_width) notes[FIRST_SUM + column] = sum;
      });
      if (left > 0 || lane_in_warp() % 4 > 0) continue;
      notes[PEAK] = peak[i];
      notes[TOTAL] = whole;
    }
  }
};

template <class Tiling>
TG_DEVICE void attend_block(const attention_job &job, int64_t unit, int64_t top, int64_t left,
                            int64_t piece) {
  using T = typename Tiling::T;
  using real = typename Tiling::real;
  constexpr int PASSING = Tiling::PASSING, COLUMNS = Tiling::COLUMNS;
  auto &tiles = *static_cast<forward_tiles<Tiling> *>(dynamic_shared_memory());
  const tg_attention &all = job.all;
  unit_matrix<T, TG_ROLE_Q> q(job, unit);
  unit_matrix<T, TG_ROLE_K> k(job, unit);
  unit_matrix<T, TG_ROLE_V> v(job, unit);
  auto load_keys = [&](int stage, int64_t key, int64_t column) {
    k.template load<PASSING>(tiles.stages[stage].k, key, column);
    if (column == 0) v.template load<PASSING>(tiles.stages[stage].v, key, left);
  };
  int place = static_cast<int>(threadIdx.x) / WARP * WARP_ROWS, stage = 0;
  viewer rows[2] = {viewer_of(job, unit, top + place + row_in_tile(0)),
                    viewer_of(job, unit, top + place + row_in_tile(2))};
  running_sums<Tiling> sums;
  int64_t span = tg_divide_up(tg_divide_up(all.keys, PASSING), job.pieces) * PASSING;
  int64_t begin = piece * span;
  int64_t end = tg_min(begin + span, tg_visible_keys(&all, tg_min(top + OWNED, all.rows) - 1));
  for (int64_t key = begin; key < end; key += PASSING, stage ^= job.looks_ahead) {
    meeting met = meeting_of(job, top + place, WARP_ROWS, key, PASSING);
    typename Tiling::scores scores = {};
    for (int64_t column = 0; column < tg_max(all.width, 1); column += COLUMNS) {
      if (key == begin || !job.looks_ahead) {
        __syncthreads(); // every warp has finished with the tiles
        if (key == begin || all.width > COLUMNS) q.template load<OWNED>(tiles.q, top, column);
        load_keys(stage, key, column);
      }
      await_tiles();
      if (job.looks_ahead && key + PASSING < end) load_keys(1 - stage, key + PASSING, 0);
      if (met.is_needed) {
        add_dot_products(scores, tiles.q + place, tiles.stages[stage].k,
                         q.width_in(column, COLUMNS));
      }
    }
    if (!met.is_needed) continue;
    scores.each([&](real &score, int, int) { score *= static_cast<real>(all.scale); });
    if (met.is_masked) {
      mask_scores<T>(job, scores, [&](int part, int element) {
        return sighting{rows[element / 2], key, column_in_tile(part, element)};
      });
    }
    sums.weigh(scores);
    if (all.dropout > 0) {
      unsigned kept = draw_for_rows<PASSING / 8>(all, rows, key);
      scores.each([&](real &weight, int part, int element) {
        weight *= dropout_factor<real>(all, kept, part, element);
      });
    }
    add_weighted_rows(sums.result, scores, tiles.stages[stage].v, v.width_in(left, COLUMNS));
  }
  if (job.pieces == 1) {
    sums.store(job, unit, top + place, left);
  } else {
    sums.note(job, unit, top + place, left, piece);
  }
}

// The other tilings would spill registers in their loops to fit twice.
template <class Tiling>
constexpr int RESIDENT_BLOCKS = std::is_same_v<Tiling, tiling<float, NARROW>> ? 2 : 1;

template <class Tiling>
TG_LEAN_KERNEL(RESIDENT_BLOCKS<Tiling>)
attend(const __grid_constant__ attention_job job) {
  for (int64_t item = blockIdx.x; item < job.items(); item += gridDim.x) {
    int64_t slice = item / job.pieces, block = slice / job.slices;
    // Later rows may see more keys, and short blocks should come last.
    attend_block<Tiling>(job, block / job.blocks, (job.blocks - 1 - block % job.blocks) * OWNED,
                         slice % job.slices * Tiling::COLUMNS, item % job.pieces);
  }
}

// A thread for each element of the result, and for a row's statistics even if it has none.
template <class T> TG_KERNEL join_pieces(const __grid_constant__ attention_job job) {
  using real = real_of<T>;
  int64_t width = tg_max(job.all.value_width, 1), step = notes_per_piece(job);
  for (int64_t i = grid_thread(); i < job.all.units * job.all.rows * width; i += grid_threads()) {
    int64_t column = i % width, row = i / width % job.all.rows, unit = i / width / job.all.rows;
    bool has_element = column < job.all.value_width;
    const real *notes = notes_of<real>(job, unit, row, 0);
    real peak = -INFINITY, total = 0, sum = 0;
    for (int64_t piece = 0; piece < job.pieces; piece++)
      peak = fmax(peak, notes[piece * step + PEAK]);
    for (int64_t piece = 0; piece < job.pieces; piece++, notes += step) {
      real weight = weight_of<T>(notes[PEAK] - (peak == -INFINITY ? 0 : peak));
      total += weight * notes[TOTAL];
      sum += weight * notes[has_element ? FIRST_SUM + column : TOTAL];
    }
    if (has_element) {
      unit_matrix<T, TG_ROLE_RESULT>(job, unit).row(row)[column] =
          static_cast<T>(sum * (total == 0 ? 0 : 1 / total));
    }
    if (column > 0) continue;
    real *statistics = unit_matrix<real, TG_ROLE_STATISTICS>(job, unit).row(row);
    statistics[0] = peak;
    statistics[1] = total;
  }
}

template <class Tiling> static bool run_forward(tg_queue *queue, const tg_task *task, int room) {
  constexpr int LEAST_TILES = 4; // in a piece, to be worth a second kernel
  attention_job job(task);
  int64_t rows = job.all.units * job.all.rows, width = tg_max(job.all.value_width, 1);
  if (rows == 0) return true;
  job.blocks = tg_divide_up(job.all.rows, OWNED);
  job.slices = tg_divide_up(width, Tiling::COLUMNS);
  job.pieces = tg_max(1, tg_min(2 * gpu_of(queue).processors / job.items(),
                                job.all.keys / (LEAST_TILES * Tiling::PASSING)));
  job.looks_ahead = job.all.width <= Tiling::COLUMNS;
  if (job.pieces > 1) {
    auto count = static_cast<size_t>(rows * job.pieces * notes_per_piece(job));
    job.notes = borrow_scratch(queue, task->op, count * sizeof(typename Tiling::real));
    if (!job.notes) return false;
  }
  return launch_with_tiles<forward_tiles<Tiling>>(queue, attend<Tiling>, job, room) &&
         (job.pieces == 1 ||
          launch(queue, join_pieces<typename Tiling::T>, blocks_for(rows * width), job));
}

bool run_attention(tg_queue *queue, const tg_task *task) {
  if (task->op == TG_OP_attention_backward) return run_attention_backward(queue, task);
  return with_tiling(queue, task, [&](auto chosen, int room) {
    return run_forward<decltype(chosen)>(queue, task, room);
  });
}
