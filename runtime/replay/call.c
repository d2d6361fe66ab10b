// One call of a program. While it lasts, the buffers that it binds hold their storages.
#include "kernels/capture.h"
#include "runtime/replay/program.h"

// Binding -----------------------------------------------------------------------------------------

static void bind(tg_program *program, int value, const tg_tensor *tensor) {
  tg_traced_buffer *buffer = &program->trace.buffers.at[program->trace.values.at[value].buffer];
  buffer->storage = tg_storage_retain(tensor->storage);
  buffer->origin = tg_start_of(tensor);
}

// A gradient that is replaced before anything can fail gives its memory to the new one. Going
// backwards, each finds the block that it had before.
static void bind_outsiders(tg_program *program, tg_tensor *const *arguments) {
  for (int i = program->trace.outsiders.count; i-- > 0;) {
    const tg_outsider *outsider = &program->trace.outsiders.at[i];
    const tg_gradient_use *use = &outsider->gradient;
    tg_tensor *tensor = tg_outside_tensor(outsider, arguments);
    if (outsider->argument != TG_NONE) bind(program, outsider->value, tensor);
    if (use->before != TG_NONE) bind(program, use->before, tensor->grad);
    if (!use->is_read && use->first_set != TG_NONE && use->first_set <= program->first_fallible)
      tg_tensor_replace(&tensor->grad, NULL);
  }
}

static tg_status make_tensor(tg_program *program, int number, tg_tensor **tensor) {
  const tg_traced_value *value = &program->trace.values.at[number];
  tg_traced_buffer *buffer = &program->trace.buffers.at[value->buffer];
  if (!buffer->storage) {
    TG_TRY(tg_storage_new(buffer->device, (size_t)buffer->bytes.end, &buffer->storage));
    program->addresses.at[value->buffer] = buffer->storage->data;
  }
  return tg_tensor_for_value(value, buffer->storage, buffer->origin, tensor);
}

static tg_status make_tensors(tg_program *program, tg_tensor **results) {
  const tg_trace *trace = &program->trace;
  for (int i = 0; i < trace->outsiders.count; i++) {
    int after = trace->outsiders.at[i].gradient.after;
    if (after != TG_NONE) TG_TRY(make_tensor(program, after, &program->gradients.at[i]));
  }
  for (int i = 0; i < trace->results.count; i++) {
    if (trace->results.at[i].outsider == TG_NONE)
      TG_TRY(make_tensor(program, trace->results.at[i].value, &results[i]));
  }
  return TG_OK;
}

static void unbind(tg_program *program) {
  for (int i = 0; i < program->gradients.count; i++) {
    if (program->gradients.at[i]) tg_tensor_replace(&program->gradients.at[i], NULL);
  }
  for (int i = 0; i < program->bound.count; i++) {
    tg_traced_buffer *buffer = &program->trace.buffers.at[program->bound.at[i]];
    tg_storage_release(buffer->storage);
    buffer->storage = NULL;
  }
}

tg_status tg_program_prepare(tg_program *program, tg_tensor *const *arguments,
                             tg_tensor **results) {
  int count = program->trace.results.count;
  for (int i = 0; i < count; i++) results[i] = NULL;
  bind_outsiders(program, arguments);
  tg_status status = make_tensors(program, results);
  if (status == TG_OK) return TG_OK;
  for (int i = 0; i < count; i++) tg_tensor_replace(&results[i], NULL);
  unbind(program);
  return status;
}

// Running -----------------------------------------------------------------------------------------

static void *address_of(const tg_program *program, tg_place place) {
  return (char *)program->addresses.at[place.buffer] + place.offset;
}

tg_status tg_run_launch(tg_program *program, tg_launch *launch) {
  if (launch->fused) return tg_fused_run(launch->fused, program->addresses.at);
  const tg_place *place = launch->place;
  if (!launch->kernel) {
    return tg_move_bytes(launch->device, address_of(program, place[0]),
                         program->trace.buffers.at[place[1].buffer].device,
                         address_of(program, place[1]), launch->bytes);
  }
  for (int i = 0; i < launch->task.operands; i++) {
    tg_operand *operand = &launch->task.operand[i];
    if (operand->is_constant) {
      operand->data = &operand->constant;
    } else if (place[i].buffer != TG_NONE) {
      operand->data = address_of(program, place[i]);
    }
  }
  return tg_device_status(launch->device, launch->kernel(&launch->device->queue, &launch->task));
}

static tg_status run_stretch(const tg_stretch *stretch, tg_device *device) {
  return tg_device_status(device,
                          device->backend->capturer->launch(&device->queue, stretch->capture));
}

// Leaves *next at the launch that failed.
static tg_status run_launches(tg_program *program, int *next) {
  const tg_trace *trace = &program->trace;
  for (int stretch = 0; *next < trace->launches.count;) {
    tg_launch *launch = &trace->launches.at[*next];
    if (stretch < program->stretches.count && program->stretches.at[stretch].first == *next) {
      TG_TRY(run_stretch(&program->stretches.at[stretch], launch->device));
      *next += program->stretches.at[stretch++].count;
      continue;
    }
    TG_TRY(tg_run_launch(program, launch));
    if (trace->context->checks_each_op) TG_TRY(tg_synchronize(launch->device));
    ++*next;
  }
  return TG_OK;
}

// What the function does besides running kernels, as far as the launch numbered `end`.
static void leave_effects(tg_program *program, tg_tensor *const *arguments, int end) {
  const tg_trace *trace = &program->trace;
  for (int i = 0; i < program->written.count; i++) {
    const tg_traced_buffer *buffer = &trace->buffers.at[program->written.at[i]];
    if (buffer->first_write < end + !tg_is_host(buffer->device))
      buffer->storage->version += buffer->writes;
  }
  for (int i = 0; i < trace->outsiders.count; i++) {
    const tg_gradient_use *use = &trace->outsiders.at[i].gradient;
    if (use->first_set == TG_NONE || use->first_set > end) continue;
    tg_tensor *gradient = use->last_set <= end ? program->gradients.at[i] : NULL;
    if (gradient) program->gradients.at[i] = NULL;
    tg_tensor_replace(&tg_outside_tensor(&trace->outsiders.at[i], arguments)->grad, gradient);
  }
}

tg_status tg_program_run(tg_program *program, tg_tensor *const *arguments, tg_op *failed) {
  int next = 0, end = INT32_MAX - 1;
  if (program->can_capture) tg_update_captures(program);
  tg_status status = run_launches(program, &next);
  if (status != TG_OK) {
    *failed = program->trace.launches.at[next].task.op;
    end = program->trace.launches.at[next].number;
  }
  program->has_run |= status == TG_OK;
  leave_effects(program, arguments, end);
  unbind(program);
  return status;
}
