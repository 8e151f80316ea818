// Subtracts each row's mean in two parts, so that the mean need not be rounded to the size of the elements.
//
// Column 0 of the second operand holds an anchor, and column 16 holds anchor − mean.
#pragma once

#include <api/compute/common.h>

namespace ckernel {

ALWI void sub_bcast_cols_compensated_init(uint32_t, uint32_t, DOJIX_LINE) {
  dojix::compute::init(dojix::compute::choose_binary(ELWSUB, COL));
}

// Dst becomes (anchor − mean) + (x − anchor).
ALWI void sub_bcast_cols_compensated(uint32_t cb, uint32_t cb_mean, uint32_t index, uint32_t dst, uint32_t count) {
  using namespace dojix;
  using namespace dojix::compute;
  constexpr Setup setup = binary_setup(ELWSUB, COL);
  constexpr View COLUMN{.broadcast = Broadcast::COLUMN};
  constexpr uint32_t UPPER_FACES = 0b0011, LOWER_FACES = 0b1100;
  if (on_unpack && block_bits(buffer(cb_mean).format)) [[unlikely]] raise(Cause::BAD_FORMAT, cb_mean);
  if (count) unpack<Src::B, through_b(setup)>(cb_mean, 0, Use::ARITHMETIC, COLUMN);
  for (uint32_t n = 0; n < count; n++) {
    // The unpacker repeats only column 0. Taken as a narrow tile, faces 1 and 2 have column 16's upper half there, and
    // faces 2 and 3 its lower half.
    for (uint32_t face = 1; face <= 2; face++) {
      if constexpr (on_unpack) {
        Tile part = tile_at(cb_mean, read_pointer(cb_mean), 0, Use::ARITHMETIC);
        part.address += face * tile_bytes(part.format) / FACES;
        part.shape.narrow = true;
        unpack<Src::A, Setup{}>(part, COLUMN);
      }
      matrix<setup>(dst + n, {.op = MatrixOp::MOVE, .free = FREE_A, .skipped_faces = face == 1 ? LOWER_FACES : UPPER_FACES});
    }
    unpack<Src::A, setup>(cb, index + n, Use::ARITHMETIC);
    matrix<setup>(dst + n, {.op = MatrixOp::SUBTRACT, .free = {.a = true, .b = n == count - 1}});
  }
}

}  // namespace ckernel
