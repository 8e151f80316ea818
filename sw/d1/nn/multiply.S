// Multiplies strips of A by strips of B: one strip of A by a pair of strips of B at a time.
//
// A pair's two tiles alternate in the matrix units, so that neither waits for its own sums, and they share each
// load of A. The mask holds the rows, so a strip with few of them takes fewer cycles.
//
// Nothing stops between pairs. Each register is loaded again as soon as it has been used, for two steps later,
// which may be in the next pair. That pair has the other two accumulator sets, and this one's are stored among
// its first products. It is in assembly because a compiler's bookkeeping between pairs empties the pipeline.
#include <d1.h>

#define LINE 64
#define LANES 16
#define B_FORMAT 14
#define RESULT_FORMAT 15
#define SHAPE_ROWS 32
#define SHAPE_COLUMNS 48
#if NN_SETS >= 4
#define OTHER_SETS 2
#else
#define OTHER_SETS 0
#endif

// The command's words, after the routine.
#define COMMAND a0
#define GIVEN_A 4(COMMAND)
#define GIVEN_B 8(COMMAND)
#define GIVEN_ROWS 12(COMMAND)
#define GIVEN_COLUMNS 16(COMMAND)
#define GIVEN_STEPS 20(COMMAND)
#define GIVEN_B_FORMAT 24(COMMAND)
#define GIVEN_SUMS 28(COMMAND)
#define GIVEN_SUMS_STRIDE 32(COMMAND)
#define GIVEN_RESULT 36(COMMAND)
#define GIVEN_RESULT_STRIDE 40(COMMAND)
#define GIVEN_RESULT_FORMAT 44(COMMAND)
#define GIVEN_RESULT_SIZE 48(COMMAND)
#define COMMAND_BYTES 56

// These point at the next steps to load.
#define A a1
#define B_0 a2
#define B_1 a3
#define B_FIRST a4
#define A_BYTES a5  // Of a strip, as B_BYTES is.
#define B_BYTES a6
#define WIDTH a7
#define ROWS s0  // From this pair to the result's far edge, as COLUMNS is.
#define COLUMNS s1
#define TURNS s2  // Of two steps each, after a pair's first.
#define LEFT s3
#define IS_PAIR s4  // 0 if only the first tile has any columns.
#define STRIP s5    // The result's address for this strip, as TILE is for this pair.
#define TILE s6
#define TILE_BYTES s7  // Of one row of a tile.
#define STRIDE s8
#define SHAPE s9  // Of this strip's tiles, but with no columns.
#define SUMS_STRIP s10
#define SUMS_STRIDE s11
#define UNSTORED t1  // How many tiles of the pair before have yet to be stored.
#define OLD_TILE t2
#define OLD_SHAPE_0 t3
#define OLD_SHAPE_1 t4
#define LINK t0
#define SPARE t5
#define SPARE_2 t6

// An A of up to 8 rows takes one line, as a CFloat8 B does. Odd registers use the other load port.
#define A_REGISTER(step) (8 * step)
#define B_REGISTER(step, strip) (8 * step + 2 + 2 * strip + (2 - .Lb_lines) * (1 + strip))

.macro load_a step
  vload_8(A_REGISTER(\step), A, 2 * \step)
  .if .La_lines == 2
    vload_8(A_REGISTER(\step) + 1, A, 2 * \step + 1)
  .endif
.endm

#define LOAD_B(step, strip, pointer)                                   \
  vload_8(B_REGISTER(step, strip), pointer, .Lb_lines * step);         \
  .if .Lb_lines == 2; vload_8(B_REGISTER(step, strip) + 1, pointer, 2 * step + 1); .endif

.macro advance
  addi A, A, 4 * LINE
  addi B_0, B_0, 2 * LINE * .Lb_lines
  addi B_1, B_1, 2 * LINE * .Lb_lines
.endm

.macro multiply set, step
  mma_m(\set, A_REGISTER(\step), B_REGISTER(\step, 0), D1_BFLOAT16, B_FORMAT)
  LOAD_B(\step, 0, B_0)
  beqz IS_PAIR, 1f
  mma_m(\set + 1, A_REGISTER(\step), B_REGISTER(\step, 1), D1_BFLOAT16, B_FORMAT)
1:
  load_a \step
  LOAD_B(\step, 1, B_1)
.endm

// An `mstore` holds up the thread until the one before it has finished, so they go one at a time.
.macro store_one set
  addi UNSTORED, UNSTORED, -1
  beqz UNSTORED, 1f
  add SPARE, OLD_TILE, TILE_BYTES
  mstore(\set + 1, SPARE, OLD_SHAPE_1, RESULT_FORMAT)
  j 2f
1:
  mstore(\set, OLD_TILE, OLD_SHAPE_0, RESULT_FORMAT)
2:
.endm

.macro store_all set
  beqz UNSTORED, 4f
3:
  store_one \set
  bnez UNSTORED, 3b
4:
.endm

// Gives `target` the lesser of `count` and 16, shifted left.
.macro field target, count, shift
  li \target, LANES
  bge \count, \target, 1f
  mv \target, \count
1:
  slli \target, \target, \shift
.endm

.macro begin_strip
  vlength(ROWS)
  field SHAPE, ROWS, SHAPE_ROWS
  mv COLUMNS, WIDTH
  mv TILE, STRIP
  or SHAPE, SHAPE, STRIDE
.endm

.macro pair name, turn, other_turn, set, other
.L\name\()_pair_\turn:
  .if \set == \other
    store_all \other
  .endif
  slti IS_PAIR, COLUMNS, LANES + 1
  mv LEFT, TURNS
  xori IS_PAIR, IS_PAIR, 1
  bnez SUMS_STRIP, .L\name\()_resume_\turn
  mclear(\set)
  mclear(\set + 1)
.L\name\()_begin_\turn:
  bnez LEFT, .L\name\()_loop_\turn
.L\name\()_last_\turn:  // The last turn loads for the next pair. The pointers have reached the ends of their strips.
  li SPARE, 2 * LANES
  mv B_0, B_FIRST
  ble COLUMNS, SPARE, 1f
  mv B_0, B_1
  sub A, A, A_BYTES
1:
  add B_1, B_0, B_BYTES
.L\name\()_loop_\turn:
  multiply \set, 0
  addi LEFT, LEFT, -1
  multiply \set, 1
  advance
  bnez UNSTORED, .L\name\()_store_\turn
.L\name\()_stored_\turn:
  bgtz LEFT, .L\name\()_loop_\turn
  beqz LEFT, .L\name\()_last_\turn

  store_all \other
  field OLD_SHAPE_0, COLUMNS, SHAPE_COLUMNS
  addi COLUMNS, COLUMNS, -LANES
  field OLD_SHAPE_1, COLUMNS, SHAPE_COLUMNS
  addi COLUMNS, COLUMNS, -LANES
  mv OLD_TILE, TILE
  or OLD_SHAPE_0, OLD_SHAPE_0, SHAPE
  add TILE, TILE, TILE_BYTES
  or OLD_SHAPE_1, OLD_SHAPE_1, SHAPE
  addi UNSTORED, IS_PAIR, 1
  add TILE, TILE, TILE_BYTES
  bgtz COLUMNS, .L\name\()_pair_\other_turn
  addi ROWS, ROWS, -LANES
  blez ROWS, .L\name\()_done_\turn
  slli SPARE, STRIDE, 4
  slli SPARE_2, SUMS_STRIDE, 4
  add STRIP, STRIP, SPARE
  add SUMS_STRIP, SUMS_STRIP, SPARE_2
  begin_strip
  j .L\name\()_pair_\other_turn

.L\name\()_store_\turn:
  store_one \other
  j .L\name\()_stored_\turn
.L\name\()_resume_\turn:
  jal LINK, resume_\set
  j .L\name\()_begin_\turn
.L\name\()_done_\turn:
  store_all \set
  addi COMMAND, COMMAND, COMMAND_BYTES
  ret
.endm

#define ALL_ROWS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15

// Starts a pair from the sums that the block of K before it left. The mask keeps out any row past the last.
.macro resume set
  .section .text.resume_\set, "ax"
resume_\set:
  sub SPARE, WIDTH, COLUMNS
  addi SPARE_2, ROWS, -1
  slli SPARE, SPARE, 2
  add SPARE, SPARE, SUMS_STRIP
  bnez SPARE_2, 1f
  vload_32(16, SPARE, 0)
  vload_32(17, SPARE, 1)
  mput(\set, 0, 16)
  mput(\set + 1, 0, 17)
  jr LINK
1:
  mv SPARE_2, SPARE
  .irp row, ALL_ROWS
    vload_32(16 + \row, SPARE, 0)
    add SPARE, SPARE, SUMS_STRIDE
  .endr
  .irp row, ALL_ROWS
    mput(\set, \row, 16 + \row)
    vload_32(16 + \row, SPARE_2, 1)
    add SPARE_2, SPARE_2, SUMS_STRIDE
  .endr
  .irp row, ALL_ROWS
    mput(\set + 1, \row, 16 + \row)
  .endr
  jr LINK
.endm

.macro routine name, a_lines, b_lines
  .set .La_lines, \a_lines
  .set .Lb_lines, \b_lines
  .section .text.\name, "ax"
  .globl \name
  .type \name, @function
\name:
  lwu A, GIVEN_A
  lwu B_FIRST, GIVEN_B
  lwu TURNS, GIVEN_STEPS
  lwu ROWS, GIVEN_ROWS
  lwu WIDTH, GIVEN_COLUMNS
  lwu SPARE, GIVEN_B_FORMAT
  lwu SPARE_2, GIVEN_RESULT_FORMAT
  lwu SUMS_STRIP, GIVEN_SUMS
  lwu SUMS_STRIDE, GIVEN_SUMS_STRIDE  // 0 if there are no sums.
  lwu STRIP, GIVEN_RESULT
  lwu STRIDE, GIVEN_RESULT_STRIDE
  lwu TILE_BYTES, GIVEN_RESULT_SIZE
  slli A_BYTES, TURNS, 7
  slli B_BYTES, TURNS, 5 + \b_lines
  mv B_0, B_FIRST
  add B_1, B_FIRST, B_BYTES
  .irp step, 0, 1
    load_a \step
    LOAD_B(\step, 0, B_0)
    LOAD_B(\step, 1, B_1)
  .endr
  advance
  vformat(B_FORMAT, SPARE)
  vformat(RESULT_FORMAT, SPARE_2)
  srli TURNS, TURNS, 1
  slli TILE_BYTES, TILE_BYTES, 4
  addi TURNS, TURNS, -1
  li UNSTORED, 0
  begin_strip
  pair \name, 0, 1, 0, OTHER_SETS
  pair \name, 1, 0, OTHER_SETS, 0
  .size \name, . - \name
.endm

resume 0
#if OTHER_SETS
resume OTHER_SETS
#endif
routine nn_multiply_16, 2, 2
routine nn_multiply_8, 2, 1
routine nn_multiply_few_rows_16, 1, 2
routine nn_multiply_few_rows_8, 1, 1
