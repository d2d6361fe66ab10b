// Every product is taken in float64, after the checks that cuBLAS documents.
#include "cublas_v2.h"

#include <cblas.h>

#include <algorithm>
#include <vector>

#include "kernels/formulas/convert.h"

struct cublasContext {
  cudaStream_t stream;
  bool has_workspace;
};

namespace {
double round_to_tf32(double value) {
  int exponent = 0;
  double fraction = frexp(value, &exponent);
  return ldexp(round(ldexp(fraction, 11)), exponent - 11);
}

// Column-major, as it is stored.
struct matrix {
  const void *data;
  tg_dtype dtype;
  int64_t rows, columns, leading;

  matrix(const void *first, cudaDataType_t type, int64_t offset, bool is_transposed, int height,
         int width, int stride)
      : dtype(static_cast<tg_dtype>(TG_FLOAT16 + static_cast<int>(type))),
        rows(is_transposed ? width : height), columns(is_transposed ? height : width),
        leading(stride) {
    data = tg_advance(first, dtype, offset);
  }

  bool is_valid() const {
    return leading >= rows &&
           is_on_device(data, ((columns - 1) * leading + rows) * tg_dtype_size(dtype));
  }

  void *at(int64_t i) const { return tg_advance(data, dtype, i / rows * leading + i % rows); }

  std::vector<double> read(bool is_tf32 = false) const {
    std::vector<double> values(rows * columns);
    for (int64_t i = 0; i < rows * columns; i++) values[i] = tg_load_real(at(i), dtype);
    if (is_tf32) std::transform(values.begin(), values.end(), values.begin(), round_to_tf32);
    return values;
  }
};

CBLAS_TRANSPOSE to_cblas(cublasOperation_t operation) {
  return operation == CUBLAS_OP_T ? CblasTrans : CblasNoTrans;
}
} // namespace

const char *cublasGetStatusString(cublasStatus_t) { return "the emulated cuBLAS refused a call"; }

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  *handle = new cublasContext{};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {stream, false}; // as in cuBLAS, it forgets the workspace
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes) {
  handle->has_workspace = is_on_device(workspace, bytes);
  return handle->has_workspace ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) { return CUBLAS_STATUS_SUCCESS; }

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_operation,
                                          cublasOperation_t b_operation, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType_t a_type,
                                          int a_leading, long long a_stride, const void *b,
                                          cudaDataType_t b_type, int b_leading, long long b_stride,
                                          const void *beta, void *c, cudaDataType_t c_type,
                                          int c_leading, long long c_stride, int batches,
                                          cublasComputeType_t compute_type, cublasGemmAlgo_t) {
  bool is_double = compute_type == CUBLAS_COMPUTE_64F;
  bool is_tf32 = compute_type == CUBLAS_COMPUTE_32F_FAST_TF32;
  if (a_type != b_type || a_type != c_type || is_double != (a_type == CUDA_R_64F) ||
      (is_capturing(handle->stream) && !handle->has_workspace))
    return CUBLAS_STATUS_INVALID_VALUE;
  tg_dtype factors = is_double ? TG_FLOAT64 : TG_FLOAT32;
  auto multiply = [=, scale = tg_load_real(alpha, factors), kept = tg_load_real(beta, factors)] {
    for (int batch = 0; batch < batches; batch++) {
      matrix left(a, a_type, batch * a_stride, a_operation == CUBLAS_OP_T, m, k, a_leading);
      matrix right(b, b_type, batch * b_stride, b_operation == CUBLAS_OP_T, k, n, b_leading);
      matrix out(c, c_type, batch * c_stride, false, m, n, c_leading);
      if (!left.is_valid() || !right.is_valid() || !out.is_valid()) return false;
      std::vector<double> result = out.read();
      cblas_dgemm(CblasColMajor, to_cblas(a_operation), to_cblas(b_operation), m, n, k, scale,
                  left.read(is_tf32).data(), static_cast<int>(left.rows),
                  right.read(is_tf32).data(), static_cast<int>(right.rows), kept, result.data(), m);
      for (int64_t i = 0; i < int64_t{m} * n; i++) tg_store_real(out.at(i), out.dtype, result[i]);
    }
    return true;
  };
  library_calls++;
  return enqueue(handle->stream, multiply) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}
