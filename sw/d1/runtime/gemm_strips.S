// Multiplies strips, one 16 × 16 tile of C at a time, with all of K summed in order in one accumulator set.
//
//   void __gemm_<bits of A>_<bits of B>(a, b, c, c_stride, m, n, steps, accumulate)
//
// A step's operands are loaded three steps before its `mma`, into a ring of four groups of four registers.
// The ring runs on into the next tile, which uses the other set while this one drains. Steps that do not
// fill a turn of the ring come first in each tile, in groups 4 to 6.
//
// It is in assembly because a tile may take only 64 cycles, and a compiler's bookkeeping takes longer.
#include <d1_gemm.h>

#define LINE 64
#define RING 4
#define SHAPE_ROWS 32
#define SHAPE_COLUMNS 48
#define ACCUMULATE RING  // Its bit in EXTRAS, above the number of odd steps.

// These point at the first step that is in the ring.
#define A_STRIP a0
#define B_FIRST a1
#define C_STRIP a2
#define B_JUMP a3  // From a strip's last turn to the next strip's first.
#define ROWS a4    // From the tile to C's far edge, as COLUMNS is.
#define WIDTH a5
#define REPEATS a6  // Turns after the first, or -1 if there are none at all.
#define EXTRAS a7
#define A t0
#define B t1
#define C t2
#define COLUMNS t3
#define SHAPE t4  // Of a tile with 16 columns.
#define COUNT t5
#define SPARE t6

// With one line each, A is in an even register and B in an odd one, so that they use both load ports.
#define LOAD(group, step, a, b)                                                  \
  vload_8(4 * group, a, step * .La_lines);                                       \
  .if .La_lines == 2; vload_8(4 * group + 1, a, step * 2 + 1); .endif;           \
  vload_8(4 * group + 4 - .Lb_lines, b, step * .Lb_lines);                       \
  .if .Lb_lines == 2; vload_8(4 * group + 3, b, step * 2 + 1); .endif

.macro load group, step
  LOAD(\group, \step, A, B)
.endm

.macro multiply set, group
  mma(\set, 4 * \group, 4 * \group + 4 - .Lb_lines, GEMM_A_FORMAT, GEMM_B_FORMAT)
.endm

.macro first_half set, step
  multiply \set, 0
  load 3, (\step + 3)
  multiply \set, 1
.endm

.macro second_half set, step
  load 0, \step
  multiply \set, 2
  load 1, (\step + 1)
  multiply \set, 3
.endm

// Ends a tile's last turn, once A and B point at the next tile.
.macro finish set
  bltz REPEATS, 1f
  second_half \set, 0
1:
.endm

// Gives SHAPE the rows that are left, if they are fewer than its 16.
.macro trim_rows
  addi SPARE, ROWS, -GEMM_TILE
  bgez SPARE, 1f
  slli SPARE, SPARE, SHAPE_ROWS
  add SHAPE, SHAPE, SPARE
1:
.endm

.macro tile name, set
.L\name\()_tile_\set:
  bnez EXTRAS, .L\name\()_extras_\set
  load 2, 2
  mclear(\set)
.L\name\()_ring_\set:
  mv COUNT, REPEATS
  first_half \set, 0
  beqz REPEATS, .L\name\()_next_\set
1:
  addi COUNT, COUNT, -1
  second_half \set, RING
  load 2, (RING + 2)
  first_half \set, RING
  addi A, A, RING * LINE * .La_lines
  addi B, B, RING * LINE * .Lb_lines
  bnez COUNT, 1b
.L\name\()_next_\set:
  addi COLUMNS, COLUMNS, -GEMM_TILE
  add B, B, B_JUMP
  blez COLUMNS, .L\name\()_edge_\set
  mv A, A_STRIP
  finish \set
  mstore(\set, C, SHAPE, D1_FLOAT32)
  addi C, C, LINE
.endm

// Ends the last tile of a strip of A. After the last of all, the ring is filled from strips that exist.
.macro edge name, set, other
.L\name\()_edge_\set:
  addi ROWS, ROWS, -GEMM_TILE
  mv B, B_FIRST
  slli COUNT, COLUMNS, SHAPE_COLUMNS
  blez ROWS, 1f
  .if .La_lines == .Lb_lines
    add A_STRIP, A, B_JUMP
  .else
    slli SPARE, B_JUMP, .La_lines - 1
    srli SPARE, SPARE, .Lb_lines - 1
    add A_STRIP, A, SPARE
  .endif
1:
  mv A, A_STRIP
  add COUNT, COUNT, SHAPE
  finish \set
  mstore(\set, C, COUNT, D1_FLOAT32)
  slliw SPARE, SHAPE, 4  // 16 strides.
  mv COLUMNS, WIDTH
  blez ROWS, .L\name\()_done
  add C_STRIP, C_STRIP, SPARE
  trim_rows
  mv C, C_STRIP
  j .L\name\()_tile_\other
.endm

// Copies the tile of C to a set. Addresses wrap at 32 bits, so SHAPE serves as the stride.
.macro fetch_sums set
  vlength(COLUMNS)
  mv SPARE, C
  mv COUNT, ROWS
  .irp row, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    addi COUNT, COUNT, -1
    vload_32_m(16 + \row, SPARE, 0)
    add SPARE, SPARE, SHAPE
    beqz COUNT, 1f
  .endr
1:
  .irp row, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    mput(\set, \row, 16 + \row)
  .endr
.endm

// Does `action` for the groups of the last 0 to 3 steps before the ring's, as many as EXTRAS says.
.macro each_odd_step action, set
  andi COUNT, EXTRAS, RING - 1
  beqz COUNT, 3f
  addi COUNT, COUNT, -2
  bltz COUNT, 2f
  beqz COUNT, 1f
  \action \set, 4
1:
  \action \set, 5
2:
  \action \set, 6
3:
.endm

.macro load_odd_step set, group
  addi SPARE, A, (\group - 7) * LINE * .La_lines
  addi COUNT, B, (\group - 7) * LINE * .Lb_lines
  LOAD(\group, 0, SPARE, COUNT)
.endm

// Begins a tile that adds to C, or has odd steps, or no turn.
.macro extras name, set
.L\name\()_extras_\set:
  andi SPARE, EXTRAS, ACCUMULATE
  bnez SPARE, .L\name\()_fetch_\set
  mclear(\set)
.L\name\()_odd_\set:
  each_odd_step load_odd_step, \set
  bltz REPEATS, 1f
  load 2, 2
1:
  each_odd_step multiply, \set
  bgez REPEATS, .L\name\()_ring_\set
  j .L\name\()_next_\set
.L\name\()_fetch_\set:
  fetch_sums \set
  j .L\name\()_odd_\set
.endm

.macro product name, a_lines, b_lines
  .set .La_lines, \a_lines
  .set .Lb_lines, \b_lines
  .section .text.\name, "ax"
  .globl \name
  .type \name, @function
  .balign LINE
\name:
  // a3 is the stride, a6 the steps and a7 whether to accumulate.
  andi COUNT, a6, RING - 1
  srli REPEATS, a6, 2
  slli A, COUNT, 5 + \a_lines
  slli B, COUNT, 5 + \b_lines
  slli SHAPE, a3, 32
  mv B_JUMP, B
  add A, A, A_STRIP
  add B, B, B_FIRST
  slli EXTRAS, a7, 2
  beqz REPEATS, .L\name\()_no_turn
  load 0, 0
  load 1, 1
  addi B_JUMP, B_JUMP, RING * LINE * \b_lines
.L\name\()_begin:
  li SPARE, GEMM_TILE << SHAPE_ROWS | GEMM_TILE << SHAPE_COLUMNS
  srli SHAPE, SHAPE, 32
  or EXTRAS, EXTRAS, COUNT
  addi REPEATS, REPEATS, -1
  mv A_STRIP, A
  mv B_FIRST, B
  mv C, C_STRIP
  mv COLUMNS, WIDTH
  or SHAPE, SHAPE, SPARE
  trim_rows
  tile \name, 0
  tile \name, 1
  j .L\name\()_tile_0
  edge \name, 0, 1
  edge \name, 1, 0
.L\name\()_done:
  ret
.L\name\()_no_turn:
  ori EXTRAS, EXTRAS, 2 * ACCUMULATE  // So that it is not 0 even if K is.
  j .L\name\()_begin
  extras \name, 0
  extras \name, 1
  .size \name, . - \name
.endm

product __gemm_16_16, 2, 2
product __gemm_16_8, 2, 1
product __gemm_8_16, 1, 2
product __gemm_8_8, 1, 1
