// A fibre runs one thread after another until one of them waits, so a kernel with no barrier is a
// plain loop. The compiler's own jumps switch fibres, because swapcontext makes a system call.
#include "fibres.h"

#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "races.h"

dim3 threadIdx, blockIdx, gridDim;
alignas(64) char thread_stacks[MOST_THREADS][STACK_BYTES];

namespace {
constexpr unsigned WARP = 32;

using jump_point = void *[5];

struct fibre {
  jump_point resumption;
  bool has_started, is_waiting;
};

struct barrier {
  unsigned arrived, generation;
};

fibre fibres[MOST_THREADS], *running;
jump_point scheduler;

void (*kernel)(const void *);
const void *argument;
unsigned threads, next_thread;
unsigned long progress;

barrier block_barrier, warp_barriers[MOST_THREADS / WARP];
// Two for each warp, since a lane may post again before the others have read.
alignas(64) char posted[MOST_THREADS / WARP][2][WARP * 64];

[[gnu::noinline]] void jump(jump_point to) { __builtin_longjmp(to, 1); }

[[gnu::noinline]] void suspend() {
  if (__builtin_setjmp(running->resumption) == 0) jump(scheduler);
}

void serve_threads() {
  for (;; suspend()) {
    for (; next_thread < threads; progress++) {
      threadIdx.x = next_thread++;
      kernel(argument);
    }
  }
}

[[gnu::noinline]] void start(unsigned number) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {thread_stacks[number], 0, STACK_BYTES};
  makecontext(&context, serve_threads, 0);
  running->has_started = true;
  setcontext(&context);
}

[[gnu::noinline]] void resume(unsigned number) {
  running = &fibres[number];
  if (__builtin_setjmp(scheduler) == 0)
    running->has_started ? jump(running->resumption) : start(number);
}

void wait_at(barrier &meeting, unsigned expected) {
  unsigned thread = threadIdx.x, generation = meeting.generation;
  progress++;
  if (++meeting.arrived == expected) meeting = {0, generation + 1};
  running->is_waiting = true;
  while (meeting.generation == generation) suspend();
  running->is_waiting = false;
  threadIdx.x = thread;
}

void run_block() {
  unsigned used = 0;
  for (next_thread = 0; next_thread < threads;) resume(used++);
  for (bool is_busy = true; is_busy;) {
    unsigned long before = progress;
    is_busy = false;
    for (unsigned number = 0; number < used; number++) {
      is_busy |= fibres[number].is_waiting;
      if (fibres[number].is_waiting) resume(number);
    }
    if (is_busy && progress == before)
      emulation_failed("some threads never reach a barrier or shuffle");
  }
  note_end_of_block();
}
} // namespace

void emulation_failed(const char *reason) {
  fprintf(stderr, "emulated GPU: %s\n", reason);
  abort();
}

void __syncthreads() {
  if (block_barrier.arrived == threads - 1) note_barrier();
  wait_at(block_barrier, threads);
}

const void *post_bytes_in_warp(const void *value, unsigned size) {
  barrier &meeting = warp_barriers[threadIdx.x / WARP];
  char *values = posted[threadIdx.x / WARP][meeting.generation % 2];
  memcpy(values + threadIdx.x % WARP * size, value, size);
  wait_at(meeting, WARP);
  return values;
}

unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance) {
  if (mask != ~0U) emulation_failed("only whole warps can shuffle");
  const unsigned *values = post_in_warp(value);
  return values[threadIdx.x % WARP ^ distance];
}

void run_threads(dim3 grid, dim3 block, void (*body)(const void *), const void *closure) {
  if (block.x > MOST_THREADS) emulation_failed("a block is too large");
  kernel = body;
  argument = closure;
  threads = block.x;
  gridDim = grid;
  // Backward, so that a kernel cannot come to rely on the order of its blocks.
  for (blockIdx.x = grid.x; blockIdx.x-- > 0;) run_block();
}
