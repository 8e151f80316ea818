// The steps that the floating-point functions of one vector are made of.
//
// A function with the argument `wide` is good to a few FP32 ulps with it, and otherwise to a fraction of a BF16 ulp.
// Its polynomials are minimax fits of the result's relative error. sim/golden/sfpu.py gives the same bits for some.
//
// The unit compares floats in the total order −NaN < −Inf < … < −0 < +0 < … < +Inf < +NaN, and its arithmetic gives
// only +NaN. So `max` keeps a NaN that arithmetic made, and `min` drops it.
#pragma once

#include <sfpi.h>

namespace dojix::vector::math {

using namespace sfpi;

constexpr float INFINITE = __builtin_inff(), NOT_A_NUMBER = __builtin_nanf(""), LEAST_NORMAL = 0x1p-126f;
constexpr float LN_2 = 0.6931472f, LOG2_E = 1.442695f, HALF_TURN = 3.1415927f, QUARTER_TURN = HALF_TURN / 2;
// Adding this rounds a small number to an integer, and leaves that integer in the low bits.
constexpr float ROUNDER = 0x1.8p23f;
constexpr int FRACTION_BITS = 23, EXPONENT_BIAS = 127, EXPONENT_MASK = 0x7F800000;

// Makes −0 and denormals +0, and any NaN positive.
sfpi_inline vFloat canonical(vFloat x) { return x + 0.0f; }
sfpi_inline vFloat fabs(vFloat x) { return setsgn(x, 0); }
// −|x|, which `max` can bound without dropping a NaN.
sfpi_inline vFloat negative_magnitude(vFloat x) { return 0.0f - fabs(x); }
// NaN for a NaN, and otherwise 0. Adding it restores a NaN that was dropped.
sfpi_inline vFloat nan_or_zero(vFloat x) { return max(negative_magnitude(x), 0.0f); }

// `usual`, but `value` in the lanes where `condition` holds.
sfpi_inline vFloat unless(vFloat usual, vBool condition, vFloat value) {
  v_if(condition) { usual = value; }
  v_endif;
  return usual;
}

// Of an integer that is not negative.
template <typename Integer>
sfpi_inline vFloat to_float(Integer n) {
  return convert<vFloat>(as<vSMag>(n), RoundMode::Nearest);
}

// Horner's rule. The coefficients start with the highest.
template <typename... Rest>
sfpi_inline vFloat horner(vFloat x, float highest, float next, Rest... rest) {
  vFloat sum = x * highest + next;
  ((sum = sum * x + rest), ...);
  return sum;
}

// start·x^times.
sfpi_inline vFloat repeated_product(vFloat start, vFloat x, uint32_t times) {
  for (uint32_t n = 0; n < times; n++) start *= x;
  return start;
}

// For a 16-bit Dst, whose store would truncate. Ties go away from zero, and a NaN becomes an infinity.
template <bool wide>
sfpi_inline vFloat rounded(vFloat x) {
  if constexpr (wide) return x;
  return convert<vFloat16b>(x, RoundMode::Nearest);
}

// The same with ties to even, which takes longer. It keeps a NaN.
template <bool wide>
sfpi_inline vFloat rounded_to_even(vFloat x) {
  if constexpr (wide) return x;
  const vUInt bits = as<vUInt>(x);
  return as<vFloat>((bits + (bits << 15u >> 31u) + 0x7FFF) & 0xFFFF0000u);
}

// To the nearest integer, with ties to even.
sfpi_inline vFloat nearest(vFloat x) {
  vFloat size = fabs(x);
  v_if(size < 0x1p23f) { size = size + 0x1p23f - 0x1p23f; }
  v_endif;
  return copysgn(size, x);
}

sfpi_inline vFloat floor(vFloat x) {
  x = canonical(x);
  vFloat n = nearest(x);
  v_if(n > x) { n -= 1.0f; }
  v_endif;
  return n;
}

sfpi_inline vFloat ceil(vFloat x) { return -floor(-x); }
sfpi_inline vFloat trunc(vFloat x) { return copysgn(floor(fabs(x)), x); }

}  // namespace dojix::vector::math
