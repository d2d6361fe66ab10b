// cuSOLVER is large, so it is loaded only when a factorization first needs it.
#include "kernels/cuda/factor/solver.cuh"

#include <cusolverDn.h>

#include <cstdio>
#include <utility>

#include "kernels/cuda/library.cuh"
#include "kernels/cuda/products/blas.cuh"

constexpr int SMALL_LU = 256, SMALL_TRIANGLE = 512;
constexpr int MOST_BATCHED_SIDES = 524280; // with more, trsmBatched fails before CUDA 12.1

// Jacobi's methods work in over a thousand numbers for each matrix, and count them in an int.
constexpr int MOST_JACOBI_ITEMS = 1 << 14;

// The routine for float, and that for double.
#define FOR_BOTH_DTYPES(name) \
  TG_LIBRARY_FUNCTION(cusolverDn, S##name); \
  TG_LIBRARY_FUNCTION(cusolverDn, D##name)

#define WITH_BUFFER_SIZE(name) \
  FOR_BOTH_DTYPES(name); \
  FOR_BOTH_DTYPES(name##_bufferSize)

namespace {
struct library : shared_library {
  using shared_library::shared_library;

  TG_LIBRARY_FUNCTION(cusolverDn, Create);
  TG_LIBRARY_FUNCTION(cusolverDn, Destroy);
  TG_LIBRARY_FUNCTION(cusolverDn, SetStream);
  TG_LIBRARY_FUNCTION(cusolverDn, CreateSyevjInfo);
  TG_LIBRARY_FUNCTION(cusolverDn, DestroySyevjInfo);
  TG_LIBRARY_FUNCTION(cusolverDn, CreateGesvdjInfo);
  TG_LIBRARY_FUNCTION(cusolverDn, DestroyGesvdjInfo);
  FOR_BOTH_DTYPES(potrfBatched);
  WITH_BUFFER_SIZE(getrf);
  WITH_BUFFER_SIZE(potrf);
  WITH_BUFFER_SIZE(geqrf);
  WITH_BUFFER_SIZE(orgqr);
  WITH_BUFFER_SIZE(syevd);
  WITH_BUFFER_SIZE(syevjBatched);
  WITH_BUFFER_SIZE(gesvd);
  WITH_BUFFER_SIZE(gesvdjBatched);
};

const library &cusolver() {
  static const library opened("cusolver", CUSOLVER_VER_MAJOR);
  return opened;
}
} // namespace

static bool succeeded(tg_queue *queue, cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_SUCCESS) return true;
  if (status == CUSOLVER_STATUS_ALLOC_FAILED)
    return tg_queue_fail(queue, tg_fault_of(TG_FAULT_MEMORY, TG_OP_solve));
  char detail[64];
  (void)snprintf(detail, sizeof detail, "cuSOLVER gave the status %d", static_cast<int>(status));
  return fail(queue, detail);
}

static bool open_solver(tg_queue *queue) {
  gpu &g = gpu_of(queue);
  if (g.solver) return true;
  cusolverDnHandle_t handle;
  if (!cusolver().is_whole(queue, "factorizations need cuSOLVER") ||
      !succeeded(queue, cusolver().Create(&handle)))
    return false;
  g.solver = handle;
  if (succeeded(queue, cusolver().SetStream(handle, g.stream))) return true;
  close_solver(queue);
  return false;
}

void close_solver(tg_queue *queue) {
  gpu &g = gpu_of(queue);
  if (g.solver) (void)cusolver().Destroy(g.solver);
  g.solver = nullptr;
}

// These call the routine for T, with its handle.
#define ROUTINE(library, for_float, for_double, ...) \
  (open_##library(room.queue) && \
   succeeded(room.queue, std::get<std::is_same_v<T, double>>(std::pair(for_float, for_double))( \
                             gpu_of(room.queue).library, __VA_ARGS__)))
#define SOLVER(name, ...) ROUTINE(solver, cusolver().S##name, cusolver().D##name, __VA_ARGS__)
#define BLAS(name, ...) ROUTINE(blas, cublasS##name, cublasD##name, __VA_ARGS__)

// The batched routines take an array of addresses.
template <class T> bool list_items(workspace &room, stack<T> a, T ***addresses) {
  T **list = *addresses = room.take<T *>(a.items);
  return room.each(a.items, [=] __device__(int64_t item) { list[item] = &a(item, 0); });
}

template <class Call> static bool in_turn(const workspace &room, int64_t items, Call call) {
  for (int64_t item = 0; item < items && !room.is_rehearsal; item++) {
    if (!call(item)) return false;
  }
  return true;
}

// Calls call(first, count) for each part of a batch that Jacobi's methods take at once.
template <class Call> static bool in_parts(const workspace &room, int64_t items, Call call) {
  return in_turn(room, tg_divide_up(items, MOST_JACOBI_ITEMS), [&](int64_t part) {
    int64_t first = part * MOST_JACOBI_ITEMS;
    return call(first, static_cast<int>(tg_min(items - first, MOST_JACOBI_ITEMS)));
  });
}

template <class T> static int count_of(stack<T> a) { return static_cast<int>(a.items); }

template <class T> bool solver<T>::lu(workspace &room, stack<T> a, int *pivots, int *info) {
  int n = a.rows, size = 0;
  if (T * *list; is_batch_within(a, SMALL_LU)) {
    return list_items(room, a, &list) &&
           (room.is_rehearsal || BLAS(getrfBatched, n, list, n, pivots, info, count_of(a)));
  }
  if (!SOLVER(getrf_bufferSize, n, n, nullptr, n, &size)) return false;
  T *work = room.take<T>(size);
  return in_turn(room, a.items, [&](int64_t i) {
    return SOLVER(getrf, n, n, a.item(i), n, work, pivots + i * n, info + i);
  });
}

template <class T>
bool solver<T>::substitute(workspace &room, stack<T> triangle, bool upper, bool unit_diagonal,
                           stack<T> x) {
  const T one = 1;
  int n = x.rows;
  cublasFillMode_t half = upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
  cublasDiagType_t diagonal = unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
  if (T * *triangles, **sides;
      is_batch_within(triangle, SMALL_TRIANGLE) && x.columns <= MOST_BATCHED_SIDES) {
    return list_items(room, triangle, &triangles) && list_items(room, x, &sides) &&
           (room.is_rehearsal || BLAS(trsmBatched, CUBLAS_SIDE_LEFT, half, CUBLAS_OP_N, diagonal, n,
                                      x.columns, &one, triangles, n, sides, n, count_of(x)));
  }
  return in_turn(room, x.items, [&](int64_t i) {
    return BLAS(trsm, CUBLAS_SIDE_LEFT, half, CUBLAS_OP_N, diagonal, n, x.columns, &one,
                triangle.item(i), n, x.item(i), n);
  });
}

template <class T> bool solver<T>::cholesky(workspace &room, stack<T> a, int *info) {
  constexpr cublasFillMode_t LOWER = CUBLAS_FILL_MODE_LOWER;
  int n = a.rows, size = 0;
  if (T * *list; is_batch_within(a, SMALL_TRIANGLE)) {
    return list_items(room, a, &list) &&
           (room.is_rehearsal || SOLVER(potrfBatched, LOWER, n, list, n, info, count_of(a)));
  }
  if (!SOLVER(potrf_bufferSize, LOWER, n, nullptr, n, &size)) return false;
  T *work = room.take<T>(size);
  return in_turn(room, a.items, [&](int64_t i) {
    return SOLVER(potrf, LOWER, n, a.item(i), n, work, size, info + i);
  });
}

template <class T>
bool solver<T>::reflect(workspace &room, stack<T> a, stack<T> scales, int *info) {
  int m = a.rows, n = a.columns, size = 0;
  if (T * *list, **of_scales; reflects_together(a)) {
    int bad_argument; // on the host; the status says as much
    return list_items(room, a, &list) && list_items(room, scales, &of_scales) &&
           (room.is_rehearsal ||
            BLAS(geqrfBatched, m, n, list, m, of_scales, &bad_argument, count_of(a)));
  }
  if (!SOLVER(geqrf_bufferSize, m, n, nullptr, m, &size)) return false;
  T *work = room.take<T>(size);
  return in_turn(room, a.items, [&](int64_t i) {
    return SOLVER(geqrf, m, n, a.item(i), m, scales.item(i), work, size, info + i);
  });
}

template <class T> bool solver<T>::form_q(workspace &room, stack<T> q, stack<T> scales, int *info) {
  int m = q.rows, n = q.columns, k = scales.rows, size = 0;
  if (!SOLVER(orgqr_bufferSize, m, n, k, nullptr, m, nullptr, &size)) return false;
  T *work = room.take<T>(size);
  return in_turn(room, q.items, [&](int64_t i) {
    return SOLVER(orgqr, m, n, k, q.item(i), m, scales.item(i), work, size, info + i);
  });
}

// Jacobi's methods start with the settings that are wanted: full precision, and sorted values.
template <class T>
static bool diagonalize_together(workspace &room, stack<T> a, cusolverEigMode_t mode,
                                 stack<T> values, int *info) {
  constexpr cublasFillMode_t LOWER = CUBLAS_FILL_MODE_LOWER;
  int n = a.rows, most = static_cast<int>(tg_min(a.items, MOST_JACOBI_ITEMS)), size = 0;
  syevjInfo_t settings;
  if (!open_solver(room.queue) || !succeeded(room.queue, cusolver().CreateSyevjInfo(&settings)))
    return false;
  bool is_well =
      SOLVER(syevjBatched_bufferSize, mode, LOWER, n, nullptr, n, nullptr, &size, settings, most);
  T *work = room.take<T>(size);
  is_well = is_well && in_parts(room, a.items, [&](int64_t i, int count) {
              return SOLVER(syevjBatched, mode, LOWER, n, a.item(i), n, values.item(i), work, size,
                            info + i, settings, count);
            });
  return succeeded(room.queue, cusolver().DestroySyevjInfo(settings)) && is_well;
}

template <class T>
bool solver<T>::diagonalize(workspace &room, stack<T> a, bool uses_jacobi, bool wants_vectors,
                            stack<T> values, int *info) {
  constexpr cublasFillMode_t LOWER = CUBLAS_FILL_MODE_LOWER;
  cusolverEigMode_t mode = wants_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  if (uses_jacobi) return diagonalize_together(room, a, mode, values, info);
  int n = a.rows, size = 0;
  if (!SOLVER(syevd_bufferSize, mode, LOWER, n, nullptr, n, nullptr, &size)) return false;
  T *work = room.take<T>(size);
  return in_turn(room, a.items, [&](int64_t i) {
    return SOLVER(syevd, mode, LOWER, n, a.item(i), n, values.item(i), work, size, info + i);
  });
}

// This gives complete vectors, and v itself where gesvd gives its transpose.
template <class T>
static bool decompose_together(workspace &room, stack<T> a, singular_factors<T> *f, int *info) {
  constexpr cusolverEigMode_t MODE = CUSOLVER_EIG_MODE_VECTOR;
  int m = a.rows, n = a.columns, most = static_cast<int>(tg_min(a.items, MOST_JACOBI_ITEMS)),
      size = 0;
  f->u = stack<T>::column_major(room, a.items, m, m);
  f->v = stack<T>::column_major(room, a.items, n, n);
  gesvdjInfo_t settings;
  if (!open_solver(room.queue) || !succeeded(room.queue, cusolver().CreateGesvdjInfo(&settings)))
    return false;
  bool is_well = SOLVER(gesvdjBatched_bufferSize, MODE, m, n, nullptr, m, nullptr, nullptr, m,
                        nullptr, n, &size, settings, most);
  T *work = room.take<T>(size);
  is_well =
      is_well && in_parts(room, a.items, [&](int64_t i, int count) {
        return SOLVER(gesvdjBatched, MODE, m, n, a.item(i), m, f->values.item(i), f->u.item(i), m,
                      f->v.item(i), n, work, size, info + i, settings, count);
      });
  return succeeded(room.queue, cusolver().DestroyGesvdjInfo(settings)) && is_well;
}

template <class T>
bool solver<T>::decompose(workspace &room, stack<T> a, bool uses_jacobi, tg_vectors vectors,
                          singular_factors<T> *f, int *info) {
  int m = a.rows, n = a.columns, size = 0;
  f->values = stack<T>::column_major(room, a.items, n, 1);
  if (uses_jacobi) return decompose_together(room, a, f, info);
  bool is_complete = vectors == TG_VECTORS_COMPLETE, has_none = vectors == TG_VECTORS_NONE;
  signed char job = is_complete ? 'A' : has_none ? 'N' : 'S';
  f->u = stack<T>::column_major(room, a.items, m, is_complete ? m : has_none ? 0 : n);
  f->v = stack<T>::column_major(room, a.items, n, has_none ? 0 : n).transposed();
  if (!SOLVER(gesvd_bufferSize, m, n, &size)) return false;
  T *work = room.take<T>(size), *unconverged = room.take<T>(n);
  return in_turn(room, a.items, [&](int64_t i) {
    return SOLVER(gesvd, job, job, m, n, a.item(i), m, f->values.item(i), f->u.item(i), m,
                  f->v.item(i), n, work, size, unconverged, info + i);
  });
}

template struct solver<float>;
template struct solver<double>;
