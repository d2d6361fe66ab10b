// Stable orders of rows. Each method finds the places of a row's elements in the order of their
// keys, and then the wanted ranks are fetched from there.
#include "kernels/cuda/common/bisect.cuh"
#include "kernels/cuda/common/element.cuh"
#include "kernels/cuda/common/team.cuh"
#include "kernels/cuda/order/radix.cuh"

enum { VALUES, INDICES, X };

template <class T> using key_of = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T> struct ranked_rows {
  const T *x;
  int64_t count, length;
  tg_ranks_settings ranks;
  bool prefers_nan;

  // Keys rise as the order does: NaN is greatest, and the two zeros are alike.
  TG_DEVICE key_of<T> key_at(int64_t point) const {
    using key = key_of<T>;
    constexpr key TOP_BIT = key{1} << (8 * sizeof(key) - 1);
    auto value = static_cast<real_of<T>>(x[point]);
    key bits;
    if constexpr (std::is_integral_v<T>) {
      bits = static_cast<key>(value) + TOP_BIT;
    } else {
      memcpy(&bits, &value, sizeof bits);
      bits = value != value ? ~key{0} : value < 0 ? ~bits : bits | TOP_BIT;
    }
    return ranks.descending ? ~bits : bits;
  }
};

// The first `stride` places of each row's order.
struct order {
  uint32_t *places;
  int64_t stride;
};

template <class T> struct selection_job {
  ranked_rows<T> rows;
  order found;
  team threads;
};

template <class T> struct tiles_job {
  ranked_rows<T> rows;
  uint32_t *places;
  int padded_length;
};

// For short rows: each element counts those that go before it.
template <class T> bool order_by_counting(workspace &room, ranked_rows<T> rows, order *result) {
  order found = *result = {room.take<uint32_t>(rows.count * rows.length), rows.length};
  return room.each(rows.count * rows.length, [=] __device__(int64_t point) {
    int place = static_cast<int>(point % rows.length), rank = 0;
    key_of<T> own = rows.key_at(point);
    for (int other = 0; other < static_cast<int>(rows.length); other++) {
      key_of<T> key = rows.key_at(point - place + other);
      rank += key < own || (key == own && other < place);
    }
    found.places[point - place + rank] = place;
  });
}

template <class Key> struct candidate {
  Key key;
  uint32_t place;

  TG_DEVICE bool precedes(candidate other) const {
    return key < other.key || (key == other.key && place < other.place);
  }
};

// For a few ranks: a team finds each in turn, as the first element after the one before.
template <class T> TG_KERNEL select_ranks(const __grid_constant__ selection_job<T> job) {
  using entry = candidate<key_of<T>>;
  const team &threads = job.threads;
  auto earlier = [](entry a, entry b) { return a.precedes(b) ? a : b; };
  for (int64_t block = blockIdx.x; block * threads.per_block() < job.rows.count;
       block += gridDim.x) {
    int64_t row = block * threads.per_block() + threads.number();
    auto length = static_cast<uint32_t>(row < job.rows.count ? job.rows.length : 0);
    entry last = {};
    for (int rank = 0; rank < job.found.stride; rank++) {
      entry best = {~key_of<T>{0}, UINT32_MAX};
#pragma unroll 4
      for (uint32_t place = threads.member(); place < length; place += threads.size) {
        entry next = {job.rows.key_at(row * job.rows.length + place), place};
        if (rank == 0 || last.precedes(next)) best = earlier(next, best);
      }
      last = threads.combine(best, earlier);
      if (length > 0 && threads.member() == 0)
        job.found.places[row * job.found.stride + rank] = last.place;
    }
  }
}

template <class T> bool order_by_selection(workspace &room, ranked_rows<T> rows, order *result) {
  int64_t wanted = rows.ranks.first + rows.ranks.count;
  *result = {room.take<uint32_t>(rows.count * wanted), wanted};
  selection_job<T> job = {rows, *result, {power_of_two_for(rows.length / 16, THREADS), 1}};
  return room.run(select_ranks<T>, tg_divide_up(rows.count, job.threads.per_block()), job);
}

constexpr int TILE = 2048;

// For rows that fit in a tile: a block sorts each in shared memory, by Batcher's bitonic network.
// Ties go by place, so the order is stable, and the padding comes last.
template <class T> TG_KERNEL sort_tiles(const __grid_constant__ tiles_job<T> job) {
  __shared__ key_of<T> keys[TILE];
  __shared__ uint16_t places[TILE];
  auto length = static_cast<int>(job.rows.length);
  for (int64_t row = blockIdx.x; row < job.rows.count; row += gridDim.x) {
    for (int i = threadIdx.x; i < job.padded_length; i += THREADS) {
      keys[i] = i < length ? job.rows.key_at(row * length + i) : ~key_of<T>{0};
      places[i] = i;
    }
    __syncthreads();
    for (int run = 2; run <= job.padded_length; run *= 2) {
      for (int gap = run / 2; gap > 0; gap /= 2) {
        for (int pair = threadIdx.x; pair < job.padded_length / 2; pair += THREADS) {
          int low = 2 * pair - (pair & (gap - 1)), high = low + gap;
          candidate<key_of<T>> a = {keys[low], places[low]}, b = {keys[high], places[high]};
          bool rises = (low & run) == 0;
          if (a.precedes(b) == rises) continue;
          keys[low] = b.key, places[low] = b.place;
          keys[high] = a.key, places[high] = a.place;
        }
        __syncthreads();
      }
    }
    for (int i = threadIdx.x; i < length; i += THREADS) job.places[row * length + i] = places[i];
  }
}

template <class T> bool order_in_tiles(workspace &room, ranked_rows<T> rows, order *result) {
  *result = {room.take<uint32_t>(rows.count * rows.length), rows.length};
  tiles_job<T> job = {rows, result->places, power_of_two_for(rows.length, TILE)};
  return room.run(sort_tiles<T>, rows.count, job);
}

// A 64-bit key takes two sorts, of which the later is by its high word.
template <class T> bool order_by_radix(workspace &room, ranked_rows<T> rows, order *result) {
  int64_t points = rows.count * rows.length;
  radix_pairs pairs = make_radix_pairs(room, points);
  for (int shift = 0; shift < static_cast<int>(8 * sizeof(key_of<T>)); shift += 32) {
    bool is_well = room.each(points, [=] __device__(int64_t point) {
      int64_t own = point % rows.length, place = shift == 0 ? own : pairs.places[point];
      pairs.keys[point] = static_cast<uint32_t>(rows.key_at(point - own + place) >> shift);
      pairs.places[point] = static_cast<uint32_t>(place);
    });
    if (!is_well || !sort_pairs(room, rows.count, rows.length, &pairs)) return false;
  }
  *result = {pairs.places, rows.length};
  return true;
}

template <class T> static bool find_order(workspace &room, ranked_rows<T> rows, order *result) {
  constexpr int64_t SHORT_ROW = 128, FEW_RANKS = 16, LONGEST_SELECTION = 1 << 15;
  if (rows.length <= SHORT_ROW) return order_by_counting(room, rows, result);
  if (rows.ranks.first + rows.ranks.count <= FEW_RANKS && rows.length <= LONGEST_SELECTION)
    return order_by_selection(room, rows, result);
  return (rows.length <= TILE ? order_in_tiles<T> : order_by_radix<T>)(room, rows, result);
}

// The median of a row with NaNs is the first of them.
template <class T>
static TG_DEVICE int64_t rank_of_median(const T *row, const uint32_t *places, int64_t length) {
  auto is_number = [&](int64_t rank) {
    return !formulas<real_of<T>>::formula_isnan(static_cast<real_of<T>>(row[places[rank]]));
  };
  return is_number(length - 1) ? (length - 1) / 2 : count_leading(length, is_number);
}

template <class T>
bool take_ranks(workspace &room, ranked_rows<T> rows, T *values, int64_t *indices) {
  order found;
  return find_order(room, rows, &found) &&
         room.each(rows.count * rows.ranks.count, [=] __device__(int64_t point) {
           int64_t row = point / rows.ranks.count,
                   rank = rows.ranks.first + point % rows.ranks.count;
           const T *x = rows.x + row * rows.length;
           const uint32_t *places = found.places + row * found.stride;
           int64_t place = places[rows.prefers_nan ? rank_of_median(x, places, rows.length) : rank];
           values[point] = x[place];
           indices[point] = place + 1;
         });
}

// Rows go a batch at a time, which bounds the scratch memory and keeps CUB's counts within an int.
template <class T> static bool sort(tg_queue *queue, const tg_task *task) {
  constexpr int64_t MOST_POINTS = 1 << 27;
  int64_t count = task->size[0], length = task->size[1], batch = tg_max(1, MOST_POINTS / length);
  tg_ranks_settings ranks = task->settings.ranks;
  for (int64_t row = 0; row < count; row += batch) {
    ranked_rows<T> rows = {data_of<T>(task, X) + row * length, tg_min(batch, count - row), length,
                           ranks, task->op == TG_OP_median};
    T *values = data_of<T>(task, VALUES) + row * ranks.count;
    int64_t *indices = data_of<int64_t>(task, INDICES) + row * ranks.count;
    auto steps = [&](workspace &room) { return take_ranks(room, rows, values, indices); };
    if (!with_workspace(queue, task->op, steps)) return false;
  }
  return true;
}

bool run_sort(tg_queue *queue, const tg_task *task) {
  if (task->size[1] > INT32_MAX) return fail(queue, "a row to sort must have under 2^31 elements");
  return with_type(task->dtype, [&](auto sample) { return sort<decltype(sample)>(queue, task); });
}
