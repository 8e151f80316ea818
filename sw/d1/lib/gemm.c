// Multiplies strips, one 16 × 16 tile of C at a time, with all of K summed in order in one accumulator set.
//
// A step's operands are loaded two steps before its `mma`, into a ring of four groups of four registers. The
// ring runs on into the next tile, which uses the other set while this one drains, so the units never rest.
#include <d1_gemm.h>

enum { A_FORMAT = 14, B_FORMAT = 15, LINE = 64 };
// Groups 0 to 3 are the ring. The steps that do not fill a turn of it have the groups from TAIL up.
enum { RING = 4, TAIL = 4 };

// `rows` and `columns` count from the tile to C's far edges.
typedef struct {
  const char *a, *b;
  char* c;
  long rows, columns;
} Tile;

// Register numbers are part of an instruction, so all that names them is a macro. With one line each, A is in
// an even register and B in an odd one, to use both load ports.
#define A_REGISTER(group) (4 * (group))
#define B_REGISTER(group) (4 * (group) + 4 - B_LINES)

#define LOAD(group, a, b, step)                                                    \
  do {                                                                             \
    vload_8(A_REGISTER(group), a, (step) * A_LINES);                               \
    if (A_LINES == 2) vload_8(A_REGISTER(group) + 1, a, (step) * A_LINES + 1);     \
    vload_8(B_REGISTER(group), b, (step) * B_LINES);                               \
    if (B_LINES == 2) vload_8(4 * (group) + 3, b, (step) * B_LINES + 1);           \
  } while (0)

#define MULTIPLY(set, group) mma(set, A_REGISTER(group), B_REGISTER(group), A_FORMAT, B_FORMAT)

#define EACH_ROW(DO, x) \
  DO(x, 0) DO(x, 1) DO(x, 2) DO(x, 3) DO(x, 4) DO(x, 5) DO(x, 6) DO(x, 7) \
  DO(x, 8) DO(x, 9) DO(x, 10) DO(x, 11) DO(x, 12) DO(x, 13) DO(x, 14) DO(x, 15)
#define FETCH_ROW(from, row)        \
  vload_32_m(16 + row, from, 0);    \
  if (row + 1 < tile.rows) from += c_stride;
#define PUT_ROW(set, row) mput(set, row, 16 + row);

#define BEGIN_SUMS(set)                          \
  if (__builtin_expect(accumulate, false)) {     \
    const char* from = tile.c;                   \
    vlength(tile.columns);                       \
    EACH_ROW(FETCH_ROW, from)                    \
    EACH_ROW(PUT_ROW, set)                       \
  } else {                                       \
    mclear(set);                                 \
  }

#define LOAD_TAIL()                                             \
  if (__builtin_expect(tail, 0)) {                              \
    const char* a = tile.a + turns * RING * A_LINES * LINE;     \
    const char* b = tile.b + turns * RING * B_LINES * LINE;     \
    LOAD(TAIL, a, b, 0);                                        \
    if (tail > 1) LOAD(TAIL + 1, a, b, 1);                      \
    if (tail > 2) LOAD(TAIL + 2, a, b, 2);                      \
  }

#define MULTIPLY_TAIL(set)                    \
  if (__builtin_expect(tail, 0)) {            \
    MULTIPLY(set, TAIL);                      \
    if (tail > 1) MULTIPLY(set, TAIL + 1);    \
    if (tail > 2) MULTIPLY(set, TAIL + 2);    \
  }

// Groups 0 and 1 hold the tile's first steps before this, and the next tile's after it.
#define TURN_RING(set)                                  \
  const char *a = tile.a, *b = tile.b;                  \
  for (long left = turns; left;) {                      \
    MULTIPLY(set, 0);                                   \
    LOAD(2, a, b, 2);                                   \
    MULTIPLY(set, 1);                                   \
    LOAD(3, a, b, 3);                                   \
    MULTIPLY(set, 2);                                   \
    left--;                                             \
    a = left ? a + RING * A_LINES * LINE : next.a;      \
    b = left ? b + RING * B_LINES * LINE : next.b;      \
    LOAD(0, a, b, 0);                                   \
    MULTIPLY(set, 3);                                   \
    LOAD(1, a, b, 1);                                   \
  }

#define TILE(set)                                                                       \
  {                                                                                     \
    BEGIN_SUMS(set)                                                                     \
    LOAD_TAIL()                                                                         \
    Tile next = {tile.a, tile.b + b_strip, tile.c + LINE, tile.rows, tile.columns - GEMM_TILE}; \
    if (next.columns <= 0) {                                                            \
      row_start += GEMM_TILE * c_stride;                                                \
      next = (Tile){tile.a, first_b, row_start, tile.rows - GEMM_TILE, n};              \
      if (next.rows > 0) next.a += a_strip;                                             \
    }                                                                                   \
    TURN_RING(set)                                                                      \
    MULTIPLY_TAIL(set)                                                                  \
    mstore(set, tile.c, shape(c_stride, tile), D1_FLOAT32);                             \
    if (next.rows <= 0) return;                                                         \
    tile = next;                                                                        \
  }

static inline uint64_t shape(long stride, Tile tile) {
  const uint64_t rows = tile.rows < GEMM_TILE ? tile.rows : GEMM_TILE;
  const uint64_t columns = tile.columns < GEMM_TILE ? tile.columns : GEMM_TILE;
  return (uint32_t)stride | rows << 32 | columns << 48;
}

#define DEFINE_PRODUCT(name, a_lines, b_lines)                                        \
  __attribute__((noinline)) static void name(const gemm_problem* problem) {           \
    enum { A_LINES = a_lines, B_LINES = b_lines };                                    \
    const size_t steps = (size_t)(problem->k + GEMM_STEP - 1) / GEMM_STEP;            \
    const long turns = steps / RING, tail = steps % RING;                             \
    const long a_strip = steps * A_LINES * LINE, b_strip = steps * B_LINES * LINE;    \
    const long n = problem->n, c_stride = problem->c_stride;                          \
    const bool accumulate = problem->accumulate;                                      \
    const char* const first_b = problem->b;                                           \
    char* row_start = (char*)problem->c;                                              \
    Tile tile = {problem->a, first_b, row_start, problem->m, n};                      \
    if (turns) {                                                                      \
      LOAD(0, tile.a, tile.b, 0);                                                     \
      LOAD(1, tile.a, tile.b, 1);                                                     \
    }                                                                                 \
    for (;;) {                                                                        \
      TILE(0)                                                                         \
      TILE(1)                                                                         \
    }                                                                                 \
  }

DEFINE_PRODUCT(multiply_16_16, 2, 2)
DEFINE_PRODUCT(multiply_16_8, 2, 1)
DEFINE_PRODUCT(multiply_8_16, 1, 2)
DEFINE_PRODUCT(multiply_8_8, 1, 1)

void gemm_tiled(const gemm_problem* problem) {
  if (problem->m <= 0 || problem->n <= 0) return;
  const unsigned a_format = problem->a_format, b_format = problem->b_format;
  vformat(A_FORMAT, a_format);
  vformat(B_FORMAT, b_format);
  if (gemm_element_bytes(a_format) == 2) {
    (gemm_element_bytes(b_format) == 2 ? multiply_16_16 : multiply_16_8)(problem);
  } else {
    (gemm_element_bytes(b_format) == 2 ? multiply_8_16 : multiply_8_8)(problem);
  }
}
