// QR, eigenvalues of symmetric matrices, singular values, and least squares by way of those.
#include <cfloat>
#include <utility>

#include "kernels/cuda/factor/factor.cuh"

enum { A, B };

// Takes each matrix's power of two out of it. Iterations may never end on NaN or an infinity, so
// with a `complaint` such a matrix is reported, and becomes the identity.
template <class T>
bool normalize(const problem<T> &p, stack<T> a, outcome complaint, magnitudes *result) {
  if (!survey(p.room, a, result)) return false;
  magnitudes sizes = *result;
  verdict failures = p.failures;
  return each_cell(p.room, a, [=] __device__(int64_t item, int row, int column) {
    bool is_refused = complaint != SOLVED && !sizes.is_finite(item);
    if (is_refused && row + column == 0) failures.report(item, complaint);
    T &element = a(item, row, column);
    element = is_refused ? row == column : ldexp(element, -sizes.power(item));
  });
}

// Puts it back into the upper triangle, and clears the rest.
template <class T> bool restore(workspace &room, stack<T> out, stack<T> x, magnitudes sizes) {
  return each_cell(room, out, [=] __device__(int64_t item, int row, int column) {
    out(item, row, column) = row <= column ? ldexp(x(item, row, column), sizes.power(item)) : 0;
  });
}

template <class T>
static bool store_values(const problem<T> &p, int output, stack<T> values, magnitudes sizes) {
  return restore(p.room, p.output(output, 1, p.least), values.transposed(), sizes);
}

// A thread applies a's reflectors to each column of q, last first.
template <class T> bool apply_reflectors(workspace &room, stack<T> q, stack<T> a, stack<T> scales) {
  auto reflect = [=] __device__(int64_t item, int column, int) {
    for (int k = scales.rows - 1; k >= 0; k--) {
      T overlap = q(item, k, column);
      for (int i = k + 1; i < q.rows; i++) overlap += a(item, i, k) * q(item, i, column);
      overlap *= scales(item, k);
      q(item, k, column) -= overlap;
      for (int i = k + 1; i < q.rows; i++) q(item, i, column) -= overlap * a(item, i, k);
    }
  };
  return each_cell(room, q.transposed().first_columns(1), reflect);
}

template <class T> static bool qr(const problem<T> &p) {
  enum { Q, R };
  int inner = p.settings.vectors == TG_VECTORS_COMPLETE ? p.rows : p.least;
  stack<T> q = p.output(Q, p.rows, inner), r = p.output(R, inner, p.columns);
  if (p.least == 0) return set_identities(p.room, q);
  stack<T> wide = p.scratch(p.rows, static_cast<int>(tg_max(p.columns, inner)));
  stack<T> a = wide.first_columns(p.columns), scales = p.scratch(p.least, 1);
  magnitudes sizes;
  if (!p.room.clear(wide.data, p.items * wide.item_stride) || !p.load(A, a) ||
      !normalize(p, a, SOLVED, &sizes) || !solver<T>::reflect(p.room, a, scales, p.info) ||
      !restore(p.room, r, a, sizes))
    return false;
  if (p.settings.vectors == TG_VECTORS_NONE) return true;
  if (reflects_together(a))
    return set_identities(p.room, q) && apply_reflectors(p.room, q, a, scales);
  return solver<T>::form_q(p.room, wide.first_columns(inner), scales, p.info) &&
         copy_stack(p.room, q, wide);
}

template <class T> static bool eigh(const problem<T> &p) {
  bool wants_vectors = p.task->op == TG_OP_eigh;
  stack<T> a = p.scratch(p.rows, p.rows), values = p.scratch(p.rows, 1);
  magnitudes sizes;
  return p.load(A, a) && symmetrize(p.room, a) && normalize(p, a, NOT_FINITE, &sizes) &&
         solver<T>::diagonalize(p.room, a, p.uses_jacobi, wants_vectors, values, p.info) &&
         check_info(p, NOT_CONVERGED) && store_values(p, 0, values, sizes) &&
         (!wants_vectors || copy_stack(p.room, p.output(1, p.rows, p.rows), a));
}

// A matrix too tall for Jacobi's methods has the values and v of its R, and Q times R's u.
template <class T>
bool decompose_by_way_of_r(const problem<T> &p, stack<T> a, singular_factors<T> *f) {
  tg_vectors vectors = p.settings.vectors;
  int width = vectors == TG_VECTORS_COMPLETE ? a.rows : vectors == TG_VECTORS_NONE ? 0 : p.least;
  stack<T> scales = p.scratch(p.least, 1), r = p.scratch(p.least, p.least);
  if (!solver<T>::reflect(p.room, a, scales, p.info) ||
      !each_cell(p.room, r,
                 [=] __device__(int64_t item, int row, int column) {
                   r(item, row, column) = row <= column ? a(item, row, column) : 0;
                 }) ||
      !solver<T>::decompose(p.room, r, true, vectors, f, p.info))
    return false;
  stack<T> corner = f->u, u = f->u = p.scratch(a.rows, width);
  return each_cell(p.room, u,
                   [=] __device__(int64_t item, int row, int column) {
                     u(item, row, column) = row < r.rows && column < r.rows
                                                ? corner(item, row, column)
                                                : row == column;
                   }) &&
         apply_reflectors(p.room, u, a, scales);
}

// cuSOLVER takes no wide matrix, so one goes as its transpose, and the vectors change sides.
template <class T>
static bool decompose(const problem<T> &p, singular_factors<T> *f, magnitudes *sizes) {
  bool is_wide = p.rows < p.columns;
  stack<T> tall = p.scratch(is_wide ? p.columns : p.rows, p.least);
  bool is_well =
      p.load(A, is_wide ? tall.transposed() : tall) && normalize(p, tall, NOT_FINITE, sizes) &&
      (p.uses_jacobi && tall.rows > SMALL_JACOBI
           ? decompose_by_way_of_r(p, tall, f)
           : solver<T>::decompose(p.room, tall, p.uses_jacobi, p.settings.vectors, f, p.info)) &&
      check_info(p, NOT_CONVERGED);
  if (is_wide) std::swap(f->u, f->v);
  return is_well;
}

template <class T> static bool svd(const problem<T> &p) {
  enum { U, S, VH };
  bool is_complete = p.settings.vectors == TG_VECTORS_COMPLETE;
  singular_factors<T> f = {};
  magnitudes sizes;
  if (p.task->op == TG_OP_svdvals)
    return decompose(p, &f, &sizes) && store_values(p, 0, f.values, sizes);
  stack<T> u = p.output(U, p.rows, is_complete ? p.rows : p.least);
  stack<T> vh = p.output(VH, is_complete ? p.columns : p.least, p.columns);
  if (p.least == 0) return set_identities(p.room, u) && set_identities(p.room, vh);
  return decompose(p, &f, &sizes) && store_values(p, S, f.values, sizes) &&
         copy_stack(p.room, u, f.u) && copy_stack(p.room, vh, f.v.transposed());
}

// `out` is row-major. A factorization keeps its digits whatever the script allows its own products.
template <class T> static bool multiply(const problem<T> &p, stack<T> out, stack<T> a, stack<T> b) {
  tg_task product = {TG_OP_matmul, p.task->dtype, 4, 3, {p.items, a.rows, b.columns, a.columns}};
  product.operand[0] = {out.data, product.dtype, false, {}, {out.item_stride, out.columns, 1, 0}};
  product.operand[1] = {
      a.data, product.dtype, false, {}, {a.item_stride, a.row_stride, 0, a.column_stride}};
  product.operand[2] = {
      b.data, product.dtype, false, {}, {b.item_stride, 0, b.column_stride, b.row_stride}};
  bool allows_tf32 = std::exchange(p.room.queue->allow_tf32, false);
  bool is_well = p.room.run(run_product, product);
  p.room.queue->allow_tf32 = allows_tf32;
  return is_well;
}

// Leaves the pseudoinverse as v u', with u divided by the values that count. `ranks` may be NULL.
template <class T>
bool invert_values(const problem<T> &p, double rtol, singular_factors<T> *result, int64_t *ranks) {
  magnitudes sizes;
  if (!decompose(p, result, &sizes)) return false;
  singular_factors<T> f = *result = {result->u.first_columns(p.least), result->values,
                                     result->v.first_columns(p.least)};
  double atol = p.settings.atol;
  return each_cell(p.room, f.u, [=] __device__(int64_t item, int row, int k) {
    int power = sizes.power(item);
    double cutoff = fmax(ldexp(atol, -power), rtol * f.values(item, 0));
    bool counts = f.values(item, k) > cutoff;
    f.u(item, row, k) = counts ? ldexp(f.u(item, row, k) / f.values(item, k), -power) : 0;
    bool is_last = k + 1 == f.u.columns || !(f.values(item, k + 1) > cutoff);
    if (ranks && row == 0 && counts && is_last) ranks[item] = k + 1;
  });
}

template <class T> static bool pinv(const problem<T> &p) {
  singular_factors<T> f = {};
  return invert_values(p, p.settings.rtol, &f, nullptr) &&
         multiply(p, p.output(0, p.columns, p.rows), f.v, f.u.transposed());
}

template <class T> bool check_sides(const problem<T> &p, stack<T> b) {
  verdict failures = p.failures;
  return each_cell(p.room, b, [=] __device__(int64_t item, int row, int column) {
    if (!(fabs(b(item, row, column)) < INFINITY)) failures.report(item, SIDE_NOT_FINITE);
  });
}

// As in LAPACK, the greatest value counts whatever the tolerance.
template <class T> static bool lstsq(const problem<T> &p) {
  stack<T> x = p.output(0, p.columns, p.sides), b = p.scratch(p.rows, p.sides);
  stack<T> projected = p.scratch(p.sides, p.least).transposed();
  auto *ranks = static_cast<int64_t *>(p.task->operand[1].data);
  if (!p.room.clear(ranks, p.items)) return false;
  if (p.least == 0) return p.room.clear(x.data, p.items * x.item_stride);
  singular_factors<T> f = {};
  return p.load(B, b) && check_sides(p, b) &&
         invert_values(p, fmin(p.settings.rtol, 1 - DBL_EPSILON), &f, ranks) &&
         multiply(p, projected, f.u.transposed(), b) && multiply(p, x, f.v, projected);
}

template <class T> bool factor_orthogonally(const problem<T> &p) {
  switch (p.task->op) {
  case TG_OP_qr: return qr(p);
  case TG_OP_eigh:
  case TG_OP_eigvalsh: return eigh(p);
  case TG_OP_pinv: return pinv(p);
  case TG_OP_lstsq: return lstsq(p);
  default: return svd(p);
  }
}

template bool factor_orthogonally(const problem<float> &);
template bool factor_orthogonally(const problem<double> &);
