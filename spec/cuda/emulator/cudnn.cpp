// Every convolution is summed in float64, after checks on shapes, types, alignment and workspace.
// So that tg's other ways run too, dilated ones are refused by all but the plainest algorithm, and
// a stride of 5 across wants a vast workspace for over eight images, and is refused for just one.
#include "cudnn.h"

#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "kernels/formulas/convert.h"

struct emulated_cudnn {
  cudaStream_t stream;
};

struct emulated_tensor {
  cudnnDataType_t type;
  int64_t size[4];

  tg_dtype dtype() const { return static_cast<tg_dtype>(TG_FLOAT16 + static_cast<int>(type)); }
  int64_t count() const { return size[0] * size[1] * size[2] * size[3]; }
  int64_t place(int64_t n, int64_t c, int64_t h, int64_t w) const {
    return ((n * size[1] + c) * size[2] + h) * size[3] + w;
  }
};

struct emulated_convolution {
  int padding[2], stride[2], dilation[2];
  cudnnDataType_t compute_type;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

namespace {
enum { X, W, Y };

constexpr size_t WORKSPACE = 1000, LARGE_WORKSPACE = 450 << 20, VAST_WORKSPACE = size_t{1} << 40;

struct problem {
  const emulated_tensor *tensor[3];
  const emulated_convolution &how;
  int algorithm;

  bool is_consistent() const {
    const int64_t *x = tensor[X]->size, *w = tensor[W]->size, *y = tensor[Y]->size;
    cudnnDataType_t type = tensor[X]->type;
    bool is_so = x[0] == y[0] && x[1] == w[1] * how.groups && y[1] == w[0] &&
                 w[0] % how.groups == 0 && tensor[W]->type == type && tensor[Y]->type == type &&
                 how.compute_type == (type == CUDNN_DATA_DOUBLE ? type : CUDNN_DATA_FLOAT);
    for (int i = 0; i < 2; i++) {
      int64_t travel =
          x[2 + i] + int64_t{2} * how.padding[i] - (w[2 + i] - 1) * how.dilation[i] - 1;
      is_so = is_so && travel >= 0 && y[2 + i] == travel / how.stride[i] + 1;
    }
    return is_so;
  }

  cudnnStatus_t size_workspace(size_t *bytes) const {
    if (!is_consistent()) return CUDNN_STATUS_BAD_PARAM;
    if (algorithm > 0 && how.dilation[1] > 1) return CUDNN_STATUS_NOT_SUPPORTED_SHAPE;
    int64_t images = tensor[X]->size[0];
    if (how.stride[1] == 5 && images == 1) return CUDNN_STATUS_NOT_SUPPORTED;
    bool is_vast = (how.stride[1] == 5 && images > 8) || how.stride[1] == 11;
    *bytes = algorithm == 0        ? 0
             : is_vast             ? VAST_WORKSPACE
             : how.stride[1] == 13 ? LARGE_WORKSPACE
                                   : WORKSPACE;
    return CUDNN_STATUS_SUCCESS;
  }

  // Calls visit(places) for each three elements that meet.
  template <class Visit> void each_term(Visit visit) const {
    const int64_t *x = tensor[X]->size, *w = tensor[W]->size, *y = tensor[Y]->size;
    for (int64_t i = 0; i < tensor[Y]->count(); i++) {
      int64_t n = i / y[3] / y[2] / y[1], k = i / y[3] / y[2] % y[1],
              first = k / (w[0] / how.groups) * w[1];
      for (int64_t tap = 0; tap < w[2] * w[3]; tap++) {
        int64_t row =
            i / y[3] % y[2] * how.stride[0] + tap / w[3] * how.dilation[0] - how.padding[0];
        int64_t column = i % y[3] * how.stride[1] + tap % w[3] * how.dilation[1] - how.padding[1];
        for (int64_t c = 0; c < w[1] && row >= 0 && row < x[2] && column >= 0 && column < x[3];
             c++) {
          int64_t places[] = {tensor[X]->place(n, first + c, row, column),
                              tensor[W]->place(k, c, 0, tap), i};
          visit(places);
        }
      }
    }
  }

  // The default math rounds float32 to TF32's ten bits.
  std::vector<double> read(int operand, const void *data) const {
    std::vector<double> values(tensor[operand]->count());
    tg_dtype dtype = tensor[operand]->dtype();
    for (size_t i = 0; i < values.size(); i++) {
      values[i] = tg_load_real(tg_advance(data, dtype, static_cast<int64_t>(i)), dtype);
      int exponent = 0;
      double fraction = frexp(values[i], &exponent);
      if (dtype == TG_FLOAT32 && how.math != CUDNN_FMA_MATH)
        values[i] = ldexp(rint(fraction * 2048), exponent - 11);
    }
    return values;
  }

  bool compute(int wanted, const std::vector<const void *> &data, double scale, double kept,
               void *workspace, size_t bytes) const {
    tg_dtype dtype = tensor[X]->dtype();
    bool is_valid = is_on_device(workspace, bytes);
    for (int i : {X, W, Y}) {
      is_valid = is_valid && reinterpret_cast<uintptr_t>(data[i]) % 16 == 0 &&
                 is_on_device(data[i], tensor[i]->count() * tg_dtype_size(dtype));
    }
    if (!is_valid) return false;
    memset(workspace, -1, bytes);
    int one = (wanted + 1) % 3, other = (wanted + 2) % 3;
    std::vector<double> a = read(one, data[one]), b = read(other, data[other]),
                        sums(tensor[wanted]->count());
    each_term([&](const int64_t *at) { sums[at[wanted]] += a[at[one]] * b[at[other]]; });
    for (int64_t i = 0; i < tensor[wanted]->count(); i++) {
      void *out = tg_advance(data[wanted], dtype, i);
      tg_store_real(out, dtype,
                    scale * sums[i] + (kept == 0 ? 0 : kept * tg_load_real(out, dtype)));
    }
    return true;
  }

  // A graph keeps nothing of the caller's descriptors and factors.
  cudnnStatus_t run(cudnnHandle_t handle, int wanted, std::vector<const void *> data,
                    const void *alpha, const void *beta, void *workspace, size_t bytes) const {
    size_t needed = 0;
    if (cudnnStatus_t status = size_workspace(&needed)) return status;
    tg_dtype factors = tensor[X]->dtype() == TG_FLOAT64 ? TG_FLOAT64 : TG_FLOAT32;
    double scale = tg_load_real(alpha, factors), kept = tg_load_real(beta, factors);
    auto work = [=, x = *tensor[X], w = *tensor[W], y = *tensor[Y], settings = how] {
      return problem{{&x, &w, &y}, settings}.compute(wanted, data, scale, kept, workspace, bytes);
    };
    library_calls++;
    return bytes >= needed && enqueue(handle->stream, work) ? CUDNN_STATUS_SUCCESS
                                                            : CUDNN_STATUS_BAD_PARAM;
  }
};

template <class T> cudnnStatus_t create(T **made) {
  *made = new T{};
  return CUDNN_STATUS_SUCCESS;
}

template <class T> cudnnStatus_t destroy(T *made) {
  delete made;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t require(bool is_valid) {
  return is_valid ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}
} // namespace

const char *cudnnGetErrorString(cudnnStatus_t) { return "the emulated cuDNN refused a call"; }

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
  *tensor = {type, {n, c, h, w}};
  if (1.0 * n * c * h * w > INT32_MAX) return CUDNN_STATUS_NOT_SUPPORTED;
  return require(n > 0 && c > 0 && h > 0 && w > 0);
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  return cudnnSetTensor4dDescriptor(filter, format, type, k, c, h, w);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convolution, int pad_h,
                                              int pad_w, int u, int v, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t,
                                              cudnnDataType_t compute_type) {
  *convolution = {{pad_h, pad_w}, {u, v}, {dilation_h, dilation_w}, compute_type};
  return require(pad_h >= 0 && pad_w >= 0 && u > 0 && v > 0 && dilation_h > 0 && dilation_w > 0);
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convolution, int groups) {
  convolution->groups = groups;
  return require(groups > 0);
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convolution,
                                          cudnnMathType_t math) {
  convolution->math = math;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t, cudnnTensorDescriptor_t x,
                                                      cudnnFilterDescriptor_t w,
                                                      cudnnConvolutionDescriptor_t convolution,
                                                      cudnnTensorDescriptor_t y,
                                                      cudnnConvolutionFwdAlgo_t algorithm,
                                                      size_t *bytes) {
  return problem{{x, w, y}, *convolution, algorithm}.size_workspace(bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t, cudnnFilterDescriptor_t w,
                                                           cudnnTensorDescriptor_t y,
                                                           cudnnConvolutionDescriptor_t convolution,
                                                           cudnnTensorDescriptor_t x,
                                                           cudnnConvolutionBwdDataAlgo_t algorithm,
                                                           size_t *bytes) {
  return problem{{x, w, y}, *convolution, algorithm}.size_workspace(bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t w,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t *bytes) {
  return problem{{x, w, y}, *convolution, algorithm}.size_workspace(bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t x, const void *x_data,
                                      cudnnFilterDescriptor_t w, const void *w_data,
                                      cudnnConvolutionDescriptor_t convolution,
                                      cudnnConvolutionFwdAlgo_t algorithm, void *workspace,
                                      size_t bytes, const void *beta, cudnnTensorDescriptor_t y,
                                      void *y_data) {
  return problem{{x, w, y}, *convolution, algorithm}.run(handle, Y, {x_data, w_data, y_data}, alpha,
                                                         beta, workspace, bytes);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t w, const void *w_data,
                                           cudnnTensorDescriptor_t y, const void *y_data,
                                           cudnnConvolutionDescriptor_t convolution,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void *workspace,
                                           size_t bytes, const void *beta,
                                           cudnnTensorDescriptor_t x, void *x_data) {
  return problem{{x, w, y}, *convolution, algorithm}.run(handle, X, {x_data, w_data, y_data}, alpha,
                                                         beta, workspace, bytes);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                             cudnnTensorDescriptor_t x, const void *x_data,
                                             cudnnTensorDescriptor_t y, const void *y_data,
                                             cudnnConvolutionDescriptor_t convolution,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm,
                                             void *workspace, size_t bytes, const void *beta,
                                             cudnnFilterDescriptor_t w, void *w_data) {
  return problem{{x, w, y}, *convolution, algorithm}.run(handle, W, {x_data, w_data, y_data}, alpha,
                                                         beta, workspace, bytes);
}

#define AS(name, function) \
  { #name, reinterpret_cast < void *>(static_cast <decltype(&(name))>(function)) }
#define OWN(name) AS(name, name)

void *find_in_cudnn(const char *name) {
  const std::map<std::string, void *> functions = {
      AS(cudnnCreate, create),
      AS(cudnnCreateTensorDescriptor, create),
      AS(cudnnCreateFilterDescriptor, create),
      AS(cudnnCreateConvolutionDescriptor, create),
      AS(cudnnDestroy, destroy),
      AS(cudnnDestroyTensorDescriptor, destroy),
      AS(cudnnDestroyFilterDescriptor, destroy),
      AS(cudnnDestroyConvolutionDescriptor, destroy),
      OWN(cudnnGetErrorString),
      OWN(cudnnSetStream),
      OWN(cudnnSetTensor4dDescriptor),
      OWN(cudnnSetFilter4dDescriptor),
      OWN(cudnnSetConvolution2dDescriptor),
      OWN(cudnnSetConvolutionGroupCount),
      OWN(cudnnSetConvolutionMathType),
      OWN(cudnnGetConvolutionForwardWorkspaceSize),
      OWN(cudnnGetConvolutionBackwardDataWorkspaceSize),
      OWN(cudnnGetConvolutionBackwardFilterWorkspaceSize),
      OWN(cudnnConvolutionForward),
      OWN(cudnnConvolutionBackwardData),
      OWN(cudnnConvolutionBackwardFilter),
  };
  return functions.count(name) ? functions.at(name) : nullptr;
}
