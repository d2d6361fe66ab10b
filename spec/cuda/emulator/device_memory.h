// The emulated cards' memory. A block starts as NaNs, and lies between guard zones. Its pages are
// locked except while a card works on it, so the host crashes where it would with a real card.
#ifndef TG_SPEC_CUDA_DEVICE_MEMORY_H
#define TG_SPEC_CUDA_DEVICE_MEMORY_H

#include <cstddef>

constexpr char JUNK = -1;
constexpr int PINNED = -1; // the device of host memory that every card can reach

struct memory_block {
  char *start;
  size_t bytes;
  int device;
  bool is_locked;
};

void *make_block(size_t bytes, int device); // NULL if the host has no room
void free_block(void *start);

// Both give NULL if no block, or none of that device's, holds the address.
const memory_block *find_block(const void *address);
const memory_block *unlock_block_at(const void *address, int device);

void lock_blocks();

#endif
