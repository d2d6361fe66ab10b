// What each reduction keeps as it goes. A thread takes in its packets in rising order with
// `absorb`, and `join`, which commutes, merges the states of two threads.
#ifndef TG_KERNELS_CUDA_REDUCTIONS_FOLDS_CUH
#define TG_KERNELS_CUDA_REDUCTIONS_FOLDS_CUH

#include "kernels/cuda/common/element.cuh"
#include "kernels/formulas/reduce.h"

// The narrowest whole word that holds every value of T.
template <class T>
using exact_of = std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, int32_t, real_of<T>>;

template <class Fold> struct one_by_one {
  template <class State, class real, int WIDTH>
  static TG_DEVICE void absorb(State &total, packet<real, WIDTH> x, int64_t) {
#pragma unroll
    for (real value : x.value) total = Fold::join(total, Fold::lift(value));
  }
};

// mean is sum.
template <class State, tg_op OP> struct fold : one_by_one<fold<State, OP>> {
  using state = State;

  static TG_DEVICE state identity() {
    if constexpr (OP == TG_OP_sum || OP == TG_OP_prod)
      return OP == TG_OP_prod;
    else if constexpr (std::is_same_v<state, int32_t>)
      return OP == TG_OP_max ? INT32_MIN : INT32_MAX;
    else if constexpr (std::is_integral_v<state>)
      return OP == TG_OP_max ? INT64_MIN : INT64_MAX;
    else
      return OP == TG_OP_max ? -INFINITY : INFINITY;
  }

  static TG_DEVICE state lift(state value) { return value; }

  static TG_DEVICE state join(state a, state b) {
    if constexpr (OP == TG_OP_sum)
      return formulas<state>::formula_add(a, b);
    else if constexpr (OP == TG_OP_prod)
      return formulas<state>::formula_mul(a, b);
    else
      return OP == TG_OP_max ? formulas<state>::formula_maximum(a, b)
                             : formulas<state>::formula_minimum(a, b);
  }

  static TG_DEVICE void store(void *place, tg_dtype dtype, state total, tg_finishing finishing) {
    if constexpr (std::is_integral_v<state>)
      tg_store_integer(place, dtype, total);
    else
      tg_store_real(place, dtype, tg_finish(finishing, total));
  }
};

// count_nonzero and any count the nonzero elements, and all multiplies their truths.
template <tg_op OP> struct test : fold<int64_t, OP>, one_by_one<test<OP>> {
  using one_by_one<test>::absorb;
  template <class real> static TG_DEVICE int64_t lift(real value) { return value != 0; }
};

struct squares : fold<double, TG_OP_sum>, one_by_one<squares> {
  using one_by_one<squares>::absorb;
  static TG_DEVICE double lift(double value) { return value * value; }
};

// The squared distances from the mean, joined as Chan, Golub and LeVeque do. A join divides, so
// there is one for each packet.
struct spread {
  struct state {
    double count, mean, squares;
  };

  static TG_DEVICE state identity() { return {0, 0, 0}; }

  static TG_DEVICE state join(state a, state b) {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    double count = a.count + b.count, gap = b.mean - a.mean, share = b.count / count;
    return {count, a.mean + gap * share, a.squares + b.squares + gap * gap * a.count * share};
  }

  template <class real, int WIDTH>
  static TG_DEVICE void absorb(state &total, packet<real, WIDTH> x, int64_t) {
    state own = {WIDTH, 0, 0};
#pragma unroll
    for (double value : x.value) own.mean += value / WIDTH;
#pragma unroll
    for (double value : x.value) own.squares += (value - own.mean) * (value - own.mean);
    total = join(total, own);
  }

  static TG_DEVICE void store(void *place, tg_dtype dtype, state total, tg_finishing finishing) {
    tg_store_real(place, dtype, tg_finish(finishing, total.squares));
  }
};

template <class exact, bool GREATEST> struct search {
  static constexpr int64_t NOWHERE = INT64_MAX; // no element has outranked the identity

  struct state {
    exact value;
    int64_t position;
  };

  static TG_DEVICE bool outranks(exact value, exact best) {
    return formulas<exact>::formula_outranks(value, best, GREATEST);
  }

  static TG_DEVICE state identity() {
    constexpr tg_op EXTREME = GREATEST ? TG_OP_max : TG_OP_min;
    return {fold<exact, EXTREME>::identity(), NOWHERE};
  }

  template <class real, int WIDTH>
  static TG_DEVICE void absorb(state &best, packet<real, WIDTH> x, int64_t first) {
    int found = -1;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      if (outranks(x.value[i], best.value)) best.value = x.value[i], found = i;
    }
    if (found >= 0) best.position = first + found;
  }

  static TG_DEVICE state join(state a, state b) {
    state earlier = a.position < b.position ? a : b, later = a.position < b.position ? b : a;
    return outranks(later.value, earlier.value) ? later : earlier;
  }

  static TG_DEVICE void store(void *place, tg_dtype, state best, tg_finishing) {
    *static_cast<int64_t *>(place) = best.position == NOWHERE ? 1 : best.position + 1;
  }
};

#endif
