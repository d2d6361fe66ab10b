// Counter-based random numbers: Philox4x32-10 (Salmon et al., 2011), keyed by the seed, on the
// counter (block, number of the op). An element depends only on those and on its own index.
#ifndef TG_KERNELS_FORMULAS_RANDOM_H
#define TG_KERNELS_FORMULAS_RANDOM_H

#include "kernels/formulas/convert.h"
#include "kernels/formulas/fast_math.h"
#include "kernels/task.h"

typedef struct {
  uint32_t word[4];
} tg_random_block;

TG_SHARED tg_random_block tg_philox(tg_generator generator, uint64_t block) {
  uint32_t a = (uint32_t)block, b = (uint32_t)(block >> 32);
  uint32_t c = (uint32_t)generator.counter, d = (uint32_t)(generator.counter >> 32);
  uint32_t low_key = (uint32_t)generator.seed, high_key = (uint32_t)(generator.seed >> 32);
#ifndef __CUDACC__
#pragma GCC unroll 10 // so that a loop over blocks vectorizes
#endif
  for (int pass = 0; pass < 10; pass++) {
    uint64_t first = (uint64_t)0xD2511F53U * a, second = (uint64_t)0xCD9E8D57U * c;
    a = (uint32_t)(second >> 32) ^ b ^ low_key;
    b = (uint32_t)second;
    c = (uint32_t)(first >> 32) ^ d ^ high_key;
    d = (uint32_t)first;
    low_key += 0x9E3779B9U;
    high_key += 0xBB67AE85U;
  }
  tg_random_block result = {{a, b, c, d}};
  return result;
}

TG_SHARED uint64_t tg_random_pair(tg_random_block block, int pair) {
  int low = 2 * pair;
  return (uint64_t)block.word[low + 1] << 32 | block.word[low];
}

// An integer below `span` (0 stands for 2^64). All 128 bits take part, so the bias is under 2^-64.
TG_SHARED uint64_t tg_random_below(tg_random_block block, uint64_t span) {
  if (span == 0) return tg_random_pair(block, 1);
  __uint128_t carry = (__uint128_t)tg_random_pair(block, 0) * span >> 64;
  return (uint64_t)(((__uint128_t)tg_random_pair(block, 1) * span + carry) >> 64);
}

// In [0, 1), with no more bits than `dtype` holds, so that storing it cannot round up to 1.
TG_SHARED float tg_uniform_float(uint32_t word, tg_dtype dtype) {
  uint32_t kept = dtype == TG_FLOAT16 ? 0xFFE000U : (dtype == TG_BFLOAT16 ? 0xFF0000U : 0xFFFFFFU);
  return (float)(int32_t)(word >> 8 & kept) * 0x1p-24F;
}

TG_SHARED double tg_uniform_double(uint64_t bits) {
  return (double)(int64_t)(bits >> 11) * 0x1p-53;
}

// In Box and Muller's transform, one uniform gives this radius, and another the share of a turn.
// That point's two coordinates are independent normals.
TG_SHARED float tg_normal_radius(float uniform) { return sqrtf(-2 * tg_fast_log(1 - uniform)); }

TG_SHARED void tg_normal_doubles(double *pair) {
  double radius = sqrt(-2 * log(1 - pair[0])), angle = 6.283185307179586 * pair[1];
  pair[0] = radius * cos(angle);
  pair[1] = radius * sin(angle);
}

// A GENERATE task, with the generator as it stood before the op.
typedef struct {
  tg_op op;
  tg_dtype dtype;
  int64_t count;
  void *out;
  tg_sequence_settings sequence;
  tg_generator generator;
} tg_generation;

// Reads the task and moves its generator on.
static inline tg_generation tg_begin_generation(const tg_task *task) {
  const tg_operand *out = &task->operand[0];
  tg_generation job = {task->op, out->dtype, task->size[0], out->data, task->settings.sequence,
                       {0, 0}};
  if (task->op == TG_OP_range) return job;
  tg_generator *generator = (tg_generator *)task->operand[1].data;
  job.generator = *generator;
  generator->counter++;
  return job;
}

TG_SHARED int tg_elements_per_block(const tg_generation *job) {
  if (job->op != TG_OP_rand && job->op != TG_OP_randn) return 1;
  return job->dtype == TG_FLOAT64 ? 2 : 4;
}

TG_SHARED void tg_generate_range(const tg_generation *job, int64_t index) {
  const tg_sequence_settings *range = &job->sequence;
  void *place = tg_advance(job->out, job->dtype, index);
  if (range->is_real) {
    tg_store_real(place, job->dtype, fma((double)index, range->step.real, range->start.real));
  } else {
    tg_store_integer(place, job->dtype, range->start.integer + index * range->step.integer);
  }
}

TG_SHARED void tg_generate_floats(const tg_generation *job, int64_t first, tg_random_block block) {
  for (int i = 0; i < 4 && first + i < job->count; i++) {
    tg_store_float(tg_advance(job->out, job->dtype, first + i), job->dtype,
                   tg_uniform_float(block.word[i], job->dtype));
  }
}

TG_SHARED void tg_generate_doubles(const tg_generation *job, int64_t first, tg_random_block block) {
  double values[2];
  for (int i = 0; i < 2; i++) values[i] = tg_uniform_double(tg_random_pair(block, i));
  if (job->op == TG_OP_randn) tg_normal_doubles(values);
  for (int i = 0; i < 2 && first + i < job->count; i++) ((double *)job->out)[first + i] = values[i];
}

// Writes the elements of one block. Normals narrower than float64 have kernels of their own, and so
// has randperm.
TG_SHARED void tg_generate_block(const tg_generation *job, int64_t index) {
  if (job->op == TG_OP_range) {
    tg_generate_range(job, index);
    return;
  }
  tg_random_block block = tg_philox(job->generator, (uint64_t)index);
  if (job->op == TG_OP_randint) {
    int64_t value =
        (int64_t)(job->sequence.start.integer + tg_random_below(block, job->sequence.span));
    tg_store_integer(tg_advance(job->out, job->dtype, index), job->dtype, value);
  } else if (job->dtype == TG_FLOAT64) {
    tg_generate_doubles(job, 2 * index, block);
  } else {
    tg_generate_floats(job, 4 * index, block);
  }
}

// Fisher and Yates's shuffle is serial, so every device runs it on the host, into `out`.
static inline void tg_generate_permutation(const tg_generation *job, void *out) {
  for (int64_t i = 0; i < job->count; i++) {
    uint64_t other = tg_random_below(tg_philox(job->generator, (uint64_t)i), (uint64_t)i + 1);
    void *place = tg_advance(out, job->dtype, (int64_t)other);
    memmove(tg_advance(out, job->dtype, i), place, (size_t)tg_dtype_size(job->dtype));
    tg_store_integer(place, job->dtype, i + 1);
  }
}

#endif
