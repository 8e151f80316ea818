// For the functions whose instructions are scheduled by hand, and not compiled from SFPI.
#pragma once

#include <dojix/sfpu/declare.h>

namespace dojix::vector {

// Calls `body<0>()`, `body<1>()` and so on.
template <int count, typename Body>
DOJIX_INLINE void unrolled(Body body) {
  [&]<int... n>(std::integer_sequence<int, n...>) {
    (body.template operator()<n>(), ...);
  }(std::make_integer_sequence<int, count>{});
}

template <uint32_t target>
DOJIX_INLINE void load_word(uint32_t word) {
  TT_SFPLOADI(target, SFPLOADI_MOD0_UPPER, word >> 16);
  TT_SFPLOADI(target, SFPLOADI_MOD0_LOWER, word & 0xFFFF);
}

// Sets a constant or a part of the load macros, through register 0.
template <uint32_t place, uint32_t word>
DOJIX_INLINE void configure() {
  load_word<p_sfpu::LREG0>(word);
  TTI_SFPCONFIG(0, place, 0);
}

}  // namespace dojix::vector
