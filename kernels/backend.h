// What a kind of device offers the runtime. A function that returns false has filled in the
// queue's fault.
#ifndef TG_KERNELS_BACKEND_H
#define TG_KERNELS_BACKEND_H

#include "kernels/task.h"

// Changes whenever this header, task.h or the op table's length does, so a stale plug-in is
// refused.
#define TG_BACKEND_LAYOUT \
  (sizeof(tg_queue) << 48 | (size_t)TG_OP_COUNT << 32 | sizeof(tg_task) << 16 | sizeof(tg_backend))

typedef enum {
  TG_FAULT_NONE,
  TG_FAULT_INDEX,       // `value`, at `position` (from 0) of the indices, is outside 1..limit
  TG_FAULT_DIVISION,    // an integer was divided by zero
  TG_FAULT_MATRIX,      // the queue's `detail` says which matrix has no such factors, and why
  TG_FAULT_MEMORY,      // the kernel found no room to work in, and changed nothing
  TG_FAULT_UNSUPPORTED, // the device has no kernel for the op
  TG_FAULT_DEVICE,      // see the queue's `detail`
} tg_fault_kind;

typedef struct {
  tg_fault_kind kind;
  tg_op op;
  int64_t value, position, limit;
} tg_fault;

// One open device. Work given to it runs in order.
typedef struct tg_queue {
  void *state;                                 // the backend's own
  void (*free_spares)(struct tg_queue *queue); // the runtime's: releases the blocks that it caches
  int threads;
  bool allow_tf32;
  tg_fault fault;
  char detail[256];
} tg_queue;

typedef bool (*tg_kernel)(tg_queue *queue, const tg_task *task);

typedef struct {
  size_t layout;
  bool loads_half; // otherwise float16 and bfloat16 operands are widened to float32 first
  // The number that other libraries give the GPU at `index`, or -1 if there is none. NULL on a CPU.
  int (*ordinal_of)(int index);
  bool (*open)(tg_queue *queue, int index);
  void (*close)(tg_queue *queue);
  void (*describe)(tg_queue *queue, char *text, size_t size);
  void *(*allocate)(tg_queue *queue, size_t bytes); // NULL when memory has run out
  void (*release)(tg_queue *queue, void *block, size_t bytes);
  void (*trim)(tg_queue *queue); // frees the workspace that kernels keep; NULL if they keep none
  bool (*upload)(tg_queue *queue, void *block, const void *host, size_t bytes);
  bool (*download)(tg_queue *queue, void *host, const void *block, size_t bytes);
  bool (*synchronize)(tg_queue *queue);
  // Waits for another library's stream, or with NULL for the queue's own, leaving its faults
  // unread.
  bool (*await_stream)(tg_queue *queue, void *stream);
  tg_kernel (*find_kernel)(tg_family family, tg_dtype dtype);
  const struct tg_fuser *fuser;       // kernels/fusion.h
  const struct tg_capturer *capturer; // kernels/capture.h; NULL where kernels are cheap to start
} tg_backend;

extern const tg_backend tg_cpu_backend;

TG_SHARED tg_fault tg_fault_of(tg_fault_kind kind, tg_op op) {
  tg_fault fault = {kind, op, 0, 0, 0};
  return fault;
}

TG_SHARED tg_fault tg_index_fault(tg_op op, int64_t value, int64_t position, int64_t limit) {
  tg_fault fault = {TG_FAULT_INDEX, op, value, position, limit};
  return fault;
}

static inline bool tg_queue_fail(tg_queue *queue, tg_fault fault) {
  queue->fault = fault;
  return false;
}

#endif
