// Products of tiles. As on a card, the left factor goes through Src B and the right one through Src A.
#pragma once

#include <dojix/compute/unpack.h>

namespace dojix::compute {

// A card keeps one operand in its Src while the other changes. For a tall block it keeps B, and otherwise A.
constexpr Setup matmul_setup(bool tall, bool transpose = false) { return {Routine::MATMUL, uint32_t(tall | transpose << 1)}; }

// As on silicon these come from the init, whatever a product is told. Only a tall block has a pitch here.
static bool products_transpose;
static uint32_t tall_pitch;
// The tiles that are skipped between those of the right factor, in a block that is not tall.
static uint32_t column_gap;

// Gives the setup for them.
DOJIX_INLINE Setup choose_products(bool transpose, uint32_t columns, uint32_t rows, uint32_t pitch) {
  if constexpr (on_unpack) {
    products_transpose = transpose;
    tall_pitch = rows > columns ? pitch : 0;
    column_gap = 0;
  }
  return matmul_setup(rows > columns, transpose);
}

// A column of `rows` tiles of `left`, `pitch` apart, times a row of `columns` tiles of `right`. The walk turns round
// at the end of each row, so every product after the first needs just one new tile.
template <bool tall, MathFidelity fidelity = MATH_FIDELITY>
DOJIX_INLINE void outer_product(uint32_t left, uint32_t right, uint32_t index_left, uint32_t index_right, uint32_t dst,
                                uint32_t rows, uint32_t columns, uint32_t pitch) {
  const bool integer = are_integers(left, right);
  const uint32_t left_pointer = on_unpack ? read_pointer(left) : 0, right_pointer = on_unpack ? read_pointer(right) : 0;
  for (uint32_t row = 0; row < rows; row++) {
    for (uint32_t step = 0; step < columns; step++) {
      const uint32_t column = row % 2 ? columns - 1 - step : step;
      const bool turns = step == columns - 1;
      if (on_unpack && step == 0) {
        const Tile tile = tile_at(left, left_pointer, index_left + row * pitch, Use::ARITHMETIC);
        unpack<Src::B, through_b(matmul_setup(tall))>(tile);
      }
      if (on_unpack && (step != 0 || row == 0)) {
        const Tile tile = tile_at(right, right_pointer, index_right + column * (tall ? 1 : 1 + column_gap), Use::ARITHMETIC);
        unpack<Src::A, matmul_setup(tall)>(tile, {.transpose = products_transpose});
      }
      matrix<matmul_setup(false)>(dst + row * columns + column, {
          .op = MatrixOp::PRODUCT,
          .free = {.a = !turns || row == rows - 1, .b = turns},
          .last_phase = last_phase(fidelity),
          .integer = integer,
      });
    }
  }
}

template <MathFidelity fidelity = MATH_FIDELITY>
DOJIX_INLINE void block_product(uint32_t left, uint32_t right, uint32_t index_left, uint32_t index_right, uint32_t dst,
                                uint32_t rows, uint32_t columns, uint32_t pitch) {
  if (rows > columns) {
    outer_product<true, fidelity>(left, right, index_left, index_right, dst, rows, columns, tall_pitch ? tall_pitch : pitch);
  } else {
    outer_product<false, fidelity>(left, right, index_left, index_right, dst, rows, columns, pitch);
  }
}

}  // namespace dojix::compute
