// Only cuDNN's implicit matrix products are used. They repeat exactly, unlike those that add
// atomically, and round as a plain sum does, unlike its FFT and Winograd transforms.
#include "kernels/cuda/windows/cudnn.cuh"

#if __has_include(<cudnn.h>)
#include <cudnn.h>
#endif

#if CUDNN_MAJOR < 9
bool convolve_with_cudnn(tg_queue *queue, const tg_task *, bool, bool, cudnn_answer *) {
  return fail(queue,
              "tg was built without cuDNN 9, which convolution needs; set CUDNN_ROOT and rebuild");
}

void close_cudnn(tg_queue *) {}
#else
#include <array>
#include <map>

#include "kernels/cuda/common/layout.cuh"
#include "kernels/cuda/library.cuh"
#include "kernels/cuda/products/blas.cuh"

namespace {
enum { OUT, X, OTHER };
enum { IMAGES, IMAGE_CHANNELS, RESULT_CHANNELS };

constexpr size_t ALIGNMENT = 256, MOST_WORKSPACE = size_t{2} << 30, MOST_PLANS = 1024;

struct library : shared_library {
  using shared_library::shared_library;

  TG_LIBRARY_FUNCTION(cudnn, GetErrorString);
  TG_LIBRARY_FUNCTION(cudnn, Create);
  TG_LIBRARY_FUNCTION(cudnn, Destroy);
  TG_LIBRARY_FUNCTION(cudnn, SetStream);
  TG_LIBRARY_FUNCTION(cudnn, CreateTensorDescriptor);
  TG_LIBRARY_FUNCTION(cudnn, SetTensor4dDescriptor);
  TG_LIBRARY_FUNCTION(cudnn, DestroyTensorDescriptor);
  TG_LIBRARY_FUNCTION(cudnn, CreateFilterDescriptor);
  TG_LIBRARY_FUNCTION(cudnn, SetFilter4dDescriptor);
  TG_LIBRARY_FUNCTION(cudnn, DestroyFilterDescriptor);
  TG_LIBRARY_FUNCTION(cudnn, CreateConvolutionDescriptor);
  TG_LIBRARY_FUNCTION(cudnn, SetConvolution2dDescriptor);
  TG_LIBRARY_FUNCTION(cudnn, SetConvolutionGroupCount);
  TG_LIBRARY_FUNCTION(cudnn, SetConvolutionMathType);
  TG_LIBRARY_FUNCTION(cudnn, DestroyConvolutionDescriptor);
  TG_LIBRARY_FUNCTION(cudnn, GetConvolutionForwardWorkspaceSize);
  TG_LIBRARY_FUNCTION(cudnn, GetConvolutionBackwardDataWorkspaceSize);
  TG_LIBRARY_FUNCTION(cudnn, GetConvolutionBackwardFilterWorkspaceSize);
  TG_LIBRARY_FUNCTION(cudnn, ConvolutionForward);
  TG_LIBRARY_FUNCTION(cudnn, ConvolutionBackwardData);
  TG_LIBRARY_FUNCTION(cudnn, ConvolutionBackwardFilter);
};

const library &cudnn() {
  static const library opened("cudnn", CUDNN_MAJOR);
  return opened;
}

struct plan {
  cudnnTensorDescriptor_t images = nullptr, results = nullptr;
  cudnnFilterDescriptor_t weights = nullptr;
  cudnnConvolutionDescriptor_t convolution = nullptr;
  cudnnConvolutionFwdAlgo_t forward = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  size_t workspace = 0;
  bool is_supported = false;

  plan() = default;
  plan(const plan &) = delete;
  ~plan() {
    if (images) (void)cudnn().DestroyTensorDescriptor(images);
    if (results) (void)cudnn().DestroyTensorDescriptor(results);
    if (weights) (void)cudnn().DestroyFilterDescriptor(weights);
    if (convolution) (void)cudnn().DestroyConvolutionDescriptor(convolution);
  }
};

using plan_key = std::array<int64_t, 17>;
} // namespace

struct cudnn_state {
  cudnnHandle_t handle = nullptr;
  std::map<plan_key, plan> plans;
};

#define TG_CUDNN_TRY(call) \
  if (cudnnStatus_t status = cudnn().call; status != CUDNN_STATUS_SUCCESS) return status

static bool is_refusal(cudnnStatus_t status) {
  return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED;
}

static bool succeeded(tg_queue *queue, tg_op op, cudnnStatus_t status) {
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)
    return tg_queue_fail(queue, tg_fault_of(TG_FAULT_MEMORY, op));
  return status == CUDNN_STATUS_SUCCESS || fail(queue, cudnn().GetErrorString(status));
}

void close_cudnn(tg_queue *queue) {
  gpu &g = gpu_of(queue);
  if (g.cudnn && g.cudnn->handle) (void)cudnn().Destroy(g.cudnn->handle);
  delete g.cudnn;
  g.cudnn = nullptr;
}

static bool open_cudnn(tg_queue *queue, tg_op op) {
  gpu &g = gpu_of(queue);
  if (g.cudnn) return true;
  if (!cudnn().is_whole(queue, "convolution needs cuDNN")) return false;
  g.cudnn = new cudnn_state;
  cudnnHandle_t handle = nullptr;
  if (succeeded(queue, op, cudnn().Create(&handle))) g.cudnn->handle = handle;
  if (g.cudnn->handle && succeeded(queue, op, cudnn().SetStream(handle, g.stream))) return true;
  close_cudnn(queue);
  return false;
}

static cudnnDataType_t data_type(tg_dtype dtype) {
  if (tg_is_half(dtype)) return dtype == TG_FLOAT16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  return dtype == TG_FLOAT32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

// cuDNN's default lets float32 be rounded to TF32.
static cudnnMathType_t math_type(tg_dtype dtype, bool allow_tf32) {
  if (tg_is_half(dtype)) return CUDNN_TENSOR_OP_MATH;
  return dtype == TG_FLOAT32 && !allow_tf32 ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH;
}

static int narrow(int64_t value) { return static_cast<int>(value); }

static cudnnStatus_t describe_tensor(cudnnTensorDescriptor_t *tensor, const tg_task *task,
                                     int channels, int64_t height, int64_t width) {
  TG_CUDNN_TRY(CreateTensorDescriptor(tensor));
  return cudnn().SetTensor4dDescriptor(*tensor, CUDNN_TENSOR_NCHW, data_type(task->dtype),
                                       narrow(task->size[IMAGES]), narrow(task->size[channels]),
                                       narrow(height), narrow(width));
}

static cudnnStatus_t describe(plan &p, const tg_task *task, bool allow_tf32) {
  const tg_windows_settings &w = task->settings.windows;
  cudnnStatus_t status =
      describe_tensor(&p.images, task, IMAGE_CHANNELS, w.down.image, w.across.image);
  if (status == CUDNN_STATUS_SUCCESS)
    status = describe_tensor(&p.results, task, RESULT_CHANNELS, w.down.result, w.across.result);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  TG_CUDNN_TRY(CreateFilterDescriptor(&p.weights));
  TG_CUDNN_TRY(SetFilter4dDescriptor(p.weights, data_type(task->dtype), CUDNN_TENSOR_NCHW,
                                     narrow(task->size[RESULT_CHANNELS]),
                                     narrow(task->size[IMAGE_CHANNELS] / w.groups),
                                     narrow(w.down.kernel), narrow(w.across.kernel)));
  TG_CUDNN_TRY(CreateConvolutionDescriptor(&p.convolution));
  TG_CUDNN_TRY(SetConvolution2dDescriptor(
      p.convolution, narrow(w.down.padding), narrow(w.across.padding), narrow(w.down.stride),
      narrow(w.across.stride), narrow(w.down.dilation), narrow(w.across.dilation),
      CUDNN_CROSS_CORRELATION, task->dtype == TG_FLOAT64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT));
  TG_CUDNN_TRY(SetConvolutionGroupCount(p.convolution, narrow(w.groups)));
  return cudnn().SetConvolutionMathType(p.convolution, math_type(task->dtype, allow_tf32));
}

static cudnnStatus_t size_workspace(cudnnHandle_t handle, plan &p, tg_op op) {
  if (op == TG_OP_convolution) {
    return cudnn().GetConvolutionForwardWorkspaceSize(handle, p.images, p.weights, p.convolution,
                                                      p.results, p.forward, &p.workspace);
  }
  if (op == TG_OP_conv_transpose) {
    return cudnn().GetConvolutionBackwardDataWorkspaceSize(
        handle, p.weights, p.results, p.convolution, p.images, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,
        &p.workspace);
  }
  return cudnn().GetConvolutionBackwardFilterWorkspaceSize(
      handle, p.images, p.results, p.convolution, p.weights, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
      &p.workspace);
}

static cudnnStatus_t make_plan(cudnnHandle_t handle, plan &p, const tg_task *task,
                               bool allow_tf32) {
  cudnnStatus_t status = describe(p, task, allow_tf32);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  status = size_workspace(handle, p, task->op);
  if (!is_refusal(status) || task->op != TG_OP_convolution) return status;
  p.forward = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
  return size_workspace(handle, p, task->op);
}

static plan_key key_of(const tg_task *task, bool allow_tf32) {
  const tg_windows_settings &w = task->settings.windows;
  return {task->op,
          task->dtype,
          allow_tf32,
          task->size[IMAGES],
          task->size[IMAGE_CHANNELS],
          task->size[RESULT_CHANNELS],
          w.groups,
          w.down.image,
          w.down.kernel,
          w.down.stride,
          w.down.padding,
          w.down.dilation,
          w.across.image,
          w.across.kernel,
          w.across.stride,
          w.across.padding,
          w.across.dilation};
}

// NULL, with a fault, if cuDNN fails.
static plan *find_plan(tg_queue *queue, const tg_task *task) {
  cudnn_state &state = *gpu_of(queue).cudnn;
  if (state.plans.size() > MOST_PLANS) state.plans.clear();
  auto [entry, is_new] = state.plans.try_emplace(key_of(task, queue->allow_tf32));
  if (!is_new) return &entry->second;
  cudnnStatus_t status = make_plan(state.handle, entry->second, task, queue->allow_tf32);
  entry->second.is_supported = status == CUDNN_STATUS_SUCCESS;
  if (is_refusal(status) || succeeded(queue, task->op, status)) return &entry->second;
  state.plans.erase(entry);
  return nullptr;
}

static cudnnStatus_t execute(cudnnHandle_t handle, const plan &p, const tg_task *task,
                             void *const *data, void *workspace, bool accumulates) {
  const void *alpha = scale_factor(task->dtype, true),
             *beta = scale_factor(task->dtype, accumulates);
  if (task->op == TG_OP_convolution) {
    return cudnn().ConvolutionForward(handle, alpha, p.images, data[X], p.weights, data[OTHER],
                                      p.convolution, p.forward, workspace, p.workspace, beta,
                                      p.results, data[OUT]);
  }
  if (task->op == TG_OP_conv_transpose) {
    return cudnn().ConvolutionBackwardData(
        handle, alpha, p.weights, data[OTHER], p.results, data[X], p.convolution,
        CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, workspace, p.workspace, beta, p.images, data[OUT]);
  }
  return cudnn().ConvolutionBackwardFilter(handle, alpha, p.images, data[X], p.results, data[OTHER],
                                           p.convolution, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
                                           workspace, p.workspace, beta, p.weights, data[OUT]);
}

// A view may lack the alignment; then it is copied.
static size_t bytes_to_realign(const tg_task *task, int input) {
  if (is_aligned(task->operand[input].data, TENSOR_ALIGNMENT)) return 0;
  return round_up(count_elements(task, input) * tg_dtype_size(task->dtype), ALIGNMENT);
}

static bool copy_input(tg_queue *queue, const tg_task *task, int input, void *to) {
  tg_task copy = {TG_OP_copy, task->dtype, 1, 2, {count_elements(task, input)}};
  copy.operand[0] = {to, task->dtype, false, {}, {1}};
  copy.operand[1] = {task->operand[input].data, task->dtype, false, {}, {1}};
  return run_copy(queue, &copy);
}

static bool run_plan(tg_queue *queue, const tg_task *task, plan &p, bool accumulates) {
  size_t used = round_up(p.workspace, ALIGNMENT),
         bytes = used + bytes_to_realign(task, X) + bytes_to_realign(task, OTHER);
  char *scratch = static_cast<char *>(borrow_scratch(queue, task->op, bytes));
  if (!scratch) return false;
  void *data[] = {task->operand[OUT].data, task->operand[X].data, task->operand[OTHER].data};
  for (int input : {X, OTHER}) {
    if (bytes_to_realign(task, input) == 0) continue;
    data[input] = scratch + used;
    used += bytes_to_realign(task, input);
    if (!copy_input(queue, task, input, data[input])) return false;
  }
  cudnnStatus_t status = execute(gpu_of(queue).cudnn->handle, p, task, data, scratch, accumulates);
  p.is_supported = !is_refusal(status);
  return !p.is_supported || succeeded(queue, task->op, status);
}

bool convolve_with_cudnn(tg_queue *queue, const tg_task *task, bool accumulates,
                         cudnn_answer *answer) {
  return minding_memory(queue, [&] {
    plan *p = open_cudnn(queue, task->op) ? find_plan(queue, task) : nullptr;
    if (!p) return false;
    *answer = cudnn_answer::TOO_LARGE;
    if (p->is_supported && p->workspace > MOST_WORKSPACE) return true;
    if (p->is_supported && !run_plan(queue, task, *p, accumulates)) return false;
    *answer = p->is_supported ? cudnn_answer::DONE : cudnn_answer::REFUSED;
    return true;
  });
}
#endif
