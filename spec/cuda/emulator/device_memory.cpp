#include "device_memory.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

#include "fibres.h"
#include "races.h"

namespace {
#ifdef __SANITIZE_ADDRESS__ // its own zones catch reads as well, but it gives no pages to lock
constexpr size_t GUARD_BYTES = 0;

void *take_pages(size_t bytes) {
  void *pages;
  return posix_memalign(&pages, 256, bytes) == 0 ? pages : nullptr;
}

void return_pages(void *pages, size_t) { free(pages); }
void protect_pages(void *, size_t, int) {}
#else
constexpr size_t GUARD_BYTES = 256;

void *take_pages(size_t bytes) {
  void *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

void return_pages(void *pages, size_t bytes) { munmap(pages, bytes); }

void protect_pages(void *pages, size_t bytes, int access) {
  if (mprotect(pages, bytes, access) != 0) emulation_failed("the host has too many mappings");
}
#endif

std::map<const void *, memory_block> blocks;
std::vector<memory_block *> unlocked;

memory_block *block_at(const void *address) {
  auto after = blocks.upper_bound(address);
  if (after == blocks.begin()) return nullptr;
  memory_block &found = (--after)->second;
  return address < found.start + found.bytes ? &found : nullptr;
}

void set_lock(memory_block &block, bool is_locked) {
  protect_pages(block.start - GUARD_BYTES, block.bytes + 2 * GUARD_BYTES,
                is_locked ? PROT_NONE : PROT_READ | PROT_WRITE);
  block.is_locked = is_locked;
}

void check_guard(const char *zone) {
  for (const char *byte = zone; byte != zone + GUARD_BYTES; byte++) {
    if (*byte != JUNK) emulation_failed("a kernel wrote outside its memory");
  }
}
} // namespace

void *make_block(size_t bytes, int device) {
  void *pages = take_pages(bytes + 2 * GUARD_BYTES);
  if (!pages) return nullptr;
  char *start = static_cast<char *>(memset(pages, JUNK, bytes + 2 * GUARD_BYTES)) + GUARD_BYTES;
  set_lock(blocks[start] = {start, bytes, device}, device != PINNED);
  return start;
}

void free_block(void *start) {
  lock_blocks();
  memory_block block = blocks.extract(start).mapped();
  set_lock(block, false);
  check_guard(block.start - GUARD_BYTES);
  check_guard(block.start + block.bytes);
  forget_accesses(block.start);
  return_pages(block.start - GUARD_BYTES, block.bytes + 2 * GUARD_BYTES);
}

const memory_block *find_block(const void *address) { return block_at(address); }

const memory_block *unlock_block_at(const void *address, int device) {
  memory_block *found = block_at(address);
  if (!found || found->device != device) return nullptr;
  if (found->is_locked) {
    set_lock(*found, false);
    unlocked.push_back(found);
  }
  return found;
}

void lock_blocks() {
  for (memory_block *block : unlocked) set_lock(*block, true);
  unlocked.clear();
}
