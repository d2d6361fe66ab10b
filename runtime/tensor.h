// A tensor is a typed layout over a storage, and its place on the tape.
//
// References point one way, so counting frees everything: a view to its base (never itself a view),
// a tensor to its gradient and its node, a node to earlier nodes and to snapshots.
#ifndef TG_RUNTIME_TENSOR_H
#define TG_RUNTIME_TENSOR_H

#include "runtime/context.h"
#include "runtime/scalar.h"
#include "runtime/shape.h"
#include "runtime/storage.h"

// One output of a tape node.
typedef struct {
  struct tg_node *node;
  int slot;
} tg_edge;

typedef struct tg_tensor {
  int64_t references;
  tg_storage *storage;
  tg_dtype dtype;
  bool tracked;       // not stop_gradient; read it through tg_is_tracked
  uint32_t handovers; // how often a script has freed it, or given its handle to another
  uint64_t mark;      // names its value in the latest trace that met it
  tg_edge edge;       // a leaf gets its node on first use
  struct tg_tensor *base;
  uint64_t rewrites; // recorded writes to a base; in a view, as many as its edge reflects
  struct tg_tensor *grad;
  tg_layout layout;
} tg_tensor;

// A tensor with fresh storage for `layout`, which must be valid; its offset is chosen here.
tg_status tg_tensor_new(tg_device *device, tg_dtype dtype, const tg_layout *layout,
                        tg_tensor **tensor);

// Takes over the caller's reference to `storage`, even on failure.
tg_status tg_tensor_on(tg_storage *storage, tg_dtype dtype, const tg_layout *layout,
                       tg_tensor **tensor);

// Shares the source's storage and nothing else.
tg_status tg_tensor_alias(const tg_tensor *source, tg_tensor **alias);

// Shares the source's storage, and follows recorded writes to it.
tg_status tg_tensor_view(tg_tensor *source, const tg_layout *layout, tg_tensor **view);

static inline tg_tensor *tg_tensor_retain(tg_tensor *tensor) {
  tensor->references++;
  return tensor;
}

// Takes NULL too.
void tg_tensor_release(tg_tensor *tensor);

// Releases what `place` held, and takes over the caller's reference to `tensor`.
static inline void tg_tensor_replace(tg_tensor **place, tg_tensor *tensor) {
  tg_tensor *old = *place;
  *place = tensor;
  tg_tensor_release(old);
}

static inline tg_device *tg_device_of(const tg_tensor *tensor) { return tensor->storage->device; }

static inline tg_context *tg_context_of(const tg_tensor *tensor) {
  return tg_device_of(tensor)->context;
}

static inline const tg_shape *tg_shape_of(const tg_tensor *tensor) { return &tensor->layout.shape; }

// Those of its elements, wherever they lie.
static inline size_t tg_bytes_of(const tg_tensor *tensor) {
  return (size_t)(tg_count(tg_shape_of(tensor)) * tg_dtype_size(tensor->dtype));
}

// A view's base, or else the tensor itself.
static inline tg_tensor *tg_root_of(const tg_tensor *tensor) {
  return tensor->base ? tensor->base : (tg_tensor *)tensor;
}

// Whether nothing but its one reference can reach the tensor's memory.
static inline bool tg_is_unshared(const tg_tensor *tensor) {
  return tensor->references == 1 && tensor->storage->references == 1 &&
         tensor->storage->sharing == TG_PRIVATE;
}

// The bytes in its storage before the first element.
static inline int64_t tg_start_of(const tg_tensor *tensor) {
  return tensor->layout.offset * tg_dtype_size(tensor->dtype);
}

// The first element, in the device's memory.
static inline void *tg_data_of(const tg_tensor *tensor) {
  return tg_advance(tensor->storage->data, tensor->dtype, tensor->layout.offset);
}

// The first element, in host memory that the layout's strides address; see tg_storage_read.
tg_status tg_tensor_read(const tg_tensor *tensor, const void **host);

#endif
