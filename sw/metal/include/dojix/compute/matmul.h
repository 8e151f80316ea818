// Products of tiles. The matrix engine gives (Src A)ᵀ·(Src B), so A is unpacked transposed.
#pragma once

#include <dojix/compute/unpack.h>

namespace dojix::compute {

// A card keeps one operand in its Src while the other changes. For a tall block it keeps B, and otherwise A.
constexpr Setup matmul_setup(bool tall, bool transpose = false) { return {Routine::MATMUL, uint32_t(tall | transpose << 1)}; }

// As on silicon these come from the init, whatever a product is told. Only a tall block has a pitch here.
static bool products_transpose;
static uint32_t tall_pitch;

// Gives the setup for them.
DOJIX_INLINE Setup choose_products(bool transpose, uint32_t columns, uint32_t rows, uint32_t pitch) {
  if constexpr (on_unpack) {
    products_transpose = transpose;
    tall_pitch = rows > columns ? pitch : 0;
  }
  return matmul_setup(rows > columns, transpose);
}

DOJIX_INLINE void multiply(uint32_t dst, Free free) {
  if constexpr (on_math) command<Group::MATH, MathOp::MULTIPLY, needing(matmul_setup(false))>(dst, free.bits());
}

// A buffer whose tiles are factors, from where its read pointer stands. A card takes the left one through Src B.
template <Src src>
struct Factors {
  uint32_t cb;
  bool transpose;
  uint32_t pointer = on_unpack ? read_pointer(cb) : 0;

  DOJIX_INLINE bool has_rest() const { return is_word_format(buffer(cb).format); }

  template <bool tall>
  DOJIX_INLINE void load(uint32_t index, Part part = Part::WHOLE) const {
    if constexpr (on_unpack) {
      const Tile tile = tile_at(cb, pointer, index, Use::ARITHMETIC);
      unpack<src, through_b(matmul_setup(tall), src == Src::A)>(tile, {.transpose = transpose, .part = part});
    }
  }
};

using Left = Factors<Src::A>;
using Right = Factors<Src::B>;

// The engine reads 8 significant bits of a word. Each FP32 operand gets another pass, for its next 7.
template <bool tall>
DOJIX_INLINE void product(Left a, Right b, uint32_t index_a, uint32_t index_b, uint32_t dst) {
  const auto pass = [&](Part of_a, Part of_b) __attribute__((always_inline)) {
    a.load<tall>(index_a, of_a);
    b.load<tall>(index_b, of_b);
    multiply(dst, FREE_BOTH);
  };
  pass(Part::WHOLE, Part::WHOLE);
  if (b.has_rest()) pass(Part::FINITE, Part::REST);
  if (a.has_rest()) pass(Part::REST, Part::FINITE);
}

// A column of `rows` tiles of A, `pitch` apart, times a row of `columns` tiles of B. The walk turns round at the
// end of each row, so every product after the first needs just one new tile.
template <bool tall>
DOJIX_INLINE void outer_product(Left a, Right b, uint32_t index_a, uint32_t index_b, uint32_t dst, uint32_t rows,
                                uint32_t columns, uint32_t pitch) {
  const bool reuses = !a.has_rest() && !b.has_rest();
  for (uint32_t row = 0; row < rows; row++) {
    for (uint32_t step = 0; step < columns; step++) {
      const uint32_t column = row % 2 ? columns - 1 - step : step, tile = dst + row * columns + column;
      const bool turns = step == columns - 1;
      if (reuses) {
        if (step == 0) a.load<tall>(index_a + row * pitch);
        if (step != 0 || row == 0) b.load<tall>(index_b + column);
        multiply(tile, {.a = turns, .b = !turns || row == rows - 1});
      } else {
        product<tall>(a, b, index_a + row * pitch, index_b + column, tile);
      }
    }
  }
}

}  // namespace dojix::compute
