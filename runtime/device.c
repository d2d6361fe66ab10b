#include "runtime/device.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/context.h"
#include "runtime/ops/op.h"
#include "runtime/plugin.h"
#include "runtime/storage.h"

tg_status tg_device_open(tg_device *device, tg_context *context, const tg_backend *backend,
                         const char *name, int index) {
  *device =
      (tg_device){.context = context, .backend = backend, .queue.free_spares = tg_free_spares};
  (void)snprintf(device->name, sizeof device->name, "%s", name);
  if (backend->open(&device->queue, index)) return TG_OK;
  return TG_FAIL(context, TG_DEVICE_FAILED, "cannot use %s: %s", name, device->queue.detail);
}

void tg_device_close(tg_device *device) {
  tg_empty_cache(device);
  device->backend->close(&device->queue);
}

static tg_status open_gpu(tg_context *context, int index, const char *name) {
  const tg_backend *backend;
  TG_TRY(tg_load_cuda(context, &backend));
  tg_device *device = malloc(sizeof *device);
  if (!device) return tg_out_of_memory(context);
  tg_status status = tg_device_open(device, context, backend, name, index);
  if (status == TG_OK) {
    context->gpus[index] = device;
  } else {
    free(device);
  }
  return status;
}

// The ranks on a machine take its GPUs in turn. A scheduler may show each rank just one.
static tg_status choose_own_gpu(tg_context *context) {
  if (context->own_gpu == 0 || (context->own_gpu < TG_MAX_GPUS && context->gpus[context->own_gpu]))
    return TG_OK;
  const tg_gpu_links *links;
  TG_TRY(tg_load_links(context, &links));
  context->own_gpu %= (int)tg_min(tg_max(links->count_gpus(), 1), TG_MAX_GPUS);
  return TG_OK;
}

tg_status tg_find_device(tg_context *context, const char *name, tg_device **device) {
  *device = &context->cpu;
  if (strcmp(name, "cpu") == 0) return TG_OK;
  bool is_own = strcmp(name, "cuda") == 0;
  if (is_own) TG_TRY(choose_own_gpu(context));
  for (int index = 0; index < TG_MAX_GPUS; index++) {
    char numbered[sizeof context->cpu.name];
    (void)snprintf(numbered, sizeof numbered, "cuda:%d", index);
    if (is_own ? index != context->own_gpu : strcmp(name, numbered) != 0) continue;
    if (!context->gpus[index]) TG_TRY(open_gpu(context, index, numbered));
    *device = context->gpus[index];
    return TG_OK;
  }
  return TG_REFUSE(context,
                   "unknown device '%.40s'; the devices are cpu, cuda and cuda:0 to cuda:%d", name,
                   TG_MAX_GPUS - 1);
}

static tg_status describe_fault(tg_device *device, tg_fault fault) {
  tg_context *context = device->context;
  bool is_label = tg_ops[fault.op].family == TG_FAMILY_LOSS;
  switch (fault.kind) {
  case TG_FAULT_INDEX:
    return TG_REFUSE(
        context, "%s %" PRId64 " at position %" PRId64 " is outside 1..%" PRId64 "%s",
        is_label ? "label" : "index", fault.value, fault.position + 1, fault.limit,
        fault.value != 0 ? "" : (is_label ? "; labels count from 1" : "; indices count from 1"));
  case TG_FAULT_DIVISION: return TG_REFUSE(context, "integer division by zero");
  case TG_FAULT_MATRIX: return TG_REFUSE(context, "%s", device->queue.detail);
  case TG_FAULT_MEMORY:
    tg_empty_cache(device); // so that a second attempt finds room
    return TG_FAIL(context, TG_OUT_OF_MEMORY, "out of memory on %s", device->name);
  case TG_FAULT_UNSUPPORTED:
    return TG_REFUSE(context, "%s has no kernel for this op", device->name);
  default:
    return TG_FAIL(context, TG_DEVICE_FAILED, "%s failed: %s", device->name, device->queue.detail);
  }
}

tg_status tg_report_fault(tg_device *device) {
  tg_fault fault = device->queue.fault;
  device->queue.fault.kind = TG_FAULT_NONE;
  tg_status status = describe_fault(device, fault);
  bool found_by_kernel = fault.kind == TG_FAULT_INDEX || fault.kind == TG_FAULT_DIVISION;
  if (tg_is_host(device) || !found_by_kernel || device->context->checks_each_op) return status;
  return TG_FAIL(device->context, status,
                 "%s failed in an earlier %s: %s (TG_SYNC=1 finds its line)", device->name,
                 tg_ops[fault.op].name, device->context->message);
}

tg_status tg_synchronize(tg_device *device) {
  return tg_device_status(device, device->backend->synchronize(&device->queue));
}
