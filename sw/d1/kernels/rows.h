// Walks a row-major FP32 matrix in four strands, a register each, which hide each other's latency.
// Short rows go four at a time, as a strand each. A long row goes alone, and deals its registers to the strands.
#pragma once

#include <d1.h>

enum { LANES = 16, STRANDS = 4, LONGEST_SHORT_ROW = 192 };

typedef struct {
  bool is_long;
  long columns;
  long skew;  // The columns from one strand to the next.
  float* row[STRANDS];
} strands;

#define EACH(...) D1_EACH(i, STRANDS, __VA_ARGS__)

// Runs the statements for each group of rows that falls to this thread. Strands with no row left repeat the last.
#define FOR_GROUPS(s, x, rows, columns, ...)                                                \
  do {                                                                                      \
    const bool is_long = columns > LONGEST_SHORT_ROW;                                       \
    const long height = is_long ? 1 : STRANDS, stride = thread_count() * height;            \
    for (long top = thread_id() * height; top < rows; top += stride) {                      \
      strands s = {is_long, columns, is_long ? LANES : 0, {0}};                             \
      EACH(s.row[i] = x + (is_long ? top : top + i < rows ? top + i : rows - 1) * columns); \
      __VA_ARGS__;                                                                          \
    }                                                                                       \
  } while (0)

// Runs the statements along the strands, which stand at COLUMN. Only the last step can be `ragged`.
#define ALONG(s, ...)                                                                    \
  do {                                                                                   \
    const long step = s.is_long ? STRANDS * LANES : LANES;                               \
    long at = 0;                                                                         \
    for (const bool ragged = false; at + step <= s.columns; at += step) { __VA_ARGS__; } \
    if (at < s.columns) { const bool ragged = true; __VA_ARGS__; }                       \
  } while (0)
#define COLUMN(s) (at + i * s.skew)

// Within ALONG: an instruction for each strand, on the elements that are inside the row.
#define INSIDE(s, op, ...) \
  EACH(if (ragged) { vlength(s.columns - COLUMN(s)); op##_m(__VA_ARGS__); } else op(__VA_ARGS__))
#define LOAD(s, v) INSIDE(s, vload_32, v + i, s.row[i] + COLUMN(s), 0)
#define STORE(s, v) INSIDE(s, vstore_32, v + i, s.row[i] + COLUMN(s), 0)

// Leaves each strand's register with its whole row's result in every element.
#define REDUCE(s, v, op, reduction)    \
  do {                                 \
    if (s.is_long) {                   \
      op(v, v, v + 1);                 \
      op(v + 2, v + 2, v + 3);         \
      op(v, v, v + 2);                 \
      reduction(v, v);                 \
      EACH(if (i) vmove_32(v + i, v)); \
    } else {                           \
      EACH(reduction(v + i, v + i));   \
    }                                  \
  } while (0)
#define SUM(s, v) REDUCE(s, v, vfadd, vfredsum)
