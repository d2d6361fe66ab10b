// A team for each dense row, and the exponentials that softmax and cross-entropy take of it.
#ifndef TG_KERNELS_CUDA_REDUCTIONS_ROWS_CUH
#define TG_KERNELS_CUDA_REDUCTIONS_ROWS_CUH

#include <initializer_list>

#include "kernels/cuda/common/stream.cuh"
#include "kernels/cuda/common/team.cuh"

// Neighbouring elements that take one access.
template <int WIDTH> struct row_span {
  int64_t first;

  template <class Visit> static TG_DEVICE void each(Visit visit) {
#pragma unroll
    for (int i = 0; i < WIDTH; i++) visit(i);
  }

  template <class real> static TG_DEVICE packet<real, WIDTH> all(real value) {
    return repeat<WIDTH>(value);
  }

  template <class T> TG_DEVICE packet<real_of<T>, WIDTH> read(const T *values) const {
    auto loaded = *reinterpret_cast<const raw_packet<T, WIDTH> *>(values + first);
    return cast<real_of<T>>(unpack<packet<T, WIDTH>>(loaded));
  }

  template <class T, class Formula> TG_DEVICE void write(T *values, Formula at) const {
    packet<T, WIDTH> results;
    each([&](int i) { results.value[i] = static_cast<T>(at(i)); });
    *reinterpret_cast<raw_packet<T, WIDTH> *>(values + first) =
        unpack<raw_packet<T, WIDTH>>(results);
  }
};

// One thread's share of a row. Past the last row it is empty, but still joins in the team's sums.
struct row_share {
  team threads;
  int64_t row, begin, end;
  bool exists, is_aligned;

  template <class Visit> TG_DEVICE void each(Visit visit) const {
    each_between<1>(begin, end, [&](row_span<1> span) { visit(span.first); });
  }

  // Packets where they are aligned, and single elements before and after them.
  template <class T, class Visit> TG_DEVICE void each_span(Visit visit) const {
    constexpr int WIDTH = packet_width<T>;
    int64_t body = is_aligned ? tg_min((begin + WIDTH - 1) & -WIDTH, end) : end;
    int64_t tail = tg_max(end & -WIDTH, body);
    each_between<1>(begin, body, visit);
    each_between<WIDTH>(body, tail, visit);
    each_between<1>(tail, end, visit);
  }

  // Of a term for each element of `values`.
  template <class T, class Term> TG_DEVICE real_of<T> sum(const T *values, Term term) const {
    real_of<T> total = 0;
    each_span<T>([&](auto span) {
      auto x = span.read(values);
      span.each([&](int i) { total += term(x.value[i]); });
    });
    return threads.sum(total);
  }

  TG_DEVICE bool leads() const { return exists && threads.member() == 0; }

  template <int WIDTH, class Visit>
  TG_DEVICE void each_between(int64_t from, int64_t to, Visit visit) const {
#pragma unroll 2
    for (int64_t i = from + threads.member() * WIDTH; i < to; i += threads.size * WIDTH)
      visit(row_span<WIDTH>{i});
  }
};

struct dense_rows {
  static constexpr int SHARE = 4; // a thread's accesses, until the team is a whole block

  int64_t count, length;
  bool is_aligned; // every array starts on a packet
  team threads;

  dense_rows(int64_t count, int64_t length, int width = 1)
      : count(count), length(length),
        is_aligned(width > 1), threads{power_of_two_for(length / (SHARE * width), THREADS), 1} {}

  template <class T>
  static dense_rows of(int64_t count, int64_t length, std::initializer_list<const void *> arrays) {
    bool fits = true;
    for (const void *array : arrays) fits &= ::is_aligned(array, sizeof(packet<T>));
    return {count, length, fits ? packet_width<T> : 1};
  }

  __host__ TG_DEVICE int64_t blocks() const { return tg_divide_up(count, threads.per_block()); }

  template <class Visit> TG_DEVICE void each(Visit visit) const {
    for (int64_t block = blockIdx.x; block < blocks(); block += gridDim.x) {
      int64_t row = block * threads.per_block() + threads.number();
      visit(row_share{threads, row, row * length, (row + (row < count)) * length, row < count,
                      is_aligned});
    }
  }
};

// A row's softmax is exp(x - peak) / total.
template <class T> struct exponentials {
  using real = real_of<T>;
  real peak = -INFINITY, total;

  TG_DEVICE exponentials(const row_share &share, const T *values) {
    auto greater = [](real a, real b) { return fmax(a, b); }; // a NaN still spoils the total
    share.each_span<T>([&](auto span) {
      auto x = span.read(values);
      span.each([&](int i) { peak = greater(peak, x.value[i]); });
    });
    peak = share.threads.combine(peak, greater);
    total = share.sum(values, [&](real x) { return exp(x - peak); });
  }
};

#endif
