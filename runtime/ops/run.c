// Running a plan. Everything is allocated before anything is written, so running out of memory
// changes nothing and the call can be tried again.
#include <string.h>

#include "runtime/trace/trace.h"

// The tensor behind an operand, if there is one.
static tg_tensor *tensor_for(const tg_plan *plan, int operand, tg_tensor **outputs) {
  const tg_source *source = &plan->source[operand];
  if (!source->is_output) return plan->call->input[source->index].tensor;
  return plan->call->in_place ? plan->call->input[0].tensor : outputs[source->index];
}

static void bind_operands(tg_plan *plan, tg_tensor **outputs) {
  for (int i = 0, count = plan->task.operands; i < count; i++) {
    tg_operand *operand = &plan->task.operand[i];
    const tg_tensor *tensor = tensor_for(plan, i, outputs);
    operand->data = tensor ? tg_data_of(tensor) : operand->is_constant ? &operand->constant : NULL;
  }
}

static void count_writes(const tg_plan *plan, tg_tensor **outputs) {
  for (int i = 0; plan->overwritten >> i != 0; i++) {
    if (plan->overwritten >> i & 1) tensor_for(plan, i, outputs)->storage->version++;
  }
}

// So a loop that gets and sets single elements fetches its tensor once.
static void mirror_constant(const tg_plan *plan) {
  const tg_tensor *target = plan->call->input[0].tensor;
  const tg_operand *source = &plan->task.operand[1];
  if (!target->storage->mirror || !source->is_constant || tg_count(tg_shape_of(target)) != 1)
    return;
  tg_storage_mirror_write(target->storage, (size_t)tg_start_of(target), &source->constant,
                          tg_bytes_of(target));
}

static tg_status copy_from_mirror(void *out, const tg_tensor *source, size_t bytes) {
  const void *mirrored;
  TG_TRY(tg_tensor_read(source, &mirrored));
  memcpy(out, mirrored, bytes);
  return TG_OK;
}

tg_status tg_move_bytes(tg_device *to, void *out, tg_device *from, const void *source,
                        size_t bytes) {
  if (tg_is_host(from))
    return tg_device_status(to, to->backend->upload(&to->queue, out, source, bytes));
  if (tg_is_host(to))
    return tg_device_status(from, from->backend->download(&from->queue, out, source, bytes));
  tg_storage *between;
  TG_TRY(tg_storage_new(&to->context->cpu, bytes, &between));
  tg_status status =
      tg_device_status(from, from->backend->download(&from->queue, between->data, source, bytes));
  if (status == TG_OK)
    status = tg_device_status(to, to->backend->upload(&to->queue, out, between->data, bytes));
  tg_storage_release(between);
  return status;
}

static tg_status transfer(const tg_plan *plan) {
  const tg_tensor *source = plan->call->input[0].tensor;
  void *out = plan->task.operand[0].data;
  size_t bytes = tg_transferred_bytes(plan);
  if (tg_is_host(plan->device) && !plan->source[1].is_staged && !plan->context->trace &&
      (bytes <= TG_MIRROR_PAGE ||
       tg_storage_is_mirrored(source->storage, (size_t)tg_start_of(source), bytes)))
    return copy_from_mirror(out, source, bytes);
  return tg_move_bytes(plan->device, out, tg_device_of(source), plan->task.operand[1].data, bytes);
}

static tg_status launch(const tg_plan *plan) {
  if (plan->action == TG_ACTION_TRANSFER) return transfer(plan);
  TG_TRY(tg_device_status(plan->device, plan->kernel(&plan->device->queue, &plan->task)));
  return plan->context->checks_each_op ? tg_synchronize(plan->device) : TG_OK;
}

static tg_status launch_traced(const tg_plan *plan, tg_tensor **outputs, tg_tensor **staged) {
  tg_tensor *operands[TG_MAX_OPERANDS];
  for (int i = 0; i < plan->task.operands; i++)
    operands[i] = staged && staged[i] ? staged[i] : tensor_for(plan, i, outputs);
  tg_trace_launch(plan->context->trace, plan, operands);
  tg_status status = launch(plan);
  if (status != TG_OK) tg_trace_decline(plan->context->trace, "catches an op's failure");
  return status;
}

static tg_status act(const tg_plan *plan, tg_tensor **outputs, tg_tensor **staged) {
  if (plan->action == TG_ACTION_ALLOCATE) return TG_OK;
  return plan->context->trace ? launch_traced(plan, outputs, staged) : launch(plan);
}

static tg_status fill_stage(tg_plan *plan, int i, tg_tensor *tensor, tg_tensor **staged) {
  tg_operand *operand = &plan->task.operand[i];
  TG_TRY(tg_tensor_blank(tg_device_of(tensor), operand->dtype, plan->source[i].layout, staged));
  operand->data = tg_data_of(*staged);
  return plan->source[i].is_output ? TG_OK : tg_copy(*staged, tensor);
}

static tg_status act_through_stages(tg_plan *plan, tg_tensor **outputs, tg_tensor **staged) {
  for (int i = 0; i < plan->task.operands; i++) {
    if (plan->source[i].is_staged)
      TG_TRY(fill_stage(plan, i, tensor_for(plan, i, outputs), &staged[i]));
  }
  if (plan->starts_from_input && (staged[0] || !plan->call->in_place))
    TG_TRY(tg_copy(staged[0] ? staged[0] : outputs[0], plan->call->input[0].tensor));
  TG_TRY(act(plan, outputs, staged));
  for (int i = 0; i < plan->task.operands; i++) {
    bool is_written = plan->source[i].is_output || plan->overwritten >> i & 1;
    if (staged[i] && is_written) TG_TRY(tg_copy(tensor_for(plan, i, outputs), staged[i]));
  }
  return TG_OK;
}

static tg_status act_indirectly(tg_plan *plan, tg_tensor **outputs) {
  tg_tensor *staged[TG_MAX_OPERANDS] = {NULL};
  tg_status status = act_through_stages(plan, outputs, staged);
  for (int i = 0; i < plan->task.operands; i++) tg_tensor_release(staged[i]);
  return status;
}

static tg_status run(tg_plan *plan, tg_tensor **outputs, int *made) {
  for (; *made < plan->results && !plan->call->in_place; ++*made) {
    const tg_result *result = &plan->result[*made];
    TG_TRY(tg_tensor_blank(plan->device, result->dtype, &result->layout, &outputs[*made]));
  }
  bind_operands(plan, outputs);
  tg_status status = plan->has_staging || plan->starts_from_input ? act_indirectly(plan, outputs)
                                                                  : act(plan, outputs, NULL);
  // A GPU finds bad data only as it writes.
  if (status == TG_OK || (status != TG_OUT_OF_MEMORY && !tg_is_host(plan->device)))
    count_writes(plan, outputs);
  if (status == TG_OK && plan->call->op == TG_OP_copy && plan->call->in_place)
    mirror_constant(plan);
  return status;
}

tg_status tg_run_plan(tg_plan *plan, tg_tensor **outputs) {
  if (plan->action == TG_ACTION_VIEW)
    return tg_tensor_view(plan->call->input[0].tensor, &plan->result[0].layout, outputs);
  int made = 0;
  tg_status status = run(plan, outputs, &made);
  while (status != TG_OK && made > 0) tg_tensor_replace(&outputs[--made], NULL);
  return status;
}

tg_status tg_copy(tg_tensor *destination, tg_tensor *source) {
  tg_call call = {.op = TG_OP_copy, .in_place = true, .input = {{destination}, {source}}};
  tg_plan plan;
  uint64_t version = destination->storage->version;
  TG_TRY(tg_plan_call(tg_context_of(source), &call, &plan));
  tg_tensor *none[TG_MAX_OUTPUTS] = {NULL};
  TG_TRY(tg_run_plan(&plan, none));
  destination->storage->version = version; // the copy is one step of its caller's write
  return TG_OK;
}

tg_status tg_duplicate(tg_tensor *source, tg_dtype dtype, const tg_layout *layout,
                       tg_tensor **copy) {
  TG_TRY(tg_tensor_blank(tg_device_of(source), dtype, layout, copy));
  tg_status status = tg_copy(*copy, source);
  if (status != TG_OK) {
    tg_tensor_replace(copy, NULL);
  } else if (tg_trace_of(source)) {
    tg_call call = {TG_OP_restride, .input = {{source}}, .attr = {{.list = tg_strides_of(layout)}}};
    tg_trace_call(tg_trace_of(source), &call, copy);
  }
  return status;
}
