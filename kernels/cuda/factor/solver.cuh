// cuSOLVER's and cuBLAS's factorizations, over column-major stacks that are not empty. Several
// small matrices go in one batched call, and others in a call each. `info` has an int for each.
#ifndef TG_KERNELS_CUDA_FACTOR_SOLVER_CUH
#define TG_KERNELS_CUDA_FACTOR_SOLVER_CUH

#include "kernels/cuda/factor/stack.cuh"

// a = u diag(values) v'. The stacks of vectors may have more columns than were asked for.
template <class T> struct singular_factors { stack<T> u, values, v; };

template <class T> struct solver {
  // Row k was swapped with the row pivots[k], from 1.
  static bool lu(workspace &room, stack<T> a, int *pivots, int *info);

  // Overwrites x with the solution of `triangle` y = x.
  static bool substitute(workspace &room, stack<T> triangle, bool upper, bool unit_diagonal,
                         stack<T> x);

  // In the lower triangle.
  static bool cholesky(workspace &room, stack<T> a, int *info);

  // Leaves R, with Householder reflectors below it and their scales in the column `scales`.
  static bool reflect(workspace &room, stack<T> a, stack<T> scales, int *info);

  // Overwrites reflectors with the first columns of their product. `q` is not wide.
  static bool form_q(workspace &room, stack<T> q, stack<T> scales, int *info);

  // Rising eigenvalues from the lower triangle, and if wanted the vectors in a's place.
  static bool diagonalize(workspace &room, stack<T> a, bool uses_jacobi, bool wants_vectors,
                          stack<T> values, int *info);

  // Falling singular values. `a` is not wide, and is destroyed.
  static bool decompose(workspace &room, stack<T> a, bool uses_jacobi, tg_vectors vectors,
                        singular_factors<T> *factors, int *info);
};

// Whether the stack is of several matrices, with no side longer than `side`.
template <class T> bool is_batch_within(stack<T> a, int side) {
  return a.items > 1 && a.items <= INT32_MAX && a.rows <= side && a.columns <= side;
}

constexpr int SMALL_REFLECTION = 64, TALLEST_REFLECTION = 256;

// Whether the matrices' reflections are not worth a call each.
template <class T> bool reflects_together(stack<T> a) {
  constexpr int MANY = 16;
  return is_batch_within(a, a.items < MANY ? SMALL_REFLECTION : TALLEST_REFLECTION) &&
         a.columns <= SMALL_REFLECTION;
}

constexpr int SMALL_JACOBI = 32; // the longest that the batched Jacobi methods take

#endif
