// A zero-padded 3×3 convolution on the matrix units. X_BYTES and WEIGHT_BYTES are 2 for BF16, 1 for CFloat8.
//
//   x        [image][group of 4 channels][row][column][4]     so 16 pixels in a row are an A
//   weights  [tile of 16 filters][group][dx][dy][4][16]       so each tap of a group is a B
//   y        [image][row][column][filter], in FP32
//
// A tile is 2 rows × 16 pixels × 16 filters, in two accumulator sets. A step adds one group's taps at one dx: six
// products, from four rows of x and three Bs. The loads put zeros outside the image, so x has no border.
#include <d1.h>

enum { LANES = 16, DEPTH = 4, TAPS = 3, PIXEL_BYTES = DEPTH * X_BYTES, B_BYTES = DEPTH * LANES * WEIGHT_BYTES };
enum { A = 0, B = 8, X_FORMAT = 14, WEIGHT_FORMAT = 15 };

// This node's part. Its x has `x_rows`: those of y, with any of the image's that adjoin them. y's first is x's `top`.
typedef struct {
  long images, filters, rows, x_rows, top;
} share;

// Where a step's operands are. `x` is the pixel at `column` of `row`, the first of the four rows.
typedef struct {
  const char *x, *weights;
  long column, row, row_bytes;
} step;

#if X_BYTES == 2
#define LOAD_PIXELS(v, address, column, row)    \
  vpadded_64(v, address, d1_pair(column, row)); \
  vpadded_64(v + 1, address + 64, d1_pair(column + LANES / 2, row))
#else
#define LOAD_PIXELS(v, address, column, row) vpadded_32(v, address, d1_pair(column, row))
#endif
#define LOAD_A(s, r) do { LOAD_PIXELS(A + 2 * r, s.x + r * s.row_bytes, s.column, s.row + r); } while (0)
#define LOAD_B(s, dy) D1_EACH(half, WEIGHT_BYTES, vload_8(B + 2 * dy + half, s.weights, dy * WEIGHT_BYTES + half))
#define PRODUCT(set, r, dy) mma(set, A + 2 * (r), B + 2 * dy, X_FORMAT, WEIGHT_FORMAT)

// Multiplies what is in the registers. If there is `more`, each is refilled from `next` straight after its last use.
#define MULTIPLY(set, next, more)   \
  do {                              \
    D1_EACH(dy, TAPS, {             \
      PRODUCT(set, dy, dy);         \
      if (more) LOAD_A(next, dy);   \
      PRODUCT(set + 1, dy + 1, dy); \
      if (more) LOAD_B(next, dy);   \
    });                             \
    if (more) LOAD_A(next, TAPS);   \
  } while (0)

D1_INLINE step moved(step s, long columns, long bytes) {
  s.x += columns * PIXEL_BYTES + bytes;
  s.column += columns;
  s.weights += TAPS * B_BYTES;
  return s;
}

// A tile's results, and the shapes that store its upper and lower rows.
typedef struct {
  float *upper, *lower;
  uint64_t upper_shape, lower_shape;
} target;

#define TILE(set, s, groups, group_bytes, y)                                        \
  do {                                                                              \
    mclear(set);                                                                    \
    mclear(set + 1);                                                                \
    D1_EACH(dy, TAPS, LOAD_A(s, dy); LOAD_B(s, dy));                                \
    LOAD_A(s, TAPS);                                                                \
    for (long left = groups * TAPS - 1, dx = 0; left; left--) {                     \
      s = ++dx < TAPS ? moved(s, 1, 0) : (dx = 0, moved(s, 1 - TAPS, group_bytes)); \
      MULTIPLY(set, s, true);                                                       \
    }                                                                               \
    MULTIPLY(set, s, false);                                                        \
    mstore(set, y.upper, y.upper_shape, D1_FLOAT32);                                \
    mstore(set + 1, y.lower, y.lower_shape, D1_FLOAT32);                            \
  } while (0)

void kernel(const void* x, const void* weights, void* y, const share* own, long groups, long columns, long x_format,
            long weight_format) {
  const share part = *own;
  const long row_bytes = columns * PIXEL_BYTES, group_bytes = part.x_rows * row_bytes;
  const long y_stride = part.filters * sizeof(float);
  vformat(X_FORMAT, x_format);
  vformat(WEIGHT_FORMAT, weight_format);
  vwindow(d1_pair(columns, part.x_rows));

  // Tiles alternate between two pairs of sets, so that one is stored while the next is summed. If there are two
  // threads, each has a pair, and one multiplies while the other finds its next tile.
  const bool shared = thread_count() > 1, is_second = thread_id();
  bool odd = false;
  for (long image = 0; image < part.images; image++)
    for (long row = 0; row < part.rows; row += 2)
      for (long column = 0; column < columns; column += LANES)
        for (long filter = 0; filter < part.filters; filter += LANES, odd = !odd) {
          if (shared && odd != is_second) continue;
          const long above = part.top + row - 1, width = part.filters - filter;
          const long corner = image * groups * group_bytes + above * row_bytes + (column - 1) * PIXEL_BYTES;
          const char* taps = (const char*)weights + filter / LANES * groups * TAPS * TAPS * B_BYTES;
          step s = {(const char*)x + corner, taps, column - 1, above, row_bytes};
          float* upper = (float*)y + ((image * part.rows + row) * columns + column) * part.filters + filter;
          const target out = {upper, upper + columns * part.filters, d1_shape(y_stride, columns - column, width),
                              d1_shape(y_stride, row + 1 < part.rows ? columns - column : 0, width)};
          if (odd && SETS >= 4) TILE(2, s, groups, group_bytes, out);
          else TILE(0, s, groups, group_bytes, out);
        }
}
