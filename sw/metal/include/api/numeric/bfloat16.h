// As float32.h, for BF16.
#pragma once

#include <stdint.h>

constexpr uint16_t BFLOAT16_SIGN_MASK = 1 << 15, NAN_BFLOAT16 = BFLOAT16_SIGN_MASK - 1;
constexpr uint16_t POS_INF_BFLOAT16 = 0xFF << 7, NEG_INF_BFLOAT16 = BFLOAT16_SIGN_MASK | POS_INF_BFLOAT16;

// By sign and magnitude alone, so +0 is above −0, and a NaN is beyond the infinity of its sign.
constexpr bool bfloat16_greater(uint16_t a, uint16_t b) {
  const auto rank = [](uint16_t bits) { return bits & BFLOAT16_SIGN_MASK ? NAN_BFLOAT16 - bits : bits; };
  return rank(a) > rank(b);
}
