// As float32.h, for BF16.
#pragma once

#include <stdint.h>

constexpr uint16_t BFLOAT16_SIGN_MASK = 1 << 15, NAN_BFLOAT16 = BFLOAT16_SIGN_MASK - 1;
constexpr uint16_t BFLOAT16_MAGNITUDE_MASK = BFLOAT16_SIGN_MASK - 1;
constexpr uint16_t BFLOAT16_EXPONENT_MASK = 0xFF << 7, BFLOAT16_MANTISSA_MASK = (1 << 7) - 1;
constexpr uint16_t POS_INF_BFLOAT16 = 0xFF << 7, NEG_INF_BFLOAT16 = BFLOAT16_SIGN_MASK | POS_INF_BFLOAT16;

// By sign and magnitude alone, so +0 is above −0, and a NaN is beyond the infinity of its sign.
constexpr bool bfloat16_greater(uint16_t a, uint16_t b) {
  const auto rank = [](uint16_t bits) { return bits & BFLOAT16_SIGN_MASK ? NAN_BFLOAT16 - bits : bits; };
  return rank(a) > rank(b);
}

constexpr float bf16_to_fp32(uint16_t bits) { return __builtin_bit_cast(float, uint32_t(bits) << 16); }

// The two halves of a float.
struct FloatBits {
  uint16_t high16, low16;

  constexpr explicit FloatBits(float value)
      : high16(__builtin_bit_cast(uint32_t, value) >> 16), low16(__builtin_bit_cast(uint32_t, value)) {}
};

constexpr uint16_t fp32_to_bf16_truncate(float value) { return FloatBits(value).high16; }

// To nearest, with ties to even. As in Metalium, a NaN is rounded like any other bits.
constexpr uint16_t fp32_to_bf16(float value) {
  const auto [high, low] = FloatBits(value);
  constexpr uint16_t half = 1 << 15;
  return high + (low > half || (low == half && high % 2));
}
