// Multiplies strips of A by strips of B, one strip of A by two of B at a time.
//
// The two tiles alternate in the matrix units, so that neither waits for its own sums, and they share each load
// of A. The next two use the other accumulator sets, while these drain. Operands are loaded two steps ahead, into
// a ring of four groups of registers. The mask holds the rows, so a strip with few of them takes fewer cycles.
#include "commands.h"

typedef COMMAND {
  address routine, a, b;
  uint32_t rows, columns, steps, b_format;
  address sums;
  uint32_t sums_stride;
  address result;
  uint32_t result_stride, result_format, result_size;
} Multiply;

enum { B_FORMAT = 14, RESULT_FORMAT = 15, OTHER_SETS = NN_SETS >= 4 ? 2 : 0 };

// `a_lines` is 1 if A has no more than 8 rows, and `b_lines` is 1 for CFloat8. Odd registers use the other load port.
#define A(group) (8 * (group))
#define B(group, strip, b_lines) (8 * (group) + ((b_lines) == 1 ? 3 + 3 * (strip) : 2 + 2 * (strip)))
#define LOAD_A(group, step, a_lines) \
  vload_8(A(group), a, 2 * (step));  \
  if (a_lines == 2) vload_8(A(group) + 1, a, 2 * (step) + 1)
#define LOAD_B(group, strip, step, b_lines)                          \
  vload_8(B(group, strip, b_lines), b##strip, (b_lines) * (step)); \
  if (b_lines == 2) vload_8(B(group, strip, b_lines) + 1, b##strip, 2 * (step) + 1)
#define MULTIPLY(set, group, strip, b_lines) \
  mma_m(set + strip, A(group), B(group, strip, b_lines), D1_BFLOAT16, B_FORMAT)

#define LOAD(step, strips, a_lines, b_lines) \
  LOAD_A(step, step, a_lines);               \
  LOAD_B(step, 0, step, b_lines);            \
  if (strips == 2) { LOAD_B(step, 1, step, b_lines); }

#define STEP(set, step, strips, a_lines, b_lines) \
  MULTIPLY(set, step, 0, b_lines);                \
  LOAD_A((step + 2) % 4, step + 2, a_lines);      \
  LOAD_B((step + 2) % 4, 0, step + 2, b_lines);   \
  if (strips == 2) {                              \
    MULTIPLY(set, step, 1, b_lines);              \
    LOAD_B((step + 2) % 4, 1, step + 2, b_lines); \
  }

#define EACH_ROW(row, ...) D1_EACH(half, 2, D1_EACH(i, 8, enum { row = 8 * half + i }; __VA_ARGS__))

// Starts a set from the sums that the block of K before this one left. Rows past the last repeat it.
#define DEFINE_RESUME(set)                                                                        \
  __attribute__((noinline)) static void resume_##set(uintptr_t sums, long stride, long rows) {    \
    if (rows == 1) {                                                                              \
      vload_32(16, sums, 0);                                                                      \
      mput(set, 0, 16);                                                                           \
      return;                                                                                     \
    }                                                                                             \
    if (rows >= LANES) {                                                                          \
      EACH_ROW(row, vload_32(16 + row, sums, 0); sums += stride);                                 \
    } else {                                                                                      \
      EACH_ROW(row, vload_32(16 + row, sums, 0); sums += stride & -(row + 1 < rows));             \
    }                                                                                             \
    EACH_ROW(row, mput(set, row, 16 + row));                                                      \
  }
DEFINE_RESUME(0)
DEFINE_RESUME(1)
#if NN_SETS >= 4
DEFINE_RESUME(2)
DEFINE_RESUME(3)
#else
#define resume_2 resume_0
#define resume_3 resume_1
#endif

// An `mstore` holds up the thread until the one before it has finished. So a pair's two are put off, and go among
// the first products of the next pair. `unstored` counts those that are left.
#define STORE_ONE(set)                                          \
  if (unstored == 2) {                                          \
    mstore(set + 1, second_tile, second_shape, RESULT_FORMAT);  \
    unstored = 1;                                               \
  } else if (unstored) {                                        \
    mstore(set, first_tile, first_shape, RESULT_FORMAT);        \
    unstored = 0;                                               \
  }
#define STORE_ALL(set) while (unstored) { STORE_ONE(set) }

#define TILES(set, strips, a_lines, b_lines)                                                       \
  do {                                                                                             \
    if (!OTHER_SETS) STORE_ALL(0)                                                                  \
    LOAD(0, strips, a_lines, b_lines)                                                              \
    LOAD(1, strips, a_lines, b_lines)                                                              \
    if (sums) {                                                                                    \
      (set ? resume_2 : resume_0)(sums + 4 * column, m.sums_stride, rows);                         \
      if (strips == 2) (set ? resume_3 : resume_1)(sums + 4 * column + LINE, m.sums_stride, rows); \
    } else {                                                                                       \
      mclear(set);                                                                                 \
      if (strips == 2) mclear(set + 1);                                                            \
    }                                                                                              \
    for (long left = m.steps;;) {                                                                  \
      STEP(set, 0, strips, a_lines, b_lines)                                                       \
      STEP(set, 1, strips, a_lines, b_lines)                                                       \
      if (__builtin_expect(unstored, 0)) { STORE_ONE(OTHER_SETS - set) }                           \
      if (left == 2) break;                                                                        \
      STEP(set, 2, strips, a_lines, b_lines)                                                       \
      STEP(set, 3, strips, a_lines, b_lines)                                                       \
      a += 4 * STEP_BYTES, b0 += 4 * LINE * b_lines, b1 += 4 * LINE * b_lines;                     \
      if (!(left -= 4)) break;                                                                     \
    }                                                                                              \
    STORE_ALL(OTHER_SETS - set)                                                                    \
    unstored = strips, first_shape = strips == 2 ? whole : last;                                   \
  } while (0)

#define DEFINE_MULTIPLY(name, a_lines, b_lines)                                                  \
  const void* name(const Multiply* command) {                                                    \
    const Multiply m = *command;                                                                 \
    const uintptr_t a_bytes = m.steps * STEP_BYTES, b_bytes = m.steps * LINE * b_lines;          \
    uintptr_t strip = m.a, sums = m.sums, result = m.result, first_tile = 0, second_tile = 0;    \
    uint64_t first_shape = 0, second_shape = 0;                                                  \
    long unstored = 0, other = 0;                                                                \
    vformat(B_FORMAT, m.b_format);                                                               \
    vformat(RESULT_FORMAT, m.result_format);                                                     \
    for (long rows = m.rows; rows > 0; rows -= LANES) {                                          \
      const uint64_t some_rows = m.result_stride | (uint64_t)least(rows, LANES) << 32;           \
      const uint64_t whole = some_rows | (uint64_t)LANES << 48;                                  \
      uintptr_t b = m.b, tile = result;                                                          \
      vlength(rows);                                                                             \
      for (long column = 0; column < m.columns; column += 2 * LANES) {                           \
        const long columns = least(m.columns - column, 2 * LANES);                               \
        const uint64_t last = some_rows | (uint64_t)(((columns - 1) & (LANES - 1)) + 1) << 48;       \
        uintptr_t a = strip, b0 = b, b1 = b + b_bytes;                                           \
        if (columns > LANES) {                                                                   \
          if (other) TILES(OTHER_SETS, 2, a_lines, b_lines); else TILES(0, 2, a_lines, b_lines); \
        } else {                                                                                 \
          if (other) TILES(OTHER_SETS, 1, a_lines, b_lines); else TILES(0, 1, a_lines, b_lines); \
        }                                                                                        \
        first_tile = tile, second_tile = tile + LANES * m.result_size, second_shape = last;      \
        other ^= 1, b += 2 * b_bytes, tile += 2 * LANES * m.result_size;                         \
      }                                                                                          \
      strip += a_bytes, result += LANES * m.result_stride;                                       \
      if (sums) sums += LANES * m.sums_stride;                                                   \
    }                                                                                            \
    if (other) { STORE_ALL(0) } else { STORE_ALL(OTHER_SETS) }                                   \
    return command + 1;                                                                          \
  }

DEFINE_MULTIPLY(nn_multiply_16, 2, 2)
DEFINE_MULTIPLY(nn_multiply_8, 2, 1)
DEFINE_MULTIPLY(nn_multiply_few_rows_16, 1, 2)
DEFINE_MULTIPLY(nn_multiply_few_rows_8, 1, 1)
