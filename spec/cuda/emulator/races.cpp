// The compiler calls here before each access. Only a barrier or the end of a launch orders two
// threads, and only the latter two blocks; so a race shows however the threads happen to run.
// Threads may store the same value in one place, and `volatile` accesses never race each other.
#include "races.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <map>
#include <utility>

#include "device_memory.h"
#include "fibres.h"

// The bounds of this plug-in, whose statics are the shared memory.
[[gnu::visibility("hidden")]] extern const char __ehdr_start[], _end[];

namespace {
enum action { READ, WRITE, VOLATILE_READ, VOLATILE_WRITE };
enum space { GLOBAL, SHARED, UNWATCHED };

constexpr unsigned SEVERAL = MOST_THREADS;
constexpr size_t MOST_WATCHED_BYTES = size_t{1} << 28; // a history is sixteen times its byte

struct access {
  uint64_t time : 48, thread : 15, is_volatile : 1;
};

struct history {
  access write, read;
};

struct region {
  const char *start;
  size_t bytes;
  space kind;
  history *histories;

  bool holds(const char *first, size_t count) const {
    size_t offset = reinterpret_cast<uintptr_t>(first) - reinterpret_cast<uintptr_t>(start);
    return offset < bytes && count <= bytes - offset;
  }
};

// The time moves on at each barrier and each block.
uint64_t now = 1, launch_began, block_began;
bool is_watching;
std::vector<region> regions; // that this launch has reached
std::map<const void *, std::pair<history *, size_t>> histories_by_block;
std::vector<history> dynamic_histories;
std::map<const void *, region> modules;

// Stores that race unless they leave the byte as it was.
struct rewrite {
  const char *byte;
  char value;
  const void *code;
};

std::vector<rewrite> rewrites;

[[noreturn]] void report(const char *fault, const void *code) {
  char reason[400];
  Dl_info file;
  dladdr(code, &file);
  snprintf(reason, sizeof reason, "%s; addr2line -i finds it at %#tx in %s", fault,
           static_cast<const char *>(code) - static_cast<char *>(file.dli_fbase) - 1,
           file.dli_fname);
  emulation_failed(reason);
}

// Pages cost nothing until they are touched.
history *histories_of(const void *start, size_t bytes) {
  auto &[histories, size] = histories_by_block[start];
  if (histories) return histories;
  size = bytes * sizeof(history);
  void *pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) emulation_failed("the host has no room to watch a block");
  return histories = static_cast<history *>(pages);
}

// The containers' code may be the kernels' copy, which calls here.
struct pause {
  bool was_watching = std::exchange(is_watching, false);
  ~pause() { is_watching = was_watching; }
};

[[gnu::noinline]] const region &reach(const char *first, size_t bytes, const void *code) {
  pause unwatched;
  auto after = modules.upper_bound(first);
  if (after != modules.begin() && (--after)->second.holds(first, bytes))
    return regions.emplace_back(after->second);
  const memory_block *block = find_block(first);
  if (!block || first + bytes > block->start + block->bytes)
    report("a kernel reached outside the card's memory", code);
  if (block->is_locked) report("a kernel reached memory that it was not given", code);
  if (block->device == PINNED || block->bytes > MOST_WATCHED_BYTES)
    return regions.emplace_back(region{block->start, block->bytes, UNWATCHED});
  return regions.emplace_back(
      region{block->start, block->bytes, GLOBAL, histories_of(block->start, block->bytes)});
}

[[gnu::noinline]] void note_rewrite(const char *byte, const void *code) {
  pause unwatched;
  rewrites.push_back({byte, *byte, code});
}

// Whether nothing orders an earlier access before this thread's.
bool is_concurrent(access earlier, space kind) {
  if (earlier.time == now) return earlier.thread != threadIdx.x;
  return kind == GLOBAL && earlier.time >= launch_began && earlier.time < block_began;
}

void check_read(history &past, space kind, const void *code) {
  if (is_concurrent(past.write, kind)) report("a load races with a store", code);
  if (kind == SHARED && past.write.time && past.write.time < block_began)
    report("a block loads shared memory that it has not stored", code);
  if (is_concurrent(past.read, kind)) {
    past.read.thread = SEVERAL;
  } else {
    past.read = {now, threadIdx.x};
  }
}

void check_write(history &past, space kind, bool is_volatile, const char *byte, const void *code) {
  if (is_concurrent(past.read, kind)) report("a store races with a load", code);
  if (!is_concurrent(past.write, kind)) {
    past.write = {now, threadIdx.x, is_volatile};
    return;
  }
  if (is_volatile != past.write.is_volatile) report("a store races with an atomic", code);
  if (!is_volatile) note_rewrite(byte, code);
  past.write.thread = SEVERAL;
}

const region *find_region(const char *first, size_t bytes) {
  for (const region &known : regions) {
    if (known.holds(first, bytes)) return &known;
  }
  return nullptr;
}

template <action ACTION> [[gnu::flatten]] void check(const char *first, size_t bytes, void *code) {
  const region *known = find_region(first, bytes);
  const region &place = known ? *known : reach(first, bytes, code);
  if (place.kind == UNWATCHED || ACTION == VOLATILE_READ) return;
  history *past = place.histories + (first - place.start);
  for (size_t i = 0; i < bytes; i++) {
    if (ACTION == READ) {
      check_read(past[i], place.kind, code);
    } else {
      check_write(past[i], place.kind, ACTION == VOLATILE_WRITE, first + i, code);
    }
  }
}

template <action ACTION> inline void watch(const char *first, size_t bytes, void *code) {
  const region stacks = {thread_stacks[0], sizeof thread_stacks};
  if (is_watching && !stacks.holds(first, 0)) check<ACTION>(first, bytes, code);
}
} // namespace

race_watch::race_watch(const std::vector<char> &parameters,
                       const std::vector<char> &dynamic_shared) {
  size_t image_bytes = _end - __ehdr_start;
  if (dynamic_histories.size() < dynamic_shared.size())
    dynamic_histories.resize(dynamic_shared.size());
  regions = {{parameters.data(), parameters.size(), UNWATCHED},
             {__ehdr_start, image_bytes, SHARED, histories_of(__ehdr_start, image_bytes)},
             {dynamic_shared.data(), dynamic_shared.size(), SHARED, dynamic_histories.data()}};
  launch_began = block_began = now;
  is_watching = true;
}

race_watch::~race_watch() { is_watching = false; }

void note_barrier() {
  pause unwatched;
  for (const rewrite &store : rewrites) {
    if (*store.byte != store.value) report("two stores race", store.code);
  }
  rewrites.clear();
  now++;
}

void note_end_of_block() {
  note_barrier();
  block_began = now;
}

void note_module(const char *start, const char *end) {
  size_t bytes = end - start;
  modules[start] = {start, bytes, SHARED, histories_of(start, bytes)};
}

void forget_accesses(const void *start) {
  modules.erase(start);
  auto found = histories_by_block.extract(start);
  if (found) munmap(found.mapped().first, found.mapped().second);
}

#pragma GCC visibility push(default) // for modules

#define HOOK(name, action, bytes, ...) \
  extern "C" void __tsan_##name(const char *first, ##__VA_ARGS__) { \
    watch<action>(first, bytes, __builtin_return_address(0)); \
  }

#define HOOKS(bytes) \
  HOOK(read##bytes, READ, bytes) \
  HOOK(write##bytes, WRITE, bytes) \
  HOOK(volatile_read##bytes, VOLATILE_READ, bytes) \
  HOOK(volatile_write##bytes, VOLATILE_WRITE, bytes)

HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)
HOOK(read_range, READ, bytes, size_t bytes)
HOOK(write_range, WRITE, bytes, size_t bytes)

// What else instrumented host code asks for.
extern "C" void __tsan_init() {}
extern "C" void __tsan_vptr_update(void *, void *) {}

#define ATOMICS(bits) \
  extern "C" auto __tsan_atomic##bits##_load(const int##bits##_t *place, int) { \
    return __atomic_load_n(place, __ATOMIC_SEQ_CST); \
  } \
  extern "C" auto __tsan_atomic##bits##_fetch_add(int##bits##_t *place, int##bits##_t term, int) { \
    return __atomic_fetch_add(place, term, __ATOMIC_SEQ_CST); \
  }

ATOMICS(8)
ATOMICS(32)
ATOMICS(64)
