// The part of cuSOLVER that tg uses, and cuBLAS's factorizations, on LAPACK. The plug-in opens
// cuSOLVER by name, so this stands in for the loader too.
#ifndef TG_SPEC_CUDA_CUSOLVERDN_H
#define TG_SPEC_CUDA_CUSOLVERDN_H

#include <dlfcn.h>

#include <map>
#include <string>

#include "cublas_v2.h"
#include "lapack.h"

constexpr int CUSOLVER_VER_MAJOR = 0;

enum cusolverStatus_t {
  CUSOLVER_STATUS_SUCCESS,
  CUSOLVER_STATUS_ALLOC_FAILED,
  CUSOLVER_STATUS_INVALID_VALUE
};
enum cusolverEigMode_t { CUSOLVER_EIG_MODE_NOVECTOR, CUSOLVER_EIG_MODE_VECTOR };
enum cublasFillMode_t { CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER };
enum cublasDiagType_t { CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT };
enum cublasSideMode_t { CUBLAS_SIDE_LEFT };

struct cusolverDnContext {
  cudaStream_t stream;
};

using cusolverDnHandle_t = cusolverDnContext *;
using syevjInfo_t = int *;
using gesvdjInfo_t = long *;

namespace emulated {
using handle = cusolverDnHandle_t;
using status = cusolverStatus_t;
using half = cublasFillMode_t;
using mode = cusolverEigMode_t;

constexpr int WORK_SIZE = 1000, MOST_FOR_JACOBI = 32, MOST_BATCHED_SIDES = 524280;

// Spoils the work array, and then makes a call for each item.
template <class T, class Call> status run(handle h, T *work, int size, int items, Call call) {
  lapack::require(is_current(h->stream) && size >= WORK_SIZE);
  library_calls++;
  if (work) std::fill_n(lapack::on_device(work, size), size, NAN);
  for (int64_t i = 0; i < items; i++) call(i);
  return CUSOLVER_STATUS_SUCCESS;
}

inline status answer(int *size) { return *size = WORK_SIZE, CUSOLVER_STATUS_SUCCESS; }

// As the real ones do, Jacobi's methods want a thousand numbers for each matrix, however small.
inline status answer(int *size, int items) {
  if (items > INT32_MAX / WORK_SIZE) return CUSOLVER_STATUS_INVALID_VALUE;
  return *size = WORK_SIZE * items, CUSOLVER_STATUS_SUCCESS;
}

// They run out of sweeps on a matrix that starts with 1234.5, which specs use to that end.
template <class T> bool defeats_jacobi(T *a, int n, int *info) {
  if (*lapack::on_device(a, 1) != 1234.5) return false;
  *a = NAN;
  *lapack::on_device(info, 1) = n + 1;
  return true;
}

template <class T> status create(T **made) { return *made = new T{}, CUSOLVER_STATUS_SUCCESS; }
template <class T> status destroy(T *made) { return delete made, CUSOLVER_STATUS_SUCCESS; }
inline status set_stream(handle h, cudaStream_t stream) {
  return h->stream = stream, CUSOLVER_STATUS_SUCCESS;
}

template <class T> struct routines {
  using in = const T *;

  static status getrf_bufferSize(handle, int, int, T *, int, int *size) { return answer(size); }
  static status potrf_bufferSize(handle, half, int, T *, int, int *size) { return answer(size); }
  static status geqrf_bufferSize(handle, int, int, T *, int, int *size) { return answer(size); }
  static status orgqr_bufferSize(handle, int, int, int, in, int, in, int *size) {
    return answer(size);
  }
  static status syevd_bufferSize(handle, mode, half, int, in, int, in, int *size) {
    return answer(size);
  }
  static status gesvd_bufferSize(handle, int, int, int *size) { return answer(size); }
  static status syevjBatched_bufferSize(handle, mode, half, int, in, int, in, int *size,
                                        syevjInfo_t, int items) {
    return answer(size, items);
  }
  static status gesvdjBatched_bufferSize(handle, mode, int, int, in, int, in, in, int, in, int,
                                         int *size, gesvdjInfo_t, int items) {
    return answer(size, items);
  }

  static status getrf(handle h, int m, int n, T *a, int lda, T *work, int *pivots, int *info) {
    return run(h, work, WORK_SIZE, 1, [&](int64_t) { lapack::getrf(m, n, a, lda, pivots, info); });
  }

  static status potrf(handle h, half part, int n, T *a, int lda, T *work, int size, int *info) {
    return run(h, work, size, 1, [&](int64_t) { lapack::potrf(part, n, a, lda, info); });
  }

  static status potrfBatched(handle h, half part, int n, T *a[], int lda, int *info, int items) {
    return run<T>(h, nullptr, WORK_SIZE, items, [&](int64_t i) {
      lapack::potrf(part, n, *lapack::on_device(a + i, 1), lda, info + i);
    });
  }

  static status geqrf(handle h, int m, int n, T *a, int lda, T *scales, T *work, int size,
                      int *info) {
    return run(h, work, size, 1,
               [&](int64_t) { lapack::geqrf(m, n, a, lda, scales, lapack::on_device(info, 1)); });
  }

  static status orgqr(handle h, int m, int n, int k, T *a, int lda, in scales, T *work, int size,
                      int *info) {
    return run(h, work, size, 1, [&](int64_t) { lapack::orgqr(m, n, k, a, lda, scales, info); });
  }

  static status syevd(handle h, mode job, half part, int n, T *a, int lda, T *values, T *work,
                      int size, int *info) {
    return run(h, work, size, 1,
               [&](int64_t) { lapack::syev(job, part, n, a, lda, values, info); });
  }

  static status syevjBatched(handle h, mode job, half part, int n, T *a, int lda, T *values,
                             T *work, int size, int *info, syevjInfo_t, int items) {
    lapack::require(n <= MOST_FOR_JACOBI && size / WORK_SIZE >= items);
    return run(h, work, size, items, [&](int64_t i) {
      if (defeats_jacobi(a + i * lda * n, n, info + i)) return;
      lapack::syev(job, part, n, a + i * lda * n, lda, values + i * n, info + i);
    });
  }

  static status gesvd(handle h, signed char u_job, signed char v_job, int m, int n, T *a, int lda,
                      T *values, T *u, int ldu, T *vt, int ldvt, T *work, int size, T *,
                      int *info) {
    return run(h, work, size, 1, [&](int64_t) {
      lapack::gesvd(u_job, v_job, m, n, a, lda, values, u, ldu, vt, ldvt, info);
    });
  }

  static status gesvdjBatched(handle h, mode, int m, int n, T *a, int lda, T *values, T *u, int ldu,
                              T *v, int ldv, T *work, int size, int *info, gesvdjInfo_t,
                              int items) {
    lapack::require(m <= MOST_FOR_JACOBI && size / WORK_SIZE >= items);
    return run(h, work, size, items, [&](int64_t i) {
      if (defeats_jacobi(a + i * lda * n, n, info + i)) return;
      T *own = v + i * ldv * n;
      lapack::gesvd('A', 'A', m, n, a + i * lda * n, lda, values + i * n, u + i * ldu * m, ldu, own,
                    ldv, info + i);
      for (int row = 0; row < n; row++) {
        for (int column = 0; column < row; column++)
          std::swap(own[row + column * ldv], own[column + row * ldv]);
      }
    });
  }
};

template <class T>
cublasStatus_t trsm(cublasHandle_t, cublasSideMode_t, half part, cublasOperation_t operation,
                    cublasDiagType_t diagonal, int m, int n, const T *alpha, const T *a, int lda,
                    T *b, int ldb) {
  lapack::require(operation == CUBLAS_OP_N);
  lapack::trsm(part, diagonal, m, n, *alpha, a, lda, b, ldb);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t trsmBatched(cublasHandle_t h, cublasSideMode_t side, half part,
                           cublasOperation_t operation, cublasDiagType_t diagonal, int m, int n,
                           const T *alpha, const T *const a[], int lda, T *const b[], int ldb,
                           int items) {
  lapack::on_device(a, items), lapack::on_device(b, items);
  lapack::require(n <= MOST_BATCHED_SIDES); // as before CUDA 12.1
  for (int i = 0; i < items; i++)
    trsm(h, side, part, operation, diagonal, m, n, alpha, a[i], lda, b[i], ldb);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t getrfBatched(cublasHandle_t, int n, T *const a[], int lda, int *pivots, int *info,
                            int items) {
  lapack::on_device(a, items);
  for (int64_t i = 0; i < items; i++) lapack::getrf(n, n, a[i], lda, pivots + i * n, info + i);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t geqrfBatched(cublasHandle_t, int m, int n, T *const a[], int lda, T *const scales[],
                            int *info, int items) {
  lapack::on_device(a, items), lapack::on_device(scales, items);
  lapack::require(!is_on_device(info, sizeof *info));
  for (int i = 0; i < items; i++) lapack::geqrf(m, n, a[i], lda, scales[i], info);
  return CUBLAS_STATUS_SUCCESS;
}

inline std::map<std::string, void *> symbols;

template <class Function> bool offer(const char *name, Function *function) {
  return symbols.emplace(name, reinterpret_cast<void *>(function)).second;
}
} // namespace emulated

#define IN_CUSOLVER(name, function) \
  decltype(function) name; \
  inline const bool offers_##name = emulated::offer(#name, &function);
#define IN_BOTH_PRECISIONS(name) \
  IN_CUSOLVER(cusolverDnS##name, emulated::routines<float>::name) \
  IN_CUSOLVER(cusolverDnD##name, emulated::routines<double>::name)
#define WITH_WORK(name) IN_BOTH_PRECISIONS(name) IN_BOTH_PRECISIONS(name##_bufferSize)
#define IN_CUBLAS(name) \
  constexpr auto cublasS##name = emulated::name<float>; \
  constexpr auto cublasD##name = emulated::name<double>;

IN_CUSOLVER(cusolverDnCreate, emulated::create<cusolverDnContext>)
IN_CUSOLVER(cusolverDnDestroy, emulated::destroy<cusolverDnContext>)
IN_CUSOLVER(cusolverDnSetStream, emulated::set_stream)
IN_CUSOLVER(cusolverDnCreateSyevjInfo, emulated::create<int>)
IN_CUSOLVER(cusolverDnDestroySyevjInfo, emulated::destroy<int>)
IN_CUSOLVER(cusolverDnCreateGesvdjInfo, emulated::create<long>)
IN_CUSOLVER(cusolverDnDestroyGesvdjInfo, emulated::destroy<long>)
IN_BOTH_PRECISIONS(potrfBatched)
WITH_WORK(getrf)
WITH_WORK(potrf)
WITH_WORK(geqrf)
WITH_WORK(orgqr)
WITH_WORK(syevd)
WITH_WORK(syevjBatched)
WITH_WORK(gesvd)
WITH_WORK(gesvdjBatched)
IN_CUBLAS(trsm)
IN_CUBLAS(trsmBatched)
IN_CUBLAS(getrfBatched)
IN_CUBLAS(geqrfBatched)

#define dlopen(name, flags) ((void)(name), &emulated::symbols)
#define dlsym(library, name) emulated::symbols.at(name)

#endif
