// Cross-entropy from logits and labels, in one launch each way. A row with a bad label is ignored.
#include "kernels/cuda/common/faults.cuh"
#include "kernels/cuda/reductions/rows.cuh"

namespace {
enum { OUT, COUNT, LOGITS, LABELS };                 // the forward op's operands
enum { GRADIENT = COUNT, SAVED_COUNT = LABELS + 1 }; // where the backward op's differ

template <class T> struct loss_job {
  dense_rows rows;
  tg_loss_settings settings;
  reporter faults;
  T *out;
  const T *logits;
  const int64_t *labels;
  int64_t *count;
  const T *gradient;
  real_of<T> *losses; // each row's, before they are totalled
};
} // namespace

// Where the row's label points in the logits, or -1 if the row does not count.
template <class T>
static TG_DEVICE int64_t find_target(const loss_job<T> &job, const row_share &share) {
  if (!share.exists || job.labels[share.row] == job.settings.ignored_label) return -1;
  int64_t label = job.labels[share.row];
  return job.faults.accepts_index(label, share.row, job.rows.length) ? share.begin + label - 1 : -1;
}

// True in the one block that gets here last, which then sees what all the others wrote.
static TG_DEVICE bool finishes_last(ledger *books) {
  __shared__ bool is_last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0)
    is_last = atomicInc(&books->finished_blocks, gridDim.x - 1) == gridDim.x - 1;
  __syncthreads();
  __threadfence();
  return is_last;
}

template <class T> static TG_DEVICE void total_losses(const loss_job<T> &job) {
  const team block = {THREADS, 1};
  const volatile real_of<T> *losses = job.losses;
  double total = 0;
  int64_t count = 0;
  for (int64_t row = threadIdx.x; row < job.rows.count; row += THREADS) {
    total += losses[row];
    count += job.labels[row] != job.settings.ignored_label;
  }
  total = block.sum(total);
  count = block.sum(count);
  if (threadIdx.x != 0) return;
  *job.count = count;
  if (job.settings.reduction == TG_REDUCTION_MEAN) total /= static_cast<double>(count);
  if (job.settings.reduction != TG_REDUCTION_NONE)
    *job.out = static_cast<T>(static_cast<real_of<T>>(total));
}

template <class T> TG_KERNEL cross_entropy(const __grid_constant__ loss_job<T> job) {
  job.rows.each([&](const row_share &share) {
    exponentials<T> row(share, job.logits);
    if (!share.leads()) return;
    int64_t target = find_target(job, share);
    real_of<T> loss =
        target < 0 ? 0 : log(row.total) - (static_cast<real_of<T>>(job.logits[target]) - row.peak);
    job.losses[share.row] = loss;
    if (job.settings.reduction == TG_REDUCTION_NONE) job.out[share.row] = static_cast<T>(loss);
  });
  if (finishes_last(job.faults.books)) total_losses(job);
}

template <class T> TG_KERNEL cross_entropy_backward(const __grid_constant__ loss_job<T> job) {
  using real = real_of<T>;
  tg_reduction reduction = job.settings.reduction;
  job.rows.each([&](const row_share &share) {
    exponentials<T> row(share, job.logits);
    if (!share.exists) return;
    int64_t target = find_target(job, share);
    auto g = static_cast<real>(job.gradient[reduction == TG_REDUCTION_NONE ? share.row : 0]);
    if (reduction == TG_REDUCTION_MEAN) g /= static_cast<real>(*job.count);
    real scale = g / row.total;
    share.each_span<T>([&](auto span) {
      auto x = span.read(job.logits);
      span.write(job.out, [&](int i) {
        return target < 0 ? 0
                          : exp(x.value[i] - row.peak) * scale - (span.first + i == target ? g : 0);
      });
    });
  });
}

template <class T> static bool run(tg_queue *queue, const tg_task *task) {
  bool is_forward = task->op == TG_OP_cross_entropy;
  T *out = data_of<T>(task, OUT), *logits = data_of<T>(task, LOGITS);
  loss_job<T> job = {
      dense_rows::of<T>(task->size[0], task->size[1], {logits, is_forward ? nullptr : out}),
      task->settings.loss,
      make_reporter(queue, task->op),
      out,
      logits,
      data_of<int64_t>(task, LABELS),
      data_of<int64_t>(task, is_forward ? int{COUNT} : int{SAVED_COUNT})};
  if (!is_forward) {
    job.gradient = data_of<T>(task, GRADIENT);
    return launch(queue, cross_entropy_backward<T>, job.rows.blocks(), job);
  }
  job.losses = static_cast<real_of<T> *>(
      borrow_scratch(queue, task->op, job.rows.count * sizeof *job.losses));
  return job.losses && launch(queue, cross_entropy<T>, job.rows.blocks(), job);
}

bool run_loss(tg_queue *queue, const tg_task *task) {
  return with_float_type(task->dtype,
                         [&](auto sample) { return run<decltype(sample)>(queue, task); });
}
