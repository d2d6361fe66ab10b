#include "runtime/storage.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/trace/trace.h"

// A cache is overfull when it outgrows the peak of live bytes by the slack. The CPU's is then
// emptied. Freeing waits for a GPU, so there requests take larger blocks instead.
enum { CACHE_SLACK = 16 << 20, SMALLEST_BLOCK = 64, CLASSES_PER_DOUBLING = 8 };

typedef struct tg_mirror {
  uint64_t version;
  size_t start, bytes;
  tg_element data[];
} tg_mirror;

// A block of the right class wastes an eighth at most.
static int classify(size_t bytes, size_t *capacity) {
  size_t last = (bytes < SMALLEST_BLOCK ? SMALLEST_BLOCK : bytes) - 1;
  int shift = 63 - __builtin_clzll(last) - 3;
  *capacity = TG_REUSES_MEMORY ? ((last >> shift) + 1) << shift : bytes + (bytes == 0);
  return shift * CLASSES_PER_DOUBLING + (int)(last >> shift & 7);
}

static void destroy(tg_storage *storage) {
  storage->device->backend->release(&storage->device->queue, storage->data, storage->capacity);
  storage->device->context->device_bytes -= storage->capacity;
  free(storage);
}

void tg_free_spares(tg_queue *queue) {
  tg_device *device = (tg_device *)((char *)queue - offsetof(tg_device, queue));
  for (int i = 0; i < TG_SIZE_CLASSES; i++) {
    while (device->spare[i]) {
      tg_storage *storage = device->spare[i];
      device->spare[i] = storage->next_spare;
      destroy(storage);
    }
  }
  device->memory.cached = 0;
}

void tg_empty_cache(tg_device *device) {
  tg_free_spares(&device->queue);
  if (device->backend->trim) device->backend->trim(&device->queue);
}

static bool is_overfull(const tg_device *device) {
  return device->memory.cached > device->memory.peak + CACHE_SLACK;
}

// The class of the smallest spare block that wastes neither half nor the slack, or else the class
// itself.
static int find_larger_spare(const tg_device *device, int size_class, size_t capacity) {
  for (int i = size_class; i <= size_class + CLASSES_PER_DOUBLING && i < TG_SIZE_CLASSES; i++) {
    if (device->spare[i] && device->spare[i]->capacity - capacity <= CACHE_SLACK) return i;
  }
  return size_class;
}

static bool clear(tg_storage *storage) {
  static const char zeros[16 << 10];
  tg_device *device = storage->device;
  for (size_t done = 0; done < storage->capacity; done += sizeof zeros) {
    size_t left = storage->capacity - done;
    if (!device->backend->upload(&device->queue, (char *)storage->data + done, zeros,
                                 left < sizeof zeros ? left : sizeof zeros)) {
      return false;
    }
  }
  return true;
}

static tg_storage *create(tg_device *device, size_t capacity, int size_class) {
  if (tg_is_host(device) && is_overfull(device)) tg_empty_cache(device);
  tg_storage *storage = malloc(sizeof *storage);
  if (!storage) return NULL;
  void *data = device->backend->allocate(&device->queue, capacity);
  if (!data && (device->memory.cached > 0 || device->backend->trim)) {
    tg_empty_cache(device);
    data = device->backend->allocate(&device->queue, capacity);
  }
  *storage =
      (tg_storage){.data = data, .capacity = capacity, .size_class = size_class, .device = device};
  if (!data) {
    free(storage);
    return NULL;
  }
  device->context->device_bytes += capacity;
  if (!device->context->clears_memory || clear(storage)) return storage;
  destroy(storage);
  return NULL;
}

static tg_status report_exhaustion(tg_device *device, size_t bytes) {
  if (device->queue.fault.kind != TG_FAULT_NONE) return tg_report_fault(device);
  return TG_FAIL(device->context, TG_OUT_OF_MEMORY,
                 "out of memory: cannot allocate %.1f MiB on %s, where tensors hold %.1f MiB",
                 (double)bytes / (1 << 20), device->name, (double)device->memory.live / (1 << 20));
}

tg_status tg_storage_new(tg_device *device, size_t bytes, tg_storage **storage) {
  size_t capacity;
  int size_class = classify(bytes, &capacity);
  if (!device->spare[size_class] && !tg_is_host(device) && is_overfull(device))
    size_class = find_larger_spare(device, size_class, capacity);
  tg_storage *block = device->spare[size_class];
  if (block) {
    capacity = block->capacity;
    device->spare[size_class] = block->next_spare;
    device->memory.cached -= capacity;
  } else {
    if (!tg_make_room(device->context, capacity)) return tg_report_limit(device->context, capacity);
    block = create(device, capacity, size_class);
    if (!block) return report_exhaustion(device, bytes);
  }
  block->references = 1;
  block->version = 0;
  block->serial = ++device->context->storages_made;
  block->sharing = TG_PRIVATE;
  device->memory.live += capacity;
  if (device->memory.live > device->memory.peak) device->memory.peak = device->memory.live;
  device->context->live_bytes += capacity;
  device->context->requested_bytes += capacity;
  *storage = block;
  return TG_OK;
}

static const char *const UNTRACEABLE = "cannot exchange memory with a host while tracing";

void tg_storage_expose(tg_storage *storage) {
  tg_trace *trace = storage->device->context->trace;
  if (trace) (void)tg_trace_refuse(trace, UNTRACEABLE);
  if (storage->sharing == TG_PRIVATE) storage->sharing = TG_EXPOSED;
}

tg_status tg_storage_borrow(tg_device *device, void *data, size_t bytes, tg_storage **storage) {
  if (device->context->trace) return tg_trace_refuse(device->context->trace, UNTRACEABLE);
  void *record;
  TG_TRY(tg_allocate_record(device->context, sizeof **storage, &record));
  *storage = record;
  **storage = (tg_storage){
      .references = 1, .data = data, .capacity = bytes, .sharing = TG_FOREIGN, .device = device};
  (*storage)->serial = ++device->context->storages_made;
  return TG_OK;
}

// Memory that collecting would release must pace the collector, as tg's own does.
void tg_storage_set_owner(tg_storage *storage, tg_owner owner) {
  if (!owner.release) return;
  tg_context *context = storage->device->context;
  storage->owner = owner;
  context->live_bytes += storage->capacity;
  context->foreign_bytes += storage->capacity;
  context->requested_bytes += storage->capacity;
}

static void give_back(tg_storage *storage) {
  tg_device *device = storage->device;
  // If the device has failed, the next op says so.
  (void)device->backend->await_stream(&device->queue, NULL);
  if (storage->owner.release) {
    device->context->live_bytes -= storage->capacity;
    device->context->foreign_bytes -= storage->capacity;
    storage->owner.release(storage->owner.user);
  }
  tg_pool_give(&device->context->records, storage, sizeof *storage);
}

bool tg_storages_overlap(const tg_storage *a, const tg_storage *b) {
  uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;
  return a == b || (first < second + b->capacity && second < first + a->capacity);
}

static void drop_mirror(tg_storage *storage) {
  if (!storage->mirror) return;
  free(storage->mirror);
  storage->mirror = NULL;
}

void tg_storage_release(tg_storage *storage) {
  if (!storage || --storage->references > 0) return;
  tg_device *device = storage->device;
  drop_mirror(storage);
  if (storage->sharing >= TG_FOREIGN) {
    give_back(storage);
    return;
  }
  device->memory.live -= storage->capacity;
  device->context->live_bytes -= storage->capacity;
  if (!TG_REUSES_MEMORY) {
    destroy(storage);
    return;
  }
  storage->next_spare = device->spare[storage->size_class];
  device->spare[storage->size_class] = storage;
  device->memory.cached += storage->capacity;
}

void tg_storage_uncount_write(tg_storage *storage) {
  drop_mirror(storage); // its whole pages may hold the old bytes
  storage->version--;
}

bool tg_storage_is_mirrored(const tg_storage *storage, size_t start, size_t bytes) {
  const tg_mirror *mirror = storage->mirror;
  return mirror && storage->sharing == TG_PRIVATE && mirror->version == storage->version &&
         mirror->start <= start && start + bytes <= mirror->start + mirror->bytes;
}

void tg_storage_mirror_write(tg_storage *storage, size_t start, const void *written, size_t bytes) {
  tg_mirror *mirror = storage->mirror;
  if (!mirror || mirror->version + 1 != storage->version) return;
  mirror->version++;
  if (tg_storage_is_mirrored(storage, start, bytes))
    memcpy((char *)mirror->data + (start - mirror->start), written, bytes);
}

static tg_status fetch_mirror(tg_storage *storage, size_t first, size_t end) {
  tg_device *device = storage->device;
  size_t start = first / TG_MIRROR_PAGE * TG_MIRROR_PAGE;
  size_t stop = (end + TG_MIRROR_PAGE - 1) / TG_MIRROR_PAGE * TG_MIRROR_PAGE;
  size_t bytes = (stop < storage->capacity ? stop : storage->capacity) - start;
  drop_mirror(storage);
  storage->mirror = malloc(sizeof(tg_mirror) + bytes);
  if (!storage->mirror) return report_exhaustion(&device->context->cpu, bytes);
  *storage->mirror = (tg_mirror){storage->version, start, bytes};
  if (device->backend->download(&device->queue, storage->mirror->data,
                                (char *)storage->data + start, bytes)) {
    return TG_OK;
  }
  drop_mirror(storage);
  return tg_report_fault(device);
}

tg_status tg_storage_read(tg_storage *storage, size_t start, size_t bytes, const void **host) {
  if (tg_is_host(storage->device) || bytes == 0) {
    *host = (char *)storage->data + start;
    return TG_OK;
  }
  if (!tg_storage_is_mirrored(storage, start, bytes)) {
    tg_status status = fetch_mirror(storage, start, start + bytes);
    if (!storage->mirror) return status;
  }
  *host = (char *)storage->mirror->data + (start - storage->mirror->start);
  return TG_OK;
}
