// Reference-counted blocks of device memory. A freed one waits in its device's cache, by size
// class, and the latest to be freed is reused first, while the processor still has it in cache.
#ifndef TG_RUNTIME_STORAGE_H
#define TG_RUNTIME_STORAGE_H

#include "runtime/device.h"

// Who else can reach a storage's memory. Each level includes those before it.
typedef enum {
  TG_PRIVATE,
  TG_EXPOSED,   // a host has its address, and may write there without the version moving
  TG_FOREIGN,   // a host owns it
  TG_READ_ONLY, // and tg may not write to it
} tg_sharing;

// How to give a host its memory back.
typedef struct {
  void (*release)(void *user); // may be NULL
  void *user;
} tg_owner;

typedef struct tg_storage {
  int64_t references;
  uint64_t version; // counts the writes through every view
  uint64_t serial;  // no other storage has had it
  int buffer;       // its number in the latest trace that met it
  void *data;
  size_t capacity; // in bytes
  int size_class;
  tg_sharing sharing;
  tg_device *device;
  struct tg_mirror *mirror; // a host copy of part of a device's block
  struct tg_storage *next_spare;
  tg_owner owner; // of foreign memory
} tg_storage;

tg_status tg_storage_new(tg_device *device, size_t bytes, tg_storage **storage);

// A storage on a host's memory, as yet with no owner.
tg_status tg_storage_borrow(tg_device *device, void *data, size_t bytes, tg_storage **storage);

// From now on, the end of the storage releases its memory. This cannot fail, so it comes last.
void tg_storage_set_owner(tg_storage *storage, tg_owner owner);

void tg_storage_expose(tg_storage *storage);

// Two storages can have bytes in common, if a host has wrapped the same memory twice.
bool tg_storages_overlap(const tg_storage *a, const tg_storage *b);

static inline tg_storage *tg_storage_retain(tg_storage *storage) {
  storage->references++;
  return storage;
}

// Takes NULL too.
void tg_storage_release(tg_storage *storage);

enum { TG_MIRROR_PAGE = 64 << 10 };

// Points at a host copy of `bytes` bytes from `start`, valid until the storage is next used. A
// device's bytes are fetched in whole pages, and kept for as long as the version stands.
tg_status tg_storage_read(tg_storage *storage, size_t start, size_t bytes, const void **host);

// Whether tg_storage_read would fetch nothing from a device.
bool tg_storage_is_mirrored(const tg_storage *storage, size_t start, size_t bytes);

// Keeps the mirror in step, if the version's last step wrote these bytes and no others.
void tg_storage_mirror_write(tg_storage *storage, size_t start, const void *written, size_t bytes);

// Takes back the version's last step, after a write to bytes that no tensor showed.
void tg_storage_uncount_write(tg_storage *storage);

// Hands the cached blocks back to the system.
void tg_empty_cache(tg_device *device);
void tg_free_spares(tg_queue *queue); // the same, but it leaves the kernels their workspace

#endif
