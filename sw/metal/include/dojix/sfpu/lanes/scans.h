// Metalium's running sums, averages and products, and its scatter of rows.
#pragma once

#include <dojix/sfpu/lanes/registers.h>

namespace dojix::vector::lanes {

// The last row of results, which goes on into the next tile.
constexpr Register CARRY = R4;

// Replaces each row x by what step(x, the result before) leaves in it, and stores that `out` tiles on.
[[gnu::flatten]] DOJIX_INLINE void scan(uint32_t dst, int out, auto&& step) {
  each_quad_by_rows(dst, 0, TILE, [&](uint32_t) {
    each_of_four([&](Register x) { step(x, x == R0 ? CARRY : Register(x - 1)); });
    copy(CARRY, R3);
  }, out);
}

struct Smoothing {
  uint32_t old_weight = 0, new_weight = 0;
};
inline Smoothing smoothing;

}  // namespace dojix::vector::lanes

namespace dojix::vector::api {

DOJIX_INIT_WITH(cumsum_tile, Init::CUMSUM)
template <auto...>
ALWI void cumsum_tile(uint32_t dst, bool is_first = true) {
  using namespace lanes;
  launch<needing(Init::CUMSUM)>(dst, [&] {
    if (is_first) copy(CARRY, ZERO);
    scan(dst, 0, [](Register x, Register before) { add(x, x, before); });
  });
}

// An exponential moving average down the columns, which goes to the next tile.
template <auto...>
ALWI void ema_init(ScalarBits old_weight, ScalarBits new_weight) {
  initialise<Init::PLAIN>();
  lanes::smoothing = {old_weight, new_weight};
}

template <auto...>
ALWI void ema_clear_previous_output() { lanes::on_registers([] { lanes::copy(lanes::CARRY, lanes::ZERO); }); }

template <auto...>
ALWI void ema_tile(uint32_t dst) {
  using namespace lanes;
  on_tiles<Init::PLAIN>(dst, 2, [&] {
    constexpr Register OLD_WEIGHT = R5, NEW_WEIGHT = R6, KEPT = R7;
    set(OLD_WEIGHT, smoothing.old_weight);
    set(NEW_WEIGHT, smoothing.new_weight);
    scan(dst, 1, [](Register x, Register before) {
      multiply(KEPT, OLD_WEIGHT, before);
      multiply_add(x, NEW_WEIGHT, x, KEPT);
    });
  });
}

// Each lane's running product, over the tile's 32 vectors.
DOJIX_INIT(tiled_prod_tile)
template <auto...>
ALWI void tiled_prod_tile(uint32_t dst) {
  launch<NEEDS_NOTHING>(dst, [] {
    vFloat running = 1.0f;
#pragma unroll 8
    for (uint32_t n = 0; n < TILE_VECTORS; n++) {
      running *= dst_reg[0];
      dst_reg[0] = running;
      dst_reg++;
    }
  });
}

// Adds row r to the next tile's row targets[r], unless that is above 31. As on silicon, they start 16 bytes in.
DOJIX_INIT(reshuffle_rows_tile)
template <auto...>
ALWI void reshuffle_rows_tile(uint32_t dst, uint32_t address) {
  using namespace lanes;
  on_tiles<Init::PLAIN>(dst, 2, [&] {
    const auto* targets = reinterpret_cast<const volatile uint8_t*>(address + 16);
#pragma nounroll
    for (uint32_t row = 0; row < TILE; row++) {
      const uint32_t target = targets[row];
      if (target >= TILE) continue;
      const auto sum = Register(R4 + target % QUAD);
      load_quad(vector_at(row));
      load_quad(vector_at(TILE + target), R4);
      transpose();
      add(sum, Register(row % QUAD), sum);
      transpose();
      store_quad(vector_at(TILE + target), R4);
    }
  });
}

}  // namespace dojix::vector::api
