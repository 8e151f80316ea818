// The shape of a tile in L1, which is the top left corner of the 32x32 that Src and Dst hold.
#pragma once

#include <dojix/declarations.h>

namespace dojix {

struct TileShape {
  Height height = Height::ROWS_32;
  bool narrow = false;

  constexpr bool operator==(const TileShape&) const = default;
  constexpr uint32_t rows() const { return TILE >> uint32_t(height); }
  constexpr uint32_t columns() const { return narrow ? FACE : TILE; }
  constexpr uint32_t elements() const { return rows() * columns(); }
  constexpr uint32_t face_rows() const { return rows() < FACE ? rows() : FACE; }
  constexpr uint32_t faces_down() const { return rows() / face_rows(); }
  constexpr uint32_t faces_across() const { return columns() / FACE; }
  constexpr uint32_t faces() const { return faces_down() * faces_across(); }

  constexpr uint32_t exponent_bytes(DataFormat format) const {
    if (!block_bits(format)) return 0;
    return elements() / FACE > LEAST_EXPONENT_BYTES ? elements() / FACE : LEAST_EXPONENT_BYTES;
  }

  constexpr uint32_t size(DataFormat format) const { return exponent_bytes(format) + elements() * element_bits(format) / 8; }
};

}  // namespace dojix
