// Convolutions go to cuDNN. Direct kernels take those that are too thin for its matrix products,
// and whatever it refuses.
#include <numeric>

#include "kernels/cuda/common/element.cuh"
#include "kernels/cuda/common/team.cuh"
#include "kernels/cuda/windows/cudnn.cuh"

namespace {
enum { OUT, X, OTHER, BIAS };
enum { IMAGES, IMAGE_CHANNELS, RESULT_CHANNELS };

// The direct kernels are bound by their arithmetic on positions, so `Index` is int where it can be.
template <class Index> struct sliding {
  Index image, result, kernel, stride, padding, dilation;

  explicit sliding(const tg_sliding &s)
      : image(s.image), result(s.result), kernel(s.kernel), stride(s.stride), padding(s.padding),
        dilation(s.dilation) {}
};

template <class T, class Index> struct convolution_job {
  sliding<Index> down, across;
  Index images, groups, inputs, outputs; // the last two are a group's image and result channels
  int64_t count;                         // of the output's elements
  int sharers;                           // the threads that share a plane in `find_slopes`
  bool accumulates;
  T *out;
  const T *x, *other, *bias;

  TG_DEVICE Index image_row(Index image, Index group, Index input, Index y) const {
    return (((image * groups + group) * inputs + input) * down.image + y) * across.image;
  }
  TG_DEVICE Index result_row(Index image, Index group, Index output, Index y) const {
    return (((image * groups + group) * outputs + output) * down.result + y) * across.result;
  }
  TG_DEVICE Index weight_row(Index group, Index output, Index input, Index y) const {
    return (((group * outputs + output) * inputs + input) * down.kernel + y) * across.kernel;
  }
  TG_DEVICE real_of<T> product(Index in_x, Index in_other) const {
    return static_cast<real_of<T>>(x[in_x]) * static_cast<real_of<T>>(other[in_other]);
  }
  TG_DEVICE real_of<T> bias_at(Index channel) const {
    return bias ? static_cast<real_of<T>>(bias[channel]) : 0;
  }
};
} // namespace

// Takes the lowest digit, of the given base, off a position.
template <class Index> static TG_DEVICE Index take(Index &position, Index base) {
  Index whole = position;
  position /= base;
  return whole - position * base;
}

// The element under a result's tap, or -1 for the padding.
template <class Index>
static TG_DEVICE Index under(const sliding<Index> &s, Index result, Index tap) {
  Index at = result * s.stride + tap * s.dilation - s.padding;
  return at >= 0 && at < s.image ? at : -1;
}

// The result whose tap lies over an element, or -1.
template <class Index> static TG_DEVICE Index over(const sliding<Index> &s, Index at, Index tap) {
  Index start = at + s.padding - tap * s.dilation;
  if (start < 0 || (s.stride > 1 && take(start, s.stride) != 0)) return -1;
  return start < s.result ? start : -1;
}

// A thread sums one result, or if transposed one element of an image.
template <class T, class Index, bool IS_TRANSPOSED>
TG_KERNEL convolve(const __grid_constant__ convolution_job<T, Index> job) {
  Index written = IS_TRANSPOSED ? job.inputs : job.outputs,
        read = IS_TRANSPOSED ? job.outputs : job.inputs;
  for (int64_t i = grid_thread(); i < job.count; i += grid_threads()) {
    auto image = static_cast<Index>(i);
    Index column = take(image, IS_TRANSPOSED ? job.across.image : job.across.result);
    Index row = take(image, IS_TRANSPOSED ? job.down.image : job.down.result);
    Index own = take(image, written), group = take(image, job.groups);
    real_of<T> total = 0;
    for (Index channel = 0; channel < read; channel++) {
      for (Index down = 0; down < job.down.kernel; down++) {
        Index y = IS_TRANSPOSED ? over(job.down, row, down) : under(job.down, row, down);
        Index source = IS_TRANSPOSED ? job.result_row(image, group, channel, y)
                                     : job.image_row(image, group, channel, y);
        Index weights = IS_TRANSPOSED ? job.weight_row(group, channel, own, down)
                                      : job.weight_row(group, own, channel, down);
        for (Index across = 0; y >= 0 && across < job.across.kernel; across++) {
          Index x =
              IS_TRANSPOSED ? over(job.across, column, across) : under(job.across, column, across);
          if (x >= 0) total += job.product(source + x, weights + across);
        }
      }
    }
    job.out[i] = static_cast<T>(total + job.bias_at(group * written + own));
  }
}

// A block sums one weight's gradient. Each thread keeps to its places in the plane; where that is
// small, teams take the images in turn.
template <class T, class Index>
TG_KERNEL find_slopes(const __grid_constant__ convolution_job<T, Index> job) {
  team sharers = {job.sharers, 1};
  for (int64_t i = blockIdx.x; i < job.count; i += gridDim.x) {
    auto group = static_cast<Index>(i);
    Index across = take(group, job.across.kernel), down = take(group, job.down.kernel);
    Index input = take(group, job.inputs), output = take(group, job.outputs);
    double total = 0;
    for (int64_t place = sharers.member(); place < job.down.result * job.across.result;
         place += sharers.size) {
      Index row = static_cast<Index>(place), column = take(row, job.across.result);
      Index y = under(job.down, row, down), x = under(job.across, column, across);
      Index images = y >= 0 && x >= 0 ? job.images : 0;
      real_of<T> part = 0;
#pragma unroll 4
      for (Index image = sharers.number(); image < images; image += sharers.per_block())
        part += job.product(job.image_row(image, group, input, y) + x,
                            job.result_row(image, group, output, row) + column);
      total += part;
    }
    total = team{THREADS, 1}.sum(total);
    if (threadIdx.x != 0) continue;
    if (job.accumulates) total += static_cast<real_of<T>>(job.out[i]);
    job.out[i] = static_cast<T>(static_cast<real_of<T>>(total));
  }
}

static bool finds_slopes(const tg_task *task) {
  return task->op == TG_OP_convolution_weight_backward;
}

template <class T, class Index>
static bool launch_directly(tg_queue *queue, const tg_task *task, bool accumulates) {
  const tg_windows_settings &w = task->settings.windows;
  convolution_job<T, Index> job = {sliding<Index>(w.down),
                                   sliding<Index>(w.across),
                                   static_cast<Index>(task->size[IMAGES]),
                                   static_cast<Index>(w.groups),
                                   static_cast<Index>(task->size[IMAGE_CHANNELS] / w.groups),
                                   static_cast<Index>(task->size[RESULT_CHANNELS] / w.groups),
                                   count_elements(task, OUT),
                                   power_of_two_for(w.down.result * w.across.result, THREADS),
                                   accumulates,
                                   data_of<T>(task, OUT),
                                   data_of<T>(task, X),
                                   data_of<T>(task, OTHER),
                                   data_of<T>(task, BIAS)};
  if (finds_slopes(task)) return launch(queue, find_slopes<T, Index>, job.count, job);
  return launch(
      queue, task->op == TG_OP_convolution ? convolve<T, Index, false> : convolve<T, Index, true>,
      blocks_for(job.count), job);
}

// These add the bias themselves, so `accumulates` counts only for the weights' gradient.
static bool run_directly(tg_queue *queue, const tg_task *task, bool accumulates) {
  bool fits = fits_in_ints(task) && task->size[IMAGES] <= INT_MAX - THREADS;
  return with_float_type(task->dtype, [&](auto sample) {
    using T = decltype(sample);
    return (fits ? launch_directly<T, int> : launch_directly<T, int64_t>)(queue, task, accumulates);
  });
}

static bool spread_bias(tg_queue *queue, const tg_task *task) {
  int64_t images = task->size[IMAGES],
          channels = task->size[task->op == TG_OP_convolution ? RESULT_CHANNELS : IMAGE_CHANNELS],
          plane = count_elements(task, OUT) / images / channels;
  tg_task copy = {TG_OP_copy, task->dtype, plane > 1 ? 3 : 2, 2, {images, channels, plane}};
  copy.operand[0] = {task->operand[OUT].data, task->dtype, false, {}, {channels * plane, plane, 1}};
  copy.operand[1] = {data_of<void>(task, BIAS), task->dtype, false, {}, {0, 1, 0}};
  return run_copy(queue, &copy);
}

static int64_t elements_per_image(const tg_task *task, int operand) {
  bool is_weights = operand == (finds_slopes(task) ? OUT : OTHER);
  return is_weights ? 0 : count_elements(task, operand) / task->size[IMAGES];
}

static tg_task some_images(const tg_task *task, int64_t first, int64_t count) {
  tg_task part = *task;
  part.size[IMAGES] = count;
  for (int i : {OUT, X, OTHER}) {
    part.operand[i].data =
        tg_advance(task->operand[i].data, task->dtype, first * elements_per_image(task, i));
  }
  return part;
}

// About half of the images, such that the others' output is aligned; or 0 if there is no such cut.
static int64_t find_cut(const tg_task *task) {
  int64_t bytes = elements_per_image(task, OUT) * static_cast<int64_t>(tg_dtype_size(task->dtype));
  int64_t unit = TENSOR_ALIGNMENT / std::gcd(bytes, TENSOR_ALIGNMENT);
  int64_t cut = tg_divide_up(task->size[IMAGES], 2 * unit) * unit;
  return cut < task->size[IMAGES] ? cut : 0;
}

// A batch that is too large for cuDNN goes in halves, as the direct kernels are far slower. With
// `accumulates`, the output already holds the bias, or the slopes of earlier parts.
static bool run_in_parts(tg_queue *queue, const tg_task *task, bool accumulates) {
  cudnn_answer answer = cudnn_answer::TOO_LARGE;
  if (fits_in_ints(task) && !convolve_with_cudnn(queue, task, accumulates, &answer)) return false;
  if (answer == cudnn_answer::DONE) return true;
  int64_t cut = find_cut(task);
  if (answer == cudnn_answer::REFUSED || cut == 0) return run_directly(queue, task, accumulates);
  tg_task first = some_images(task, 0, cut),
          rest = some_images(task, cut, task->size[IMAGES] - cut);
  return run_in_parts(queue, &first, accumulates) &&
         run_in_parts(queue, &rest, accumulates || finds_slopes(task));
}

// Depthwise convolutions are thin, and so is one of a single channel under a small window.
static bool is_thin(const tg_task *task) {
  constexpr int64_t FEW_TAPS = 32;
  const tg_windows_settings &w = task->settings.windows;
  return task->size[IMAGE_CHANNELS] == w.groups &&
         (w.groups > 1 || w.down.kernel * w.across.kernel <= FEW_TAPS);
}

// cuDNN adds to the bias rather than the reverse, so that a half type is rounded once.
bool run_convolution(tg_queue *queue, const tg_task *task) {
  if (is_thin(task) || count_elements(task, X) == 0 || count_elements(task, OTHER) == 0)
    return run_directly(queue, task, false);
  bool has_bias = data_of<void>(task, BIAS);
  return (!has_bias || spread_bias(queue, task)) && run_in_parts(queue, task, has_bias);
}
