// Rearranges BF16 operands into the strips that multiply.S reads.
#include "commands.h"

typedef COMMAND {
  address routine, source, target;
  int32_t rows, column, width, column_stride, line_stride, runs, run_stride, length;
} PackRows;

typedef COMMAND {
  address routine, source, target;
  int32_t columns, length, stride;
} PackColumns;

typedef COMMAND {
  address routine, strips;
  int32_t steps;
} TransposeSteps;

enum { HALF = LANES / 2, CHUNK = LINE / 2 };  // A register has a step of 8 rows, or 32 elements of one.
enum { LOADED = 0, ONCE = 8, TWICE = 16, DONE = 24 };

// Three perfect shuffles transpose 8 × 8 elements of 64 bits, each of which is one row's part of a step.
#define ZIP(to, from, i) vziplo_64(to + 2 * i, from + i, from + i + 4); vziphi_64(to + 2 * i + 1, from + i, from + i + 4)
#define STORE_STEPS(i) vstore_8(DONE + 2 * i, target, 4 * i); vstore_8(DONE + 2 * i + 1, target, 4 * i + 2)

static inline __attribute__((always_inline)) void store_steps(uintptr_t target, long elements) {
  if (elements > CHUNK - SUM_UNIT) {
    D1_EACH(i, 4, STORE_STEPS(i));
  } else {
    D1_EACH(i, 3, if (elements > i * SUM_UNIT) { STORE_STEPS(i); });
  }
}

// The loop is software-pipelined: each turn loads a chunk and shuffles it twice, and finishes the one before.
const void* nn_pack_rows(const PackRows* command) {
  const PackRows p = *command;
  const long run_bytes = (p.length + SUM_UNIT - 1) / SUM_UNIT * 2 * STEP_BYTES;
  long column = p.column, waiting = 0;
  uintptr_t line = p.source, row = line + column * p.column_stride, waiting_at = 0;
  for (long first = 0; first < p.rows; first += HALF) {
    uintptr_t rows[HALF];
    if (column + HALF < p.width && first + HALF < p.rows) {
      D1_EACH(i, HALF, rows[i] = row; row += p.column_stride);
      column += HALF;
    } else {  // Rows past the last repeat it. The product leaves them out.
      D1_EACH(i, HALF, rows[i] = row; if (first + i + 1 < p.rows) {
        row += p.column_stride;
        if (++column == p.width) column = 0, row = line += p.line_stride;
      });
    }
    uintptr_t run_target = p.target + (first >> 4) * p.runs * run_bytes + (first & HALF ? LINE : 0);
    for (long run = 0, run_offset = 0; run < p.runs; run++, run_offset += p.run_stride, run_target += run_bytes) {
      uintptr_t target = run_target, offset = run_offset;
      for (long left = p.length; left > 0; left -= CHUNK, offset += LINE, target += HALF * STEP_BYTES) {
        vlength(left);
        D1_EACH(i, 4, vload_16_m(LOADED + i, rows[i] + offset, 0); vload_16_m(LOADED + i + 4, rows[i + 4] + offset, 0);
                ZIP(DONE, TWICE, i));
        D1_EACH(i, 4, ZIP(ONCE, LOADED, i));
        store_steps(waiting_at, waiting);
        ZIP(TWICE, ONCE, 0); ZIP(TWICE, ONCE, 1); ZIP(TWICE, ONCE, 2); ZIP(TWICE, ONCE, 3);
        waiting = left, waiting_at = target;
      }
    }
  }
  D1_EACH(i, 4, ZIP(DONE, TWICE, i));
  store_steps(waiting_at, waiting);
  return command + 1;
}

// A line of the source has one row of two strips, and a line of a strip has two rows.
const void* nn_pack_columns(const PackColumns* command) {
  const PackColumns p = *command;
  const long strip_bytes = (p.length + SUM_UNIT - 1) / SUM_UNIT * 2 * STEP_BYTES;
  uintptr_t strips = p.target;
  for (long column = 0; column < p.columns; column += CHUNK, strips += 2 * strip_bytes) {
    uintptr_t row = p.source + 2 * column, target = strips;
    vlength(p.columns - column);
    for (long left = p.length; left > 0; left -= SUM_UNIT, target += 2 * STEP_BYTES) {
      D1_EACH(i, SUM_UNIT, if (i < left) vload_16_m(LOADED + i, row, 0); else vsplat_64(LOADED + i, 0); row += p.stride);
      D1_EACH(i, 4, vjoinlo_8(ONCE + i, LOADED + 2 * i, LOADED + 2 * i + 1));
      D1_EACH(i, 4, vjoinhi_8(TWICE + i, LOADED + 2 * i, LOADED + 2 * i + 1));
      D1_EACH(i, 4, vstore_8(ONCE + i, target, i));
      if (p.columns - column > LANES) D1_EACH(i, 4, vstore_8(TWICE + i, target + strip_bytes, i));
    }
  }
  return command + 1;
}

#define UNZIP(to, from, i) \
  vevens_16(to + 2 * i, from + 2 * i, from + 2 * i + 1); vodds_16(to + 2 * i + 1, from + 2 * i, from + 2 * i + 1)

// Two inverse shuffles turn each step from 16 × 4 into 4 × 16.
const void* nn_transpose_steps(const TransposeSteps* command) {
  uintptr_t steps = command->strips;
  for (long left = command->steps; left > 0; left -= 4, steps += 4 * STEP_BYTES) {
    D1_EACH(i, 8, vload_8(LOADED + i, steps, i));
    D1_EACH(i, 4, UNZIP(ONCE, LOADED, i));
    D1_EACH(i, 4, UNZIP(TWICE, ONCE, i));
    D1_EACH(i, 8, vstore_8(TWICE + i, steps, i));
  }
  return command + 1;
}
