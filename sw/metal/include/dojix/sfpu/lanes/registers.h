// Instructions on numbered registers, for functions whose state stays in them from one call to the next, or that
// rely on their pairing.
#pragma once

#include <dojix/sfpu/lanes/layout.h>

namespace dojix::vector::lanes {

enum Register : uint32_t { R0, R1, R2, R3, R4, R5, R6, R7, ZERO = 9, ONE = 10 };

// How a load or a store converts. FLOAT is Dst's own format.
enum Access : uint32_t { FLOAT = SFPLOAD_MOD0_FMT_SRCB, WORD = SFPLOAD_MOD0_FMT_INT32, HALFWORD = SFPLOAD_MOD0_FMT_UINT16 };

// Places in Dst count vectors, as `dst_reg` does.
DOJIX_INLINE void load(Register to, uint32_t vector, Access access = FLOAT) {
  TT_SFPLOAD(to, access, ADDR_MOD_7, vector * SFP_DESTREG_STRIDE);
}
DOJIX_INLINE void store(Register from, uint32_t vector, Access access = FLOAT) {
  TT_SFPSTORE(from, access, ADDR_MOD_7, vector * SFP_DESTREG_STRIDE);
}
DOJIX_INLINE void move_origin(uint32_t vector) { TT_SETC16(DEST_TARGET_REG_CFG_MATH_Offset_ADDR32, vector * SFP_DESTREG_STRIDE); }

DOJIX_INLINE void copy(Register to, Register from) { TT_SFPMOV(0, from, to, 0); }
DOJIX_INLINE void set(Register to, uint32_t bits) {
  TT_SFPLOADI(to, SFPLOADI_MOD0_UPPER, bits >> 16);
  TT_SFPLOADI(to, SFPLOADI_MOD0_LOWER, bits & 0xFFFF);
}

// Of floats.
DOJIX_INLINE void multiply_add(Register to, Register a, Register b, Register c) { TT_SFPMAD(a, b, c, to, 0); }
DOJIX_INLINE void multiply(Register to, Register a, Register b) { multiply_add(to, a, b, ZERO); }
DOJIX_INLINE void add(Register to, Register a, Register b) { multiply_add(to, ONE, a, b); }
DOJIX_INLINE void subtract(Register to, Register a, Register b) { TT_SFPMAD(ONE, a, b, to, SFPMAD_MOD1_COMPL_C); }

// Within each row of lanes, by one lane.
DOJIX_INLINE void rotate(Register to, Register from) { TT_SFPSHFT2(0, from, to, SFPSHFT2_MOD1_SUBVEC_SHFLROR1); }

// Among R0 to R3, and among R4 to R7, row j of register i and row i of register j change places. So a quad's four
// vectors become its four *rows*, each with all 32 columns, and back.
DOJIX_INLINE void transpose() { TT_SFPTRANSP(0, 0, 0, 0); }

[[gnu::flatten]] DOJIX_INLINE void each_of_four(auto&& body) {
#pragma unroll
  for (uint32_t n = 0; n < QUAD; n++) body(Register(n));
}

DOJIX_INLINE void load_quad(uint32_t vector, Register first = R0) {
  each_of_four([&](Register n) { load(Register(first + n), vector + PARTS[n]); });
}
DOJIX_INLINE void store_quad(uint32_t vector, Register first = R0) {
  each_of_four([&](Register n) { store(Register(first + n), vector + PARTS[n]); });
}

// Runs body(row) with each quad's rows in R0 to R3, for the quads of a tile that hold the rows from `first` to before
// `end`. R4 to R7 are the body's own throughout. With `out`, the rows then go to the tile that many on.
[[gnu::flatten]] DOJIX_INLINE void each_quad_by_rows(uint32_t tile, uint32_t first, uint32_t end, auto&& body, int out = -1) {
  transpose();
#pragma nounroll
  for (uint32_t row = first / QUAD * QUAD; row < end; row += QUAD) {
    move_origin(tile * TILE_VECTORS + vector_at(row));
    load_quad(0);
    transpose();
    body(row);
    transpose();
    if (out >= 0) store_quad(out * TILE_VECTORS);
  }
  transpose();
}

// Makes `row` the first row of a quad, and zeroes the other three. It overwrites R0 to R3.
DOJIX_INLINE void store_row(Register row, uint32_t vector) {
  each_of_four([&](Register n) { copy(n, n == R0 ? row : ZERO); });
  transpose();
  store_quad(vector);
  transpose();
}

// For what needs no tile.
[[gnu::flatten]] DOJIX_INLINE void on_registers(auto&& body) {
  if constexpr (processor == Processor::MATH) body();
}

}  // namespace dojix::vector::lanes
