// Reciprocals, quotients and remainders.
#pragma once

#include <dojix/sfpu/math/steps.h>

namespace dojix::vector::math {

// For an `x` well within the normal range. Each Newton-Raphson step doubles the 7 bits of the unit's estimate.
template <bool wide>
sfpi_inline vFloat plain_reciprocal(vFloat x) {
  vFloat y = approx_recip(x);
  y = y * (1.0f - x * y) + y;
  if constexpr (wide) y = y * (1.0f - x * y) + y;
  return y;
}

// The power of two in `x`: 0 for zero, and Inf for an infinity.
sfpi_inline vFloat binade(vFloat x) { return as<vFloat>(as<vInt>(x) & EXPONENT_MASK); }

// `x` times `to_divisor(x)` is `divisor(x)`, whose magnitude is from 2 to 4. That factor is Inf for 0, and 0 for Inf.
sfpi_inline vFloat divisor(vFloat x) { return setexp(x, EXPONENT_BIAS + 1); }
sfpi_inline vFloat to_divisor(vFloat x) { return binade(as<vFloat>(~as<vInt>(x))); }

template <bool wide>
sfpi_inline vFloat reciprocal(vFloat x) {
  return plain_reciprocal<wide>(divisor(x)) * to_divisor(x) + nan_or_zero(x);
}

// Divides the significands. The residual corrects their quotient, so that one that can be exact is.
sfpi_inline vFloat quotient(vFloat a, vFloat b) {
  const vFloat top = setexp(a, EXPONENT_BIAS) + nan_or_zero(fabs(a) + fabs(b));
  // The quotient is below 1. With the greater factor first, only the last product can leave the range.
  const auto [lesser, greater] = min_max(binade(a), to_divisor(b));
  const vFloat bottom = divisor(b), inverse = plain_reciprocal<false>(bottom), estimate = top * inverse;
  return ((top - estimate * bottom) * inverse + estimate) * greater * lesser;
}

// Rounds to 11 bits, so that its product with 13 more is exact.
sfpi_inline vFloat leading_bits(vFloat x) { return convert<vFloat16a>(x, RoundMode::Nearest); }

// C's fmod, by long division with three digits of 11 bits. It is exact, or NaN if the quotient passes 2^30.
sfpi_inline vFloat truncated_remainder(vFloat a, vFloat b) {
  const vFloat bottom = divisor(fabs(b)), inverse = plain_reciprocal<false>(bottom);
  vFloat rest = fabs(a) * to_divisor(b) + nan_or_zero(b);
  v_if(rest > bottom * 0x1p30f) { rest = NOT_A_NUMBER; }
  v_endif;
#pragma unroll
  for (int step = 0; step < 3; step++) {
    const vFloat digit = leading_bits(rest * inverse + ROUNDER - ROUNDER), high = leading_bits(bottom);
    rest = rest - digit * high;
    rest = rest - digit * (bottom - high);
  }
  v_if(rest < 0.0f) { rest += bottom; }
  v_endif;
  rest = copysgn(rest * 0.5f * binade(b), a);
  // Scaling may have flushed so small a dividend.
  v_if(fabs(a) < canonical(fabs(b))) { rest = a + nan_or_zero(b); }
  v_endif;
  return rest;
}

// Python's %, which has the sign of `b`.
sfpi_inline vFloat floored_remainder(vFloat a, vFloat b) {
  vFloat rest = canonical(truncated_remainder(a, b));
  v_if(rest != 0.0f && (as<vInt>(rest) ^ as<vInt>(b)) < 0) { rest += b; }
  v_endif;
  return rest;
}

}  // namespace dojix::vector::math
