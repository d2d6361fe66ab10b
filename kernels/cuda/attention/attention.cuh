// What attention's kernels share. A block owns 16 rows or keys for each warp, and passes over the
// other side a tile at a time. It alone writes their results, so no sum needs an atomic.
//
// A head wider than a tile is cut into slices. A block then gives one slice of the result, and
// reads all of them for the scores. Otherwise it looks ahead: the next tile is on its way into a
// second stage of shared memory while the block works on this one.
#ifndef TG_KERNELS_CUDA_ATTENTION_ATTENTION_CUH
#define TG_KERNELS_CUDA_ATTENTION_ATTENTION_CUH

#include "kernels/attention.h"
#include "kernels/cuda/attention/warp_tiles.cuh"

constexpr int OWNED = THREADS / WARP * WARP_ROWS;

template <class Element, int ROW_BYTES> struct tiling {
  using T = Element;
  using real = real_of<T>;
  static constexpr int COLUMNS = ROW_BYTES / sizeof(T);
  static constexpr int PASSING = is_half<T> && COLUMNS <= 64 ? 64 : 32; // as registers allow
  using row = shared_row<T, COLUMNS>;
  using scores = warp_tile<real, PASSING>;
  using sums = warp_tile<real, COLUMNS>;
};

constexpr int NARROW = 128, WIDE = 256; // bytes in a tile's row

struct attention_job {
  tg_attention all;
  tg_heads heads[TG_ROLE_COUNT]; // of the first unit
  tg_dtype mask_dtype;
  int axes;
  int64_t size[TG_MAX_RANK], stride[TG_ROLE_COUNT][TG_MAX_RANK]; // along the units' axes
  int64_t blocks, slices, pieces;                                // in a unit
  bool looks_ahead;
  void *notes; // on each row: backward's, or the sums of forward's pieces

  explicit attention_job(const tg_task *task)
      : all(tg_attention_of(task)), heads{}, mask_dtype(tg_operand_in(task, TG_ROLE_MASK)->dtype),
        axes(task->axes - 3), size{}, stride{}, blocks(0), slices(0), pieces(1), looks_ahead(false),
        notes(nullptr) {
    for (int axis = 0; axis < axes; axis++) size[axis] = task->size[axis];
    for (int i = 0, role = tg_first_role(task); i < task->operands; i++, role++) {
      heads[role] = tg_heads_of(task, static_cast<tg_attention_role>(role), 0);
      for (int axis = 0; axis < axes; axis++) stride[role][axis] = task->operand[i].stride[axis];
    }
  }

  __host__ TG_DEVICE int64_t items() const { return all.units * blocks * slices * pieces; }

  TG_DEVICE int64_t unit_offset(int role, int64_t unit) const {
    int64_t offset = 0;
#pragma unroll 1
    for (int axis = axes - 1; axis > 0; unit /= size[axis--])
      offset += unit % size[axis] * stride[role][axis];
    return offset + unit * stride[role][0];
  }
};

// One operand within a unit.
template <class T, int ROLE> struct unit_matrix {
  const attention_job &job;
  T *data;

  TG_DEVICE unit_matrix(const attention_job &whole, int64_t unit)
      : job(whole), data(static_cast<T *>(whole.heads[ROLE].data) + whole.unit_offset(ROLE, unit)) {
  }

  TG_DEVICE int64_t rows() const { return tg_has_key_heads(ROLE) ? job.all.keys : job.all.rows; }

  TG_DEVICE int64_t width() const {
    return tg_has_value_width(ROLE) ? job.all.value_width : job.all.width;
  }

  // How much of the slice that starts at `column` it fills.
  TG_DEVICE int width_in(int64_t column, int most) const {
    return static_cast<int>(tg_max(tg_min(width() - column, most), 0));
  }

  TG_DEVICE T *row(int64_t i) const {
    const tg_heads *heads = &job.heads[ROLE];
    return data + (tg_has_key_heads(ROLE) ? i * heads->row : tg_row_offset(&job.all, heads, i));
  }

  // The whole block starts to fill a tile, with zeros past the matrix's edges.
  template <int ROWS, int COLUMNS>
  TG_DEVICE void load(shared_row<T, COLUMNS> *tile, int64_t top, int64_t left) const {
    constexpr int WIDTH = packet_width<T>, ACROSS = COLUMNS / WIDTH, DOWN = THREADS / ACROSS;
    static_assert(ROWS % DOWN == 0);
    int first = static_cast<int>(threadIdx.x) / ACROSS;
    int column = static_cast<int>(threadIdx.x) % ACROSS * WIDTH;
    int count = width_in(left + column, WIDTH);
#pragma unroll 2
    for (int done = 0; done < ROWS; done += DOWN) {
      int i = first + done, held = top + i < rows() ? count : 0;
      const T *source = held > 0 ? row(top + i) + left + column : nullptr;
      T *out = tile[i].value + column;
      if (held == WIDTH && reinterpret_cast<uintptr_t>(source) % 16 == 0) {
        start_copy(out, source);
      } else if (held == 0) {
        *reinterpret_cast<packet<uint32_t> *>(out) = {};
      } else {
#pragma unroll 1
        for (int j = 0; j < WIDTH; j++) out[j] = j < held ? source[j] : static_cast<T>(0.0F);
      }
    }
  }

  // A warp writes its tile, times a scale for each of a lane's two rows.
  template <int COLUMNS>
  TG_DEVICE void store(const warp_tile<real_of<T>, COLUMNS> &tile, int64_t top, int64_t left,
                       const real_of<T> (&scale)[2]) const {
    int count = width_in(left, COLUMNS);
#pragma unroll
    for (int half = 0; half < 2; half++) {
      int64_t i = top + row_in_tile(2 * half);
      if (i >= rows() || count == 0) continue;
      T *out = row(i) + left;
      bool takes_pairs = count % 2 == 0 && reinterpret_cast<uintptr_t>(out) % (2 * sizeof(T)) == 0;
#pragma unroll
      for (int part = 0; part < COLUMNS / 8; part++) {
        int column = column_in_tile(part, 0);
        packet<T, 2> pair = {{static_cast<T>(tile.value[part][2 * half] * scale[half]),
                              static_cast<T>(tile.value[part][2 * half + 1] * scale[half])}};
        if (takes_pairs) {
          if (column < count) *reinterpret_cast<packet<T, 2> *>(out + column) = pair;
        } else {
          if (column < count) out[column] = pair.value[0];
          if (column + 1 < count) out[column + 1] = pair.value[1];
        }
      }
    }
  }
};

// Afterwards the tiles that were started are whole, and every warp has finished with earlier ones.
TG_DEVICE void await_tiles() {
  await_copies();
  __syncthreads();
}

// What masking and dropout need to know of a row. One past the last sees nothing.
struct viewer {
  int64_t visible, mask_offset;
  uint64_t first_draw;
};

TG_DEVICE viewer viewer_of(const attention_job &job, int64_t unit, int64_t row) {
  if (row >= job.all.rows) return {0, 0, 0};
  const tg_heads *mask = &job.heads[TG_ROLE_MASK];
  int64_t mask_offset =
      mask->data ? job.unit_offset(TG_ROLE_MASK, unit) + tg_row_offset(&job.all, mask, row) : 0;
  return {tg_visible_keys(&job.all, row), mask_offset, tg_first_draw(&job.all, unit, row)};
}

// How a warp's rows stand to its keys.
struct meeting {
  bool is_needed, is_masked;
};

TG_DEVICE meeting meeting_of(const attention_job &job, int64_t row, int rows, int64_t key,
                             int keys) {
  const tg_attention *all = &job.all;
  if (row >= all->rows) return {false, false};
  return {key < tg_visible_keys(all, tg_min(row + rows, all->rows) - 1),
          job.heads[TG_ROLE_MASK].data || key + keys > tg_visible_keys(all, row)};
}

// Where a score lies: in a row, and `place` keys into a tile that starts at `key`.
struct sighting {
  const viewer &row;
  int64_t key;
  int place;

  // In 32 bits, with a bound that a row's scores share.
  TG_DEVICE bool is_seen() const {
    return place < static_cast<int>(tg_max(tg_min(row.visible - key, OWNED), 0));
  }
};

// A hidden score reads the mask's first entry, since loads behind branches would wait in turn.
template <class Entry, class real, int COLUMNS, class Locate>
TG_DEVICE void apply_mask(const tg_heads &mask, warp_tile<real, COLUMNS> &scores, Locate locate) {
  scores.each([&](real &score, int part, int element) {
    sighting at = locate(part, element);
    int64_t offset = at.row.mask_offset + (at.key + at.place) * mask.column;
    Entry entry = static_cast<const Entry *>(mask.data)[at.is_seen() ? offset : 0];
    if constexpr (std::is_integral_v<Entry>) {
      score = entry ? score : -INFINITY;
    } else {
      score += static_cast<real>(entry);
    }
  });
}

template <class T, int COLUMNS, class Locate>
TG_DEVICE void mask_scores(const attention_job &job, warp_tile<real_of<T>, COLUMNS> &scores,
                           Locate locate) {
  const tg_heads &mask = job.heads[TG_ROLE_MASK];
  if (mask.data && job.mask_dtype == TG_BOOL) {
    apply_mask<uint8_t>(mask, scores, locate);
  } else if (mask.data && is_half<T> && job.mask_dtype != TG_FLOAT32) {
    apply_mask<T>(mask, scores, locate);
  } else if (mask.data) {
    apply_mask<real_of<T>>(mask, scores, locate);
  }
  scores.each([&](real_of<T> &score, int part, int element) {
    score = locate(part, element).is_seen() ? score : -INFINITY;
  });
}

template <class T> TG_DEVICE real_of<T> weight_of(real_of<T> exponent) {
  if constexpr (is_half<T>) {
    return quick_exp2(exponent * 1.44269504F);
  } else {
    return exp(exponent);
  }
}

// A bit for each of the four keys from `key` on, which is set if dropout keeps it.
TG_DEVICE unsigned draw_four(const tg_attention &all, uint64_t first_draw, int64_t key) {
  tg_random_block block = tg_philox(all.generator, first_draw + static_cast<uint64_t>(key) / 4);
  unsigned kept = 0;
#pragma unroll
  for (int i = 0; i < 4; i++) kept |= tg_is_kept(&all, block.word[i]) ? 1U << i : 0;
  return kept;
}

// Bit 4 part + element says whether dropout keeps that element of a lane's scores, where the tile's
// columns are keys. Two lanes share each draw, so each makes those of one of their two rows.
template <int PARTS>
TG_DEVICE unsigned draw_for_rows(const tg_attention &all, const viewer (&rows)[2], int64_t key) {
  int half = lane_in_warp() % 2;
  uint64_t first_draw = half ? rows[1].first_draw : rows[0].first_draw;
  unsigned own = 0;
#pragma unroll 1
  for (int part = 0; part < PARTS; part++)
    own |= draw_four(all, first_draw, key + column_in_tile(part, 0)) << 4 * part;
  unsigned other = exchange_in_warp(own, 1);
  auto place = [&](unsigned bits, int at) { return (bits >> 2 * half & 0x33333333U) << 2 * at; };
  return place(own, half) | place(other, 1 - half);
}

template <class real>
TG_DEVICE real dropout_factor(const tg_attention &all, unsigned kept, int part, int element) {
  return kept >> (4 * part + element) & 1 ? static_cast<real>(all.kept_scale) : 0;
}

// `Tiles` ends with its two `stages`. A GPU with `room` for only one does not look ahead.
template <class Tiles>
bool launch_with_tiles(tg_queue *queue, void (*kernel)(attention_job), attention_job job,
                       int room) {
  constexpr int GIVEN_UNASKED = 48 << 10, WHOLE = sizeof(Tiles);
  if (job.items() == 0) return true;
  job.looks_ahead = job.looks_ahead && WHOLE <= room;
  int bytes = WHOLE <= room ? WHOLE : WHOLE - static_cast<int>(sizeof(Tiles::stages[1]));
  if (bytes > GIVEN_UNASKED &&
      !succeeded(queue,
                 cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes)))
    return false;
  return launch(queue, kernel, job.items(), job, bytes);
}

// Calls `visit` with the tiling for a task, and the shared memory that a block may have. Wide tiles
// take up to 87 KiB with one stage, which older GPUs lack.
template <class Visit> bool with_tiling(tg_queue *queue, const tg_task *task, Visit visit) {
  constexpr int ROOM_FOR_WIDE = 87 << 10;
  int room = 0;
  if (!succeeded(queue, cudaDeviceGetAttribute(&room, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                               gpu_of(queue).ordinal)))
    return false;
  int64_t width = tg_max(task->settings.attention.width, task->settings.attention.value_width);
  bool is_wide = width * tg_dtype_size(task->dtype) > NARROW && room >= ROOM_FOR_WIDE;
  return with_float_type(task->dtype, [&](auto element) {
    using T = decltype(element);
    return is_wide ? visit(tiling<T, WIDE>{}, room) : visit(tiling<T, NARROW>{}, room);
  });
}

#endif
