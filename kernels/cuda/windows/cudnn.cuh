// Convolutions through cuDNN, which is opened on first use.
#ifndef TG_KERNELS_CUDA_WINDOWS_CUDNN_CUH
#define TG_KERNELS_CUDA_WINDOWS_CUDNN_CUH

#include <climits>

#include "kernels/cuda/gpu.cuh"

// The elements of a CONVOLUTION task's output, or of its first or second input.
inline int64_t count_elements(const tg_task *task, int operand) {
  const tg_windows_settings &w = task->settings.windows;
  int64_t images = task->size[0] * task->size[1] * w.down.image * w.across.image;
  int64_t results = task->size[0] * task->size[2] * w.down.result * w.across.result;
  int64_t weights = task->size[2] * (task->size[1] / w.groups) * w.down.kernel * w.across.kernel;
  if (task->op == TG_OP_convolution)
    return operand == 0 ? results : operand == 1 ? images : weights;
  if (task->op == TG_OP_conv_transpose)
    return operand == 0 ? images : operand == 1 ? results : weights;
  return operand == 0 ? weights : operand == 1 ? images : results;
}

// Whether no operand is empty, and an int holds every position. cuDNN needs both.
inline bool fits_in_ints(const tg_task *task) {
  const tg_windows_settings &w = task->settings.windows;
  for (int operand = 0; operand < 3; operand++) {
    if (count_elements(task, operand) == 0 || count_elements(task, operand) > INT_MAX) return false;
  }
  return w.down.image + 2 * w.down.padding <= INT_MAX &&
         w.across.image + 2 * w.across.padding <= INT_MAX;
}

constexpr int64_t TENSOR_ALIGNMENT = 16; // bytes, for tensor cores

// It refuses a task that it has no deterministic way to do. One that would need a great workspace
// is too large.
enum class cudnn_answer { DONE, REFUSED, TOO_LARGE };

// Leaves the bias out; with `accumulates`, adds to what the output holds, which must be aligned.
bool convolve_with_cudnn(tg_queue *queue, const tg_task *task, bool accumulates,
                         cudnn_answer *answer);

void close_cudnn(tg_queue *queue);

#endif
