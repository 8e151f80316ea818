// Rearranges row-major operands into strips, through the registers, 16 rows of up to 64 bytes at a time.
#include <d1_gemm.h>

#include "library.h"

enum { LINE = 64, ROWS = 16 };

#define INLINE static inline __attribute__((always_inline))
#define EACH_OF_4(DO, first, ...) \
  DO((first), __VA_ARGS__) DO((first + 1), __VA_ARGS__) DO((first + 2), __VA_ARGS__) DO((first + 3), __VA_ARGS__)
#define EACH_OF_8(DO, first, ...) EACH_OF_4(DO, first, __VA_ARGS__) EACH_OF_4(DO, first + 4, __VA_ARGS__)
#define EACH_OF_16(DO, ...) EACH_OF_8(DO, 0, __VA_ARGS__) EACH_OF_8(DO, 8, __VA_ARGS__)

#define ZERO(i, unused) vsplat_64(i, 0);
#define LOAD_ROW(i, unused) \
  if (i >= rows) return;    \
  vload_8_m(i, from, 0);    \
  from += stride;

// Fills registers 0 to 15. What lies past the matrix is zero, and is not read.
INLINE void load_rows(const char* from, long stride, long rows) {
  if (__builtin_expect(rows < ROWS, false)) {
    EACH_OF_16(ZERO, )
  }
  EACH_OF_16(LOAD_ROW, )
}

// Interleaves the first half of `count` registers with the second. After log2(count) rounds of this, their
// elements are transposed.
#define ZIP(i, bits, to, from, count)                         \
  vziplo_##bits(to + 2 * i, from + i, from + i + count / 2);  \
  vziphi_##bits(to + 2 * i + 1, from + i, from + i + count / 2);
#define ZIP_TWO_EIGHTS(to, from) EACH_OF_4(ZIP, 0, 64, to, from, 8) EACH_OF_4(ZIP, 0, 64, to + 8, from + 8, 8)
#define ZIP_SIXTEEN(to, from) EACH_OF_8(ZIP, 0, 32, to, from, 16)

#define STORE_LINE(step, first) \
  if (step >= steps) return;    \
  vstore_8(first + step, to, step);
#define STORE_TWO_LINES(step, first, second) \
  if (step >= steps) return;                 \
  vstore_8(first + step, to, 2 * step);      \
  vstore_8(second + step, to, 2 * step + 1);

// A row's four BF16 values for a step are one 64-bit element, so each eight rows are an 8 × 8 transpose.
INLINE void store_a_16(char* to, long steps) {
  ZIP_TWO_EIGHTS(16, 0)
  ZIP_TWO_EIGHTS(0, 16)
  ZIP_TWO_EIGHTS(16, 0)
  EACH_OF_8(STORE_TWO_LINES, 0, 16, 24)
}

// In CFloat8 they are 32 bits, and the transpose is 16 × 16.
INLINE void store_a_8(char* to, long steps) {
  ZIP_SIXTEEN(16, 0)
  ZIP_SIXTEEN(0, 16)
  ZIP_SIXTEEN(16, 0)
  ZIP_SIXTEEN(0, 16)
  EACH_OF_16(STORE_LINE, 0)
}

#define JOIN_ROWS(step, unused)                       \
  vjoinlo_8(16 + step, 4 * step, 4 * step + 1);       \
  vjoinlo_8(20 + step, 4 * step + 2, 4 * step + 3);

INLINE void store_b_16(char* to, long steps) {
  EACH_OF_4(JOIN_ROWS, 0, )
  EACH_OF_4(STORE_TWO_LINES, 0, 16, 20)
}

// A row is two 64-bit elements. Zips gather a step's four rows as a 2 × 4 matrix, which is then transposed.
#define ZIP_ROWS(step, unused)                    \
  vziplo_64(16 + step, 4 * step, 4 * step + 2);   \
  vziplo_64(20 + step, 4 * step + 1, 4 * step + 3);
#define ZIP_PAIRS(step, unused) vziplo_64(24 + step, 16 + step, 20 + step);
#define TRANSPOSE(step, unused) vtranspose_64(28 + step, 24 + step);

INLINE void store_b_8(char* to, long steps) {
  EACH_OF_4(ZIP_ROWS, 0, )
  EACH_OF_4(ZIP_PAIRS, 0, )
  EACH_OF_4(TRANSPOSE, 0, )
  EACH_OF_4(STORE_LINE, 0, 28)
}

static inline long steps_in(size_t k) { return (k + GEMM_STEP - 1) / GEMM_STEP; }

void gemm_tile_a(void* strips, const void* a, long stride, long m, long k, unsigned format) {
  const long size = gemm_element_bytes(format), per_line = size == 2 ? LINE / 2 : LINE;
  char* to = strips;
  for (long row = 0; row < m; row += GEMM_TILE) {
    const char* from = (const char*)a + row * stride;
    for (long left = k; left > 0; left -= per_line, from += LINE) {
      const long steps = steps_in(least(left, per_line));
      vlength(left * size);
      load_rows(from, stride, m - row);
      size == 2 ? store_a_16(to, steps) : store_a_8(to, steps);
      to += steps * size * LINE;
    }
  }
}

void gemm_tile_b(void* strips, const void* b, long stride, long k, long n, unsigned format) {
  const long size = gemm_element_bytes(format);
  char* to = strips;
  for (long column = 0; column < n; column += GEMM_TILE) {
    const char* from = (const char*)b + column * size;
    vlength(least(n - column, GEMM_TILE) * size);
    for (long left = k; left > 0; left -= ROWS, from += ROWS * stride) {
      const long steps = steps_in(least(left, ROWS));
      load_rows(from, stride, left);
      size == 2 ? store_b_16(to, steps) : store_b_8(to, steps);
      to += steps * size * LINE;
    }
  }
}

void gemm_row_major(const gemm_problem* problem, void* work) {
  gemm_problem tiled = *problem;
  char* const a = work;
  char* const b = a + gemm_tiled_bytes(tiled.m, tiled.k, tiled.a_format);
  gemm_tile_a(a, tiled.a, tiled.a_stride, tiled.m, tiled.k, tiled.a_format);
  gemm_tile_b(b, tiled.b, tiled.b_stride, tiled.k, tiled.n, tiled.b_format);
  tiled.a = a;
  tiled.b = b;
  gemm_tiled(&tiled);
}
