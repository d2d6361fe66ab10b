// What only the GPU's compiler can spell: tensor core instructions, and ways into shared memory.
//
// In a matrix of 8 by 8 halves, lane l of a warp holds the elements 2 (l % 4) and the next of row
// l / 4, in one word.
#ifndef TG_KERNELS_CUDA_ATTENTION_INSTRUCTIONS_CUH
#define TG_KERNELS_CUDA_ATTENTION_INSTRUCTIONS_CUH

#include "kernels/cuda/common/element.cuh"

#ifdef __CUDA_ARCH__
constexpr int ARCHITECTURE = __CUDA_ARCH__;
#else
constexpr int ARCHITECTURE = 800;
#endif

template <class T>
constexpr bool suits_tensor_cores = is_half<T> &&ARCHITECTURE >=
                                    (std::is_same_v<T, __half> ? 750 : 800);

#ifndef __CUDACC__
#include <instructions.h>
#else

TG_DEVICE void *dynamic_shared_memory() {
  extern __shared__ uint4 dynamic_memory[];
  return dynamic_memory;
}

// Copies 16 aligned bytes to shared memory, at any time until this thread awaits its copies.
TG_DEVICE void start_copy(void *to, const void *from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
               :
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(to))),
                 "l"(__cvta_generic_to_global(from))
               : "memory");
#else
  *static_cast<uint4 *>(to) = *static_cast<const uint4 *>(from);
#endif
}

TG_DEVICE void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" : : : "memory");
#endif
}

// Flushes subnormal results to zero, where exp2f spends three more instructions on them.
TG_DEVICE float quick_exp2(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

// Loads four matrices from shared memory. Lane l points at row l % 8 of matrix l / 8, which must be
// aligned to 16 bytes.
template <bool TRANSPOSES> TG_DEVICE void load_matrices(uint32_t (&m)[4], const void *row) {
  auto address = static_cast<uint32_t>(__cvta_generic_to_shared(row));
  if constexpr (TRANSPOSES) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                 : "r"(address)
                 : "memory");
  }
}

// sums[16][8] += a[16][16] b[8][16]'. The matrices of a go down and then across, and those of b
// across. A lane's sums are its two of the upper matrix, then its two of the lower.
template <class T>
TG_DEVICE void multiply_matrices(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                                 uint32_t b1) {
  if constexpr (ARCHITECTURE < 800) {
#pragma unroll
    for (int i = 0; i < 2; i++) {
      asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
                   "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                   : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                   : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(i == 0 ? b0 : b1));
    }
  } else if constexpr (std::is_same_v<T, __half>) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  } else {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
}

// Rounds two floats into one word.
template <class T> TG_DEVICE uint32_t pack_halves(float first, float second) {
  uint32_t word;
  if constexpr (ARCHITECTURE < 800) {
    packet<T, 2> pair = {{static_cast<T>(first), static_cast<T>(second)}};
    memcpy(&word, &pair, sizeof word);
  } else if constexpr (std::is_same_v<T, __half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  }
  return word;
}

#endif
#endif
