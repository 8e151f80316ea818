// Comparisons and constants for numbers that a kernel holds as bits.
#pragma once

#include <stdint.h>

constexpr uint32_t FLOAT32_SIGN_MASK = 1u << 31, FLOAT32_MAGNITUDE_MASK = ~FLOAT32_SIGN_MASK;
constexpr uint32_t FLOAT32_EXPONENT_MASK = 0xFF << 23, FLOAT32_MANTISSA_MASK = (1 << 23) - 1;
constexpr uint32_t POS_INF_FLOAT32 = FLOAT32_EXPONENT_MASK, NEG_INF_FLOAT32 = FLOAT32_SIGN_MASK | POS_INF_FLOAT32;
constexpr uint32_t NAN_FLOAT32 = FLOAT32_MAGNITUDE_MASK;

constexpr bool float32_greater(uint32_t a, uint32_t b) {
  const int32_t size_a = a & FLOAT32_MAGNITUDE_MASK, size_b = b & FLOAT32_MAGNITUDE_MASK;
  if (size_a > int32_t(POS_INF_FLOAT32) || size_b > int32_t(POS_INF_FLOAT32)) return false;
  return (a & FLOAT32_SIGN_MASK ? -size_a : size_a) > (b & FLOAT32_SIGN_MASK ? -size_b : size_b);
}
