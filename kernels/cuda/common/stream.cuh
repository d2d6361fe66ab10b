// Reading and writing an elementwise operand, a packet at a time.
#ifndef TG_KERNELS_CUDA_COMMON_STREAM_CUH
#define TG_KERNELS_CUDA_COMMON_STREAM_CUH

#include "kernels/cuda/common/element.cuh"
#include "kernels/cuda/common/layout.cuh"

// The bytes of a packet as they were loaded. Unpacking them waits for memory, so a kernel first
// starts all its loads.
template <int BYTES>
using words = packet<std::conditional_t<BYTES % 4 == 0, uint32_t, uint16_t>, (BYTES + 3) / 4>;

template <class Packet, class Words> TG_DEVICE Packet unpack(const Words &loaded) {
  static_assert(sizeof(Packet) <= sizeof(Words));
  Packet values;
  memcpy(&values, &loaded, sizeof values);
  return values;
}

// The same for a packet that may be a single element.
template <class T, int WIDTH>
using raw_packet = std::conditional_t<WIDTH == 1, packet<T, 1>, words<sizeof(T) * WIDTH>>;

// Runs of up to WIDTH elements, `step` apart. A whole packed run takes one access.
template <class T, int WIDTH> struct stream {
  using values = packet<T, WIDTH>;
  using raw = words<sizeof(values)>;

  T *data;
  int64_t step;
  bool is_packed;

  static stream of(const tg_task *task, int operand) {
    const tg_operand &x = task->operand[operand];
    return {static_cast<T *>(x.data), x.stride[task->axes - 1],
            has_aligned_runs(task, operand, WIDTH)};
  }

  // Elements past `count` are zeros.
  TG_DEVICE raw fetch(int64_t offset, int count) const {
    if (is_packed && count == WIDTH) return *reinterpret_cast<const raw *>(data + offset);
    values each = {};
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      if (i < count) each.value[i] = data[offset + i * step];
    }
    return unpack<raw>(each);
  }

  TG_DEVICE values load(int64_t offset, int count) const {
    return unpack<values>(fetch(offset, count));
  }

  TG_DEVICE void store(int64_t offset, int count, values results) const {
    if (is_packed && count == WIDTH) {
      *reinterpret_cast<raw *>(data + offset) = unpack<raw>(results);
      return;
    }
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
      if (i < count) data[offset + i * step] = results.value[i];
    }
  }
};

template <int WIDTH, class T> TG_DEVICE packet<T, WIDTH> repeat(T value) {
  packet<T, WIDTH> same;
#pragma unroll
  for (T &element : same.value) element = value;
  return same;
}

// An elementwise task's points, in packets along its last axis.
template <int OPERANDS, int WIDTH> struct packets : layout<OPERANDS> {
  int64_t length;

  explicit packets(const tg_task *task)
      : layout<OPERANDS>(task), length(task->size[task->axes - 1]) {
    this->group(task->axes - 1, WIDTH);
  }

  TG_DEVICE int count_at(int64_t inner) const {
    return static_cast<int>(tg_min(WIDTH, length - inner * WIDTH));
  }
};

#endif
