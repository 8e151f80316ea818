// Matrix multiplication for any shape, on one node or across the mesh. docs/reference/kernels.md is the manual.
//
// These use all the calling thread's vector registers, its mask and two format entries, and the node's
// accumulator sets 0 and 1. Entry D1_FLOAT32 must be as it started.
#pragma once

#include <d1.h>

// A strip is GEMM_TILE rows of A or columns of B, as one operand of `mma` for each GEMM_STEP of K.
#define GEMM_TILE 16
#define GEMM_STEP 4
#define GEMM_A_FORMAT 14
#define GEMM_B_FORMAT 15
#define GEMM_SEMAPHORES 12

#ifndef __ASSEMBLER__
#ifdef __cplusplus
extern "C" {
#endif

// C = A·B, or C += A·B, where A is m × k, B is k × n, and C is row-major FP32.
typedef struct {
  long m, k, n;
  const void *a, *b;
  float* c;
  long a_stride, b_stride, c_stride;  // Bytes from one row to the next. A tiled operand has none.
  unsigned a_format, b_format;        // From d1_format(): BF16 or a CFloat8, with its bias.
  bool accumulate;
} gemm_problem;

static inline long gemm_element_bytes(unsigned format) { return (format & 15) == D1_BFLOAT16 ? 2 : 1; }

// The size of an operand in strips. `extent` is A's rows or B's columns.
static inline long gemm_tiled_bytes(size_t extent, size_t k, unsigned format) {
  const long elements = ((extent + GEMM_TILE - 1) & -GEMM_TILE) * ((k + GEMM_STEP - 1) & -GEMM_STEP);
  return elements << (gemm_element_bytes(format) - 1);
}

// Each copies a row-major operand, of any alignment, into strips.
void gemm_tile_a(void* strips, const void* a, long stride, long m, long k, unsigned format);
void gemm_tile_b(void* strips, const void* b, long stride, long k, long n, unsigned format);

// These are gemm_tiled's, one for each pair of element sizes.
typedef void __gemm_strips(const void*, const void*, float*, long, long, long, long, long);
__gemm_strips __gemm_16_16, __gemm_16_8, __gemm_8_16, __gemm_8_8;

// Multiplies on one thread. A and B are in strips, and are quickest at multiples of 64 bytes.
static inline void gemm_tiled(const gemm_problem* problem) {
  const gemm_problem p = *problem;
  if (p.m <= 0 || p.n <= 0 || p.k < 0) return;
  vformat(GEMM_A_FORMAT, p.a_format);
  vformat(GEMM_B_FORMAT, p.b_format);
  const bool wide_a = gemm_element_bytes(p.a_format) == 2, wide_b = gemm_element_bytes(p.b_format) == 2;
  __gemm_strips* const strips =
      wide_a ? (wide_b ? __gemm_16_16 : __gemm_16_8) : (wide_b ? __gemm_8_16 : __gemm_8_8);
  strips(p.a, p.b, p.c, p.c_stride, p.m, p.n, (size_t)(p.k + GEMM_STEP - 1) / GEMM_STEP, p.accumulate);
}

// Only these rows and columns of C, which start on strips.
D1_INLINE void gemm_tiled_part(const gemm_problem* whole, long top, long bottom, long left, long right) {
  gemm_problem part = *whole;
  part.m = (bottom < whole->m ? bottom : whole->m) - top;
  part.n = (right < whole->n ? right : whole->n) - left;
  part.a = (const char*)whole->a + gemm_tiled_bytes(top, whole->k, whole->a_format);
  part.b = (const char*)whole->b + gemm_tiled_bytes(left, whole->k, whole->b_format);
  part.c = (float*)((char*)whole->c + top * whole->c_stride) + left;
  gemm_tiled(&part);
}

// Only the L-shaped shell between two squares in C's top left corner.
D1_INLINE void gemm_tiled_shell(const gemm_problem* whole, long inner, long outer) {
  if (inner) gemm_tiled_part(whole, 0, inner, inner, outer);
  gemm_tiled_part(whole, inner, outer, 0, outer);
}

// As gemm_tiled, for row-major A and B. `work` has room for both in strips.
void gemm_row_major(const gemm_problem* problem, void* work);

typedef struct {
  long first, size;
} gemm_range;

// The part of `total` that belongs to node `index` of `parts`. Parts are equal, and a `multiple`, which is a
// power of two, until `total` runs out. So the last may be short or empty.
static inline gemm_range gemm_share(long total, long parts, long index, long multiple) {
  const long most = ((total + parts - 1) / parts + multiple - 1) & -multiple;
  const long first = index * most < total ? index * most : total;
  return (gemm_range){first, total - first < most ? total - first : most};
}

// Multiplies across the mesh. Every thread of every node calls it. Thread 0 computes, and thread 1, if it runs,
// feeds it at the same time.
//
// - m, k and n are the whole problem's, and a, b and c are this node's row-major blocks. gemm_share splits M
//   among the mesh's rows and N among its columns. It splits K in multiples of GEMM_STEP: A's among the
//   columns, and B's among the rows.
// - K is taken `depth` at a time: all of it, or a multiple of GEMM_STEP. For a row-major B the most is 65,535.
// - `work` is at the same address in every node. It has room for two panels in strips, that deep: the first
//   node's rows of A, then its columns of B. If `depth` covers K, `a` or `b` may be null in every node, to say
//   that the block is already in its place in the panel.
// - It uses GEMM_SEMAPHORES semaphores from `semaphore` up, which must be 0 and are left so.
// - Other nodes write to `work` as soon as they call it, and DMA may read `work` and `b` after it returns. So
//   a mesh_barrier() must come between it and any other use of `work`, or change to `b`.
void gemm_mesh(const gemm_problem* problem, void* work, long depth, int semaphore);

#ifdef __cplusplus
}
#endif
#endif  // __ASSEMBLER__
