// Writing or adding through an index tensor. Writes first settle which index is the last to name
// each place. Additions are atomic, so float sums at a repeated index may round differently each
// run.
#include "kernels/cuda/common/element.cuh"
#include "kernels/cuda/common/faults.cuh"
#include "kernels/cuda/common/layout.cuh"

namespace {
enum { OUT, INDEX, SOURCE, CLAIM };
enum step { CLEAR_CLAIMS, MAKE_CLAIMS, WRITE, ADD };

template <class T> struct scatter_job {
  layout<4> axes;
  T *out;
  const int64_t *indices;
  const T *source; // NULL for a constant
  T constant;
  unsigned long long *claims; // for each place, the last position that names it
  int64_t claim_jump;
  unsigned long long *tenants; // if claims are hashed: for each slot, its place plus 1, or 0
  int slot_bits;
  tg_indexed_settings indexed;
  reporter faults;
};
} // namespace

template <class T> static TG_DEVICE void add_within_word(T *place, T value) {
  size_t skew = reinterpret_cast<uintptr_t>(place) % sizeof(unsigned);
  auto *word = reinterpret_cast<unsigned *>(reinterpret_cast<char *>(place) - skew);
  for (unsigned expected = 1, seen = 0; seen != expected;) {
    unsigned updated = expected = seen;
    T part;
    memcpy(&part, reinterpret_cast<char *>(&updated) + skew, sizeof part);
    part = formulas<T>::formula_add(part, value);
    memcpy(reinterpret_cast<char *>(&updated) + skew, &part, sizeof part);
    seen = atomicCAS(word, expected, updated);
  }
}

template <class T> static TG_DEVICE void add_atomically(T *place, T value) {
  if constexpr (std::is_same_v<T, int64_t>) {
    atomicAdd(reinterpret_cast<unsigned long long *>(place),
              static_cast<unsigned long long>(value));
  } else if constexpr (sizeof(T) >= sizeof(unsigned)) {
    atomicAdd(place, value);
  } else {
    add_within_word(place, value);
  }
}

// Where a place's claim is. The first to ask for a hashed one takes the next free slot.
template <step STEP, class T>
static TG_DEVICE int64_t find_claim(const scatter_job<T> &job, int64_t place) {
  if (!job.tenants) return place;
  constexpr uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15;
  auto tenant = static_cast<unsigned long long>(place) + 1;
  for (uint64_t slot = tenant * GOLDEN_RATIO >> (64 - job.slot_bits);; slot++) {
    slot &= (uint64_t{1} << job.slot_bits) - 1;
    auto found =
        STEP == MAKE_CLAIMS ? atomicCAS(&job.tenants[slot], 0ULL, tenant) : job.tenants[slot];
    if (found == 0 || found == tenant) return static_cast<int64_t>(slot);
  }
}

template <class T, step STEP> TG_KERNEL scatter(const __grid_constant__ scatter_job<T> job) {
  for (int64_t point = grid_thread(); point < job.axes.points; point += grid_threads()) {
    auto at = job.axes.locate(point);
    int64_t index = job.indices[at.offset[INDEX]];
    if (!job.faults.accepts_index(index, at.offset[INDEX], job.indexed.size)) continue;
    auto position = static_cast<unsigned long long>(at.offset[INDEX]);
    int64_t claim = find_claim<STEP>(job, at.offset[CLAIM] + (index - 1) * job.claim_jump);
    T *place = job.out + at.offset[OUT] + (index - 1) * job.indexed.stride;
    T value = job.source ? job.source[at.offset[SOURCE]] : job.constant;
    if constexpr (STEP == CLEAR_CLAIMS) job.claims[claim] = 0;
    if constexpr (STEP == MAKE_CLAIMS) atomicMax(&job.claims[claim], position);
    if constexpr (STEP == ADD) add_atomically(place, value);
    if (STEP == WRITE && (!job.claims || job.claims[claim] == position)) *place = value;
  }
}

template <class T> static scatter_job<T> make_job(tg_queue *queue, const tg_task *task) {
  const tg_operand &source = task->operand[SOURCE];
  scatter_job<T> job = {layout<4>(task), data_of<T>(task, OUT), data_of<int64_t>(task, INDEX),
                        source.is_constant ? nullptr : static_cast<const T *>(source.data)};
  if (source.is_constant) memcpy(&job.constant, &source.constant, sizeof(T));
  job.indexed = task->settings.indexed;
  job.faults = make_reporter(queue, task->op);
  return job;
}

// There is a claim for each index value along each line of indices. Where the output moves and the
// index does not, a whole slice shares one.
template <class T> static int64_t lay_out_claims(scatter_job<T> *job) {
  int64_t lines = 1;
  for (int a = job->axes.axes - 1; a >= 0; a--) {
    auto &axis = job->axes.along[a];
    if (axis.stride[OUT] == 0 || axis.stride[INDEX] == 0) continue;
    axis.stride[CLAIM] = lines;
    lines *= axis.size;
  }
  job->claim_jump = lines;
  return lines * job->indexed.size;
}

// A few indices into a great tensor get a hash table, which is at most half full.
template <class T> static bool hash_claims(tg_queue *queue, scatter_job<T> *job, int64_t indices) {
  while (int64_t{1} << job->slot_bits < 2 * indices) job->slot_bits++;
  size_t slots = size_t{1} << job->slot_bits, bytes = 2 * slots * sizeof *job->claims;
  job->claims = static_cast<unsigned long long *>(borrow_scratch(queue, job->faults.op, bytes));
  if (!job->claims) return false;
  job->tenants = job->claims + slots;
  return succeeded(queue, cudaMemsetAsync(job->claims, 0, bytes, gpu_of(queue).stream));
}

template <class T> static bool clear_claims(tg_queue *queue, scatter_job<T> *job, int64_t places) {
  job->claims = static_cast<unsigned long long *>(
      borrow_scratch(queue, job->faults.op, places * sizeof *job->claims));
  return job->claims && launch(queue, scatter<T, CLEAR_CLAIMS>, blocks_for(job->axes.points), *job);
}

template <class T> static bool settle_claims(tg_queue *queue, scatter_job<T> *job) {
  constexpr int64_t MOST_PLACES_PER_INDEX = 16;
  int64_t places = lay_out_claims(job);
  layout<4> every_point = job->axes;
  for (int a = 0; a < job->axes.axes; a++) {
    if (job->axes.along[a].stride[INDEX] == 0) job->axes.group(a, job->axes.along[a].size);
  }
  int64_t indices = job->axes.points;
  bool is_well = (places > MOST_PLACES_PER_INDEX * indices ? hash_claims(queue, job, indices)
                                                           : clear_claims(queue, job, places)) &&
                 launch(queue, scatter<T, MAKE_CLAIMS>, blocks_for(indices), *job);
  job->axes = every_point;
  return is_well;
}

template <class Bits> static bool write(tg_queue *queue, const tg_task *task) {
  auto job = make_job<Bits>(queue, task);
  if (job.source && !settle_claims(queue, &job)) return false;
  return launch(queue, scatter<Bits, WRITE>, blocks_for(job.axes.points), job);
}

template <class T> static bool add(tg_queue *queue, const tg_task *task) {
  if constexpr (is_half<T>) { // the planner widens these
    return tg_queue_fail(queue, tg_fault_of(TG_FAULT_UNSUPPORTED, task->op));
  } else {
    auto job = make_job<T>(queue, task);
    return launch(queue, scatter<T, ADD>, blocks_for(job.axes.points), job);
  }
}

bool run_scatter(tg_queue *queue, const tg_task *task) {
  if (tg_scatter_adds(task->op))
    return with_type(task->dtype, [&](auto sample) { return add<decltype(sample)>(queue, task); });
  return with_bits_of(task->dtype, [&](auto bits) { return write<decltype(bits)>(queue, task); });
}
