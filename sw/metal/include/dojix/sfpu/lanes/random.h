// Metalium's random numbers, dropout and stochastic rounding.
#pragma once

#include <dojix/sfpu/declare.h>

namespace dojix::vector::lanes {

// Each lane's generator is an LFSR, in which near seeds are a few steps apart. So Fibonacci hashing spreads them.
template <Init setup>
DOJIX_INLINE void seed_lanes(uint32_t seed) {
  constexpr uint32_t SEED_LOW = 254, SEED_HIGH = 255, GOLDEN_RATIO = 0x9E37'79B9;
  initialise<setup>();
  if constexpr (processor == Processor::MATH) {
    for (int round = 0; round < 2; round++) seed = ((seed ^ seed >> 16) + 1) * GOLDEN_RATIO;
    if (seed == UINT32_MAX) seed = 0;  // An LFSR with XNOR feedback never leaves that state.
    TT_SETC16(SEED_LOW, seed & 0xFFFF);
    TT_SETC16(SEED_HIGH, seed >> 16);
  }
}

// 23 uniform bits. Each draw of the LFSR is the one before, shifted by a bit, so rounds of Philox mix it with the lane's
// number, in the multiplier's digits.
DOJIX_INLINE vUInt random_bits() {
  const vUInt multiplier = 0x5A'827B;  // Odd, and near 2^23 / sqrt(2).
  vUInt left = sfpi::rand();
  vUInt right = left >> 9 ^ vInt(vConstTileId);
#pragma unroll
  for (int round = 0; round < 4; round++) {
    const vUInt mixed = right ^ fractional_mul(left, multiplier, FractionalHalf::High);
    right = fractional_mul(left, multiplier);
    left = mixed;
  }
  return left;
}

}  // namespace dojix::vector::lanes

namespace dojix::vector::api {

// Stream n starts from the seed plus n × 0x9E3779B9.
template <auto...>
ALWI void rand_tile_init(uint32_t seed = 0, uint32_t stream = 0) { lanes::seed_lanes<Init::RANDOM>(seed + stream * 0x9E37'79B9); }

template <auto...>
ALWI void rand_tile(uint32_t dst, ScalarBits from, ScalarBits scale) {
  each_vector<needing(Init::RANDOM)>(dst, [=](vFloat) {
    return (setman(1.0f, lanes::random_bits()) - 1.0f) * scale.number() + from.number();
  });
}

template <auto...>
ALWI void dropout_kernel_init(uint32_t seed = 0) { lanes::seed_lanes<Init::PLAIN>(seed); }

// `probability` is that of a zero, times 2^31 - 1.
template <auto...>
ALWI void dropout_tile(uint32_t dst, uint32_t probability, ScalarBits scale) {
  each_vector<NEEDS_NOTHING>(dst, [=](vFloat x) {
    vFloat result = x * scale.number();
    v_if(as<vSMag>(lanes::random_bits() << 8) < vSMag(probability)) { result = 0.0f; } v_endif;
    return result;
  });
}

// To BF16, with the LFSR's own bits, as on silicon.
template <auto...>
ALWI void stochastic_round_tile(uint32_t dst) {
  each_vector<NEEDS_NOTHING>(dst, [](vFloat x) { return float_to_fp16b(x, RoundMode::NearestStochastic); });
}

}  // namespace dojix::vector::api
