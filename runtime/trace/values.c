// Naming the tensors that a trace meets, and the buffers that they lie in.
#include <string.h>

#include "runtime/tape/record.h"
#include "runtime/trace/records.h"

// A launch takes 2.5 kB, so this many are too slow to compile and to replay.
enum { MOST_LAUNCHES = 1 << 17 };

bool tg_trace_reserve(tg_trace *trace, int tensors) {
  tg_context *context = trace->context;
  trace->is_exhausted =
      trace->is_exhausted || trace->launches.count > MOST_LAUNCHES ||
      !(TG_RESERVE(context, trace->buffers, 2 * tensors) &&
        TG_RESERVE(context, trace->values, tensors) && TG_RESERVE(context, trace->ops, 1) &&
        TG_RESERVE(context, trace->ports, tensors) &&
        TG_RESERVE(context, trace->launches, tensors + 1) &&
        TG_RESERVE(context, trace->outsiders, tensors) &&
        TG_RESERVE(context, trace->arguments, 1) && TG_RESERVE(context, trace->results, 1));
  return !trace->is_exhausted;
}

static int append_buffer(tg_trace *trace, tg_traced_buffer buffer) {
  buffer.first_write = TG_NONE;
  trace->buffers.at[trace->buffers.count] = buffer;
  return trace->buffers.count++;
}

int tg_add_buffer(tg_trace *trace, tg_buffer_kind kind, const tg_tensor *tensor) {
  tg_storage *storage = tensor->storage;
  int64_t size = tg_dtype_size(tensor->dtype);
  tg_span span = tg_span_of(&tensor->layout);
  tg_traced_buffer buffer = {kind, storage->device, NULL, storage->serial};
  buffer.origin = tg_is_moving(&buffer) ? tg_start_of(tensor) : 0;
  buffer.bytes = (tg_span){span.begin * size - buffer.origin, span.end * size - buffer.origin};
  buffer.varies = tg_is_outside(&buffer);
  if (buffer.varies) buffer.storage = tg_storage_retain(storage);
  if (kind == TG_BUFFER_CAPTURED) buffer.bytes = (tg_span){0, (int64_t)storage->capacity};
  if (!tg_is_moving(&buffer)) storage->buffer = trace->buffers.count;
  return append_buffer(trace, buffer);
}

int tg_add_value(tg_trace *trace, const tg_tensor *tensor, int buffer) {
  tg_traced_value *value = &trace->values.at[trace->values.count];
  *value = (tg_traced_value){buffer, TG_NONE, TG_NONE, tensor->dtype, tensor->layout};
  value->layout.offset -= trace->buffers.at[buffer].origin / tg_dtype_size(tensor->dtype);
  if (tg_count(tg_shape_of(tensor)) == 0) value->layout.offset = 0;
  ((tg_tensor *)tensor)->mark = ++trace->context->marks_made;
  return trace->values.count++;
}

unsigned tg_flags_of(const tg_tensor *tensor) {
  const tg_node *node = tensor->edge.node;
  bool has_history = !tg_is_leaf(tensor) || (node && !tg_keeps_gradient(tensor));
  return (tg_is_tracked(tensor) ? TG_IS_TRACKED : 0) | (has_history ? TG_HAS_HISTORY : 0) |
         (node && node->is_watched ? TG_IS_WATCHED : 0) |
         (tensor->base && tensor->base->tracked ? TG_HAS_TRACKED_BASE : 0) |
         (tensor->storage->sharing == TG_READ_ONLY ? TG_IS_READ_ONLY : 0);
}

tg_outsider *tg_add_outsider(tg_trace *trace, const tg_tensor *tensor, int buffer) {
  int value = tg_add_value(trace, tensor, buffer);
  trace->values.at[value].outsider = trace->outsiders.count;
  tg_outsider *outsider = &trace->outsiders.at[trace->outsiders.count++];
  *outsider = (tg_outsider){.tensor = tg_tensor_retain((tg_tensor *)tensor),
                            .value = value,
                            .argument = TG_NONE,
                            .flags = tg_flags_of(tensor),
                            .handovers = tensor->handovers,
                            .rewrites = tg_root_of(tensor)->rewrites,
                            .gradient = {false, TG_NONE, TG_NONE, TG_NONE, TG_NONE}};
  return outsider;
}

// The function may write to a literal, so each replay starts it as a copy of a constant.
static int add_literal(tg_trace *trace, const tg_tensor *tensor) {
  int made = tg_add_buffer(trace, TG_BUFFER_MADE, tensor),
      value = tg_add_value(trace, tensor, made);
  tg_traced_buffer kept = trace->buffers.at[made];
  size_t bytes = (size_t)kept.bytes.end;
  kept.kind = TG_BUFFER_CONSTANT;
  if (!tg_is_host(kept.device) || tg_storage_new(kept.device, bytes, &kept.storage) != TG_OK) {
    trace->is_exhausted = true;
    return value;
  }
  memcpy(kept.storage->data, tensor->storage->data, bytes);
  int constant = trace->values.at[value].literal = append_buffer(trace, kept);
  trace->launches.at[trace->launches.count] = (tg_launch){.number = trace->launches.count,
                                                          .device = kept.device,
                                                          .bytes = bytes,
                                                          .writes = 1,
                                                          .place = {{made}, {constant}},
                                                          .task = {.op = TG_OP_to, .operands = 2}};
  trace->launches.count++;
  return value;
}

static int find_buffer(const tg_trace *trace, const tg_storage *storage) {
  bool is_known = storage->buffer < trace->buffers.count &&
                  trace->buffers.at[storage->buffer].serial == storage->serial &&
                  !tg_is_moving(&trace->buffers.at[storage->buffer]);
  return is_known ? storage->buffer : TG_NONE;
}

int tg_marked_value(const tg_trace *trace, const tg_tensor *tensor) {
  return tensor->mark > trace->first_mark ? (int)(tensor->mark - trace->first_mark - 1) : TG_NONE;
}

int tg_value_of(tg_trace *trace, const tg_tensor *tensor) {
  if (tg_marked_value(trace, tensor) != TG_NONE) return tg_marked_value(trace, tensor);
  int buffer = find_buffer(trace, tensor->storage);
  if (tensor->storage->serial > trace->first_serial)
    return buffer == TG_NONE ? add_literal(trace, tensor) : tg_add_value(trace, tensor, buffer);
  if (buffer == TG_NONE) buffer = tg_add_buffer(trace, TG_BUFFER_CAPTURED, tensor);
  return tg_add_outsider(trace, tensor, buffer)->value;
}

// A blank gets a value only once an op gives it, so staged copies never do.
int tg_buffer_of(tg_trace *trace, const tg_tensor *tensor) {
  bool is_new = tensor->storage->serial > trace->first_serial;
  int buffer = is_new ? find_buffer(trace, tensor->storage) : TG_NONE;
  return buffer != TG_NONE ? buffer : trace->values.at[tg_value_of(trace, tensor)].buffer;
}

tg_outsider *tg_outsider_of(tg_trace *trace, const tg_tensor *tensor) {
  int number = trace->values.at[tg_value_of(trace, tensor)].outsider;
  bool is_itself = number != TG_NONE && trace->outsiders.at[number].tensor == tensor;
  return is_itself ? &trace->outsiders.at[number] : NULL;
}

void tg_trace_blank(tg_trace *trace, const tg_tensor *tensor) {
  if (tg_trace_reserve(trace, 1)) tg_add_buffer(trace, TG_BUFFER_MADE, tensor);
}

void tg_trace_touch(tg_trace *trace, const tg_tensor *tensor) {
  if (tg_trace_reserve(trace, 1)) tg_value_of(trace, tensor);
}

void tg_trace_alias(tg_trace *trace, const tg_tensor *source, tg_tensor *alias) {
  tg_trace_touch(trace, source);
  alias->mark = source->mark;
}

tg_status tg_tensor_for_value(const tg_traced_value *value, tg_storage *storage, int64_t origin,
                              tg_tensor **tensor) {
  TG_TRY(tg_tensor_on(tg_storage_retain(storage), value->dtype, &value->layout, tensor));
  if (origin != 0 && tg_count(&value->layout.shape) > 0)
    (*tensor)->layout.offset += origin / tg_dtype_size(value->dtype);
  return TG_OK;
}

bool tg_buffers_overlap(const tg_traced_buffer *a, const void *a_origin, const tg_traced_buffer *b,
                        const void *b_origin) {
  intptr_t first = (intptr_t)a_origin, second = (intptr_t)b_origin;
  return first + a->bytes.begin < second + b->bytes.end &&
         second + b->bytes.begin < first + a->bytes.end && a->device == b->device;
}
