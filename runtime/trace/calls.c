// Noting ops, and the kernels that they run.
#include "runtime/tape/record.h"
#include "runtime/trace/records.h"

static tg_traced_op *add_op(tg_trace *trace, tg_op op, int inputs, int outputs) {
  tg_traced_op *noted = &trace->ops.at[trace->ops.count++];
  *noted = (tg_traced_op){op, false, trace->ports.count, inputs, outputs};
  return noted;
}

static tg_traced_port *add_input(tg_trace *trace, const tg_tensor *tensor, bool is_tracked) {
  tg_traced_port *port = &trace->ports.at[trace->ports.count++];
  *port = (tg_traced_port){tensor ? tg_value_of(trace, tensor) : TG_NONE, .is_tracked = is_tracked};
  return port;
}

// `viewed` is the input that the output may be a view of.
static void add_output(tg_trace *trace, const tg_tensor *output, const tg_tensor *viewed) {
  bool is_view = viewed && viewed->storage == output->storage;
  int value = tg_add_value(trace, output, tg_buffer_of(trace, is_view ? viewed : output));
  trace->ports.at[trace->ports.count++] = (tg_traced_port){value};
}

void tg_trace_call(tg_trace *trace, const tg_call *call, tg_tensor *const *outputs) {
  const tg_signature *signature = tg_signature_of(call);
  if (!tg_trace_reserve(trace, signature->inputs + signature->outputs)) return;
  tg_traced_op *op =
      add_op(trace, call->op, signature->inputs, call->in_place ? 0 : signature->outputs);
  op->in_place = call->in_place;
  for (int i = 0; i < signature->attrs; i++) op->attr[i] = call->attr[i];
  for (int i = 0; i < op->inputs; i++) {
    const tg_tensor *tensor = call->input[i].tensor;
    tg_traced_port *port = add_input(trace, tensor, call->recording && tg_wants_gradient(call, i));
    if (!tensor) port->number = call->input[i].number;
    port->is_written =
        tensor && (signature->input[i].flags & TG_INPUT_UPDATED || (i == 0 && call->in_place));
  }
  for (int i = 0; i < op->outputs; i++)
    add_output(trace, outputs[i], op->inputs > 0 ? call->input[0].tensor : NULL);
}

void tg_trace_plan(tg_trace *trace, const tg_plan *plan, tg_tensor *const *outputs) {
  tg_trace_call(trace, plan->call, outputs);
  for (int i = 0; plan->overwritten >> i != 0 && !trace->is_exhausted; i++) {
    if (!(plan->overwritten >> i & 1)) continue;
    int input = plan->source[i].is_output ? 0 : plan->source[i].index;
    trace->buffers.at[tg_buffer_of(trace, plan->call->input[input].tensor)].writes++;
  }
}

void tg_trace_parts(tg_trace *trace, const tg_parts_call *call, int axis, tg_tensor *whole) {
  if (!tg_trace_reserve(trace, call->count + 1)) return;
  bool joins = tg_joins_parts(call->op);
  add_op(trace, call->op, joins ? call->count : 1, joins ? 1 : call->count)->attr[0].integer =
      axis + 1;
  if (!joins) add_input(trace, whole, call->recording && tg_is_tracked(whole));
  for (int i = 0; i < call->count; i++) {
    const tg_tensor *part = call->part[i].tensor;
    if (joins) {
      add_input(trace, part, call->recording && tg_is_tracked(part));
    } else {
      add_output(trace, part, whole);
    }
  }
  if (joins) add_output(trace, whole, NULL);
}

static tg_place place_of(tg_trace *trace, const tg_tensor *tensor) {
  if (!tensor) return (tg_place){TG_NONE};
  int buffer = tg_buffer_of(trace, tensor);
  int64_t offset = tg_start_of(tensor);
  bool is_empty = tg_count(tg_shape_of(tensor)) == 0;
  return (tg_place){buffer, is_empty ? 0 : offset - trace->buffers.at[buffer].origin};
}

// What fusing reads of a plan besides its task.
static void keep_layouts(tg_launch *launch, const tg_plan *plan) {
  for (int i = 0; i < plan->task.operands && i < TG_MOST_FUSED_LAYOUTS; i++)
    launch->layout[i] = *plan->source[i].layout;
  if (plan->call->op == TG_OP_reshape)
    launch->layout[0] = tg_dense(&launch->layout[1].shape, TG_ORDER_C);
  if (tg_ops[plan->call->op].family == TG_FAMILY_REDUCE) launch->dims = plan->call->attr[0].list;
}

static void note_writes(tg_trace *trace, const tg_launch *launch) {
  bool varies = false;
  for (int i = 0; i < launch->task.operands; i++) {
    if (launch->place[i].buffer != TG_NONE)
      varies |= trace->buffers.at[launch->place[i].buffer].varies;
  }
  for (int i = 0; i < launch->task.operands; i++) {
    if (!(launch->writes >> i & 1)) continue;
    tg_traced_buffer *buffer = &trace->buffers.at[launch->place[i].buffer];
    buffer->varies = varies;
    if (buffer->first_write == TG_NONE) buffer->first_write = launch->number;
  }
}

void tg_trace_launch(tg_trace *trace, const tg_plan *plan, tg_tensor *const *operands) {
  if (!tg_trace_reserve(trace, plan->task.operands)) return;
  tg_launch launch = {.device = plan->device, .task = plan->task};
  for (int i = 0; i < plan->task.operands; i++) {
    launch.place[i] = place_of(trace, operands[i]);
    if (operands[i] && (plan->source[i].is_output || plan->overwritten >> i & 1))
      launch.writes |= 1U << i;
  }
  if (plan->action == TG_ACTION_KERNEL) {
    launch.kernel = plan->kernel;
    keep_layouts(&launch, plan);
  } else {
    launch.bytes = tg_transferred_bytes(plan);
  }
  launch.number = trace->launches.count;
  note_writes(trace, &launch);
  trace->launches.at[trace->launches.count++] = launch;
}
