// cuBLAS is column-major, so it is asked for the transpose: out' = b' a'.
#include "kernels/cuda/products/blas.cuh"

#include <climits>
#include <utility>

#include "kernels/blas_matrix.h"
#include "kernels/cuda/common/layout.cuh"

enum { OUT, A, B };

bool succeeded(tg_queue *queue, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED)
    return tg_queue_fail(queue, tg_fault_of(TG_FAULT_MEMORY, TG_OP_matmul));
  return status == CUBLAS_STATUS_SUCCESS || fail(queue, cublasGetStatusString(status));
}

// Left to itself, cuBLAS would have a graph allocate its workspace at each launch. The size is
// the largest that its manual advises.
static bool give_workspace(tg_queue *queue) {
  constexpr size_t BYTES = 32 << 20;
  gpu &g = gpu_of(queue);
  return succeeded(queue, cudaMalloc(&g.blas_workspace, BYTES)) &&
         succeeded(queue, cublasSetWorkspace(g.blas, g.blas_workspace, BYTES));
}

// Without the math mode, cuBLAS may add the parts of a long half-precision sum in half precision.
bool open_blas(tg_queue *queue) {
  gpu &g = gpu_of(queue);
  if (g.blas) return true;
  cublasHandle_t handle;
  if (!succeeded(queue, cublasCreate(&handle))) return false;
  g.blas = handle;
  if (succeeded(queue, cublasSetStream(handle, g.stream)) && give_workspace(queue) &&
      succeeded(queue,
                cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION))) {
    return true;
  }
  close_blas(queue);
  return false;
}

void close_blas(tg_queue *queue) {
  gpu &g = gpu_of(queue);
  if (g.blas) (void)cublasDestroy(g.blas);
  (void)cudaFree(g.blas_workspace);
  g.blas = nullptr;
  g.blas_workspace = nullptr;
}

bool suits_blas(const tg_task *task) {
  int64_t bits = 0;
  for (int axis = task->axes - 3; axis < task->axes; axis++)
    bits |= task->size[axis] | task->operand[A].stride[axis] | task->operand[B].stride[axis];
  return tg_is_float(task->dtype) && task->size[task->axes - 1] > 0 && bits <= INT_MAX;
}

static cublasOperation_t operation_on(tg_blas_matrix m) {
  return m.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

static cudaDataType_t data_type(tg_dtype dtype) {
  if (tg_is_half(dtype)) return dtype == TG_FLOAT16 ? CUDA_R_16F : CUDA_R_16BF;
  return dtype == TG_FLOAT32 ? CUDA_R_32F : CUDA_R_64F;
}

static cublasComputeType_t compute_type(tg_dtype dtype, bool allow_tf32) {
  if (dtype == TG_FLOAT64) return CUBLAS_COMPUTE_64F;
  return dtype == TG_FLOAT32 && allow_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

const void *scale_factor(tg_dtype dtype, bool is_one) {
  static const float floats[] = {0, 1};
  static const double doubles[] = {0, 1};
  return dtype == TG_FLOAT64 ? static_cast<const void *>(&doubles[is_one]) : &floats[is_one];
}

static bool multiply_batch(tg_queue *queue, const tg_task *task, const int64_t *offset,
                           const layout<3>::axis &batch, bool accumulates) {
  int rows = task->axes - 3, columns = rows + 1, inner = rows + 2;
  const int64_t *a_stride = task->operand[A].stride, *b_stride = task->operand[B].stride;
  int m = static_cast<int>(task->size[rows]), n = static_cast<int>(task->size[columns]),
      k = static_cast<int>(task->size[inner]);
  tg_blas_matrix a = tg_describe_matrix(a_stride[rows], k, a_stride[inner]);
  tg_blas_matrix b = tg_describe_matrix(b_stride[inner], n, b_stride[columns]);
  auto data = [&](int operand) {
    return tg_advance(task->operand[operand].data, task->dtype, offset[operand]);
  };
  cudaDataType_t type = data_type(task->dtype);
  return succeeded(queue, cublasGemmStridedBatchedEx(
                              gpu_of(queue).blas, operation_on(b), operation_on(a), n, m, k,
                              scale_factor(task->dtype, true), data(B), type, b.leading,
                              batch.stride[B], data(A), type, a.leading, batch.stride[A],
                              scale_factor(task->dtype, accumulates), data(OUT), type, n,
                              batch.stride[OUT], static_cast<int>(batch.size),
                              compute_type(task->dtype, queue->allow_tf32), CUBLAS_GEMM_DEFAULT));
}

// Moves to the end the longest axis that one call can take, and gives it; or a single batch.
static layout<3>::axis choose_batch(layout<3> &batches) {
  auto suits = [](const layout<3>::axis &a) {
    return a.stride[A] >= 0 && a.stride[B] >= 0 && a.size <= INT_MAX;
  };
  layout<3>::axis &last = batches.along[batches.axes - 1];
  for (int a = 0; a < batches.axes - 1; a++) {
    layout<3>::axis &other = batches.along[a];
    if (suits(other) && (!suits(last) || other.size > last.size)) std::swap(other, last);
  }
  return suits(last) ? last : layout<3>::axis{1, {}};
}

bool multiply_with_blas(tg_queue *queue, const tg_task *task, bool accumulates) {
  layout<3> batches(task, task->axes - 3);
  layout<3>::axis batch = choose_batch(batches);
  bool is_well = open_blas(queue);
  for (int64_t first = 0; is_well && first < batches.points; first += batch.size)
    is_well = multiply_batch(queue, task, batches.locate(first).offset, batch, accumulates);
  return is_well;
}
