// What device code may use, on the host.
#ifndef TG_SPEC_CUDA_DEVICE_H
#define TG_SPEC_CUDA_DEVICE_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "fibres.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static // blocks run one at a time

#define TG_ROUNDED(name, sign) \
  inline float __f##name##_rn(float a, float b) { return a sign b; } \
  inline double __d##name##_rn(double a, double b) { return a sign b; }

TG_ROUNDED(add, +)
TG_ROUNDED(sub, -)
TG_ROUNDED(mul, *)

inline int __ffs(int bits) { return __builtin_ffs(bits); }

inline void sincospif(float half_turns, float *sine, float *cosine) {
  *sine = static_cast<float>(sin(M_PI * half_turns));
  *cosine = static_cast<float>(cos(M_PI * half_turns));
}

// Threads give way only at barriers and shuffles, so every operation is atomic. The race watch
// knows them by `volatile`.
inline void __threadfence() {}
inline void __threadfence_system() {}

template <class T, class Change> T change_atomically(volatile T *place, Change change) {
  T old = *place;
  *place = change(old);
  return old;
}

template <class T> T atomicExch(T *place, T value) {
  return change_atomically(place, [=](T) { return value; });
}

// Times 1ULL an integer is unsigned, so it wraps.
template <class T> T atomicAdd(T *place, T value) {
  return change_atomically(place, [=](T old) { return static_cast<T>(1ULL * old + value); });
}

template <class T> T atomicMax(T *place, T value) {
  return change_atomically(place, [=](T old) { return old > value ? old : value; });
}

template <class T> T atomicCAS(T *place, T expected, T value) {
  return change_atomically(place, [=](T old) { return old == expected ? value : old; });
}

inline unsigned atomicInc(unsigned *place, unsigned limit) {
  return change_atomically(place, [=](unsigned old) { return old >= limit ? 0 : old + 1; });
}

#endif
