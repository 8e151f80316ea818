// Subtracts a mean that comes in two parts, so that it need not be rounded at the magnitude of the data.
#pragma once

#include <api/compute/bcast.h>

namespace ckernel {

ALWI void sub_bcast_cols_compensated_init(uint32_t in, uint32_t means, DOJIX_LINE) { bcast_init<ELWSUB, COL>(in, means); }

// Gives (x - anchor) + correction, for `count` tiles. Those are columns 0 and 16 of the first tile in `means`.
ALWI void sub_bcast_cols_compensated(uint32_t in, uint32_t means, uint32_t index, uint32_t dst, uint32_t count) {
  using namespace dojix;
  using namespace dojix::compute;
  constexpr Setup setup = binary_setup(ELWSUB, COL);
  constexpr View first_column{.broadcast = Broadcast::COLUMN};
  for (uint32_t n = 0; n < count; n++) {
    if constexpr (on_unpack) {
      // A broadcast of a column reads only the left faces. So from one face further on, it reads the right ones.
      Tile corrections = tile_at(means, read_pointer(means), 0, Use::ARITHMETIC);
      if (block_bits(corrections.format)) raise(Cause::ASSERTION);
      corrections.address += FACE * FACE * element_bits(corrections.format) / 8;
      unpack<Src::A, through_b(setup)>(corrections, first_column);
    }
    move_to_dst<setup>(means, dst + n, Use::ARITHMETIC, Broadcast::COLUMN);
    unpack<Src::A, setup>(in, index + n, Use::ARITHMETIC);
    unpack<Src::B, through_b(setup)>(means, 0, Use::ARITHMETIC, first_column);
    matrix<setup>(dst + n, {.op = MatrixOp::SUBTRACT, .free = FREE_BOTH});
  }
}

}  // namespace ckernel
