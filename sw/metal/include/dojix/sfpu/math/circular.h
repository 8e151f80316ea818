// The circular functions and their inverses.
#pragma once

#include <dojix/sfpu/math/division.h>
#include <dojix/sfpu/math/roots.h>

namespace dojix::vector::math {

constexpr float GREATEST_ANGLE = 65536;

// x − n·π, or NaN beyond the greatest angle. The first three parts of π have 8 bits, so their products are exact.
sfpi_inline vFloat less_half_turns(vFloat x, vFloat n) {
  vFloat r = n * -0x1.92p1f + x;
  r = n * -0x1.fcp-11f + r;
  r = n * 0x1.58p-20f + r;
  r = n * -1.9841873e-09f + r;
  v_if(fabs(x) > GREATEST_ANGLE) { r = NOT_A_NUMBER; }
  v_endif;
  return r;
}

// sin x, or with `cosine`, sin(x + π/2).
template <bool wide, bool cosine = false>
sfpi_inline vFloat sin(vFloat x) {
  const vFloat count = cosine ? x * (1 / HALF_TURN) + 0.5f + ROUNDER : x * (1 / HALF_TURN) + ROUNDER;
  const vFloat r = less_half_turns(x, cosine ? count - ROUNDER - 0.5f : count - ROUNDER), square = r * r;
  // (sin r − r) / r³, for |r| up to π/2.
  const vFloat curve = wide ? horner(square, 2.6051405e-06f, -0.0001980944f, 0.0083330665f, -0.1666666f)
                            : horner(square, 0.00764863f, -0.16611624f);
  vFloat y = product(r, square) * curve + r;
  if constexpr (wide) y = copysgn(max(negative_magnitude(y), -1.0f), y);  // Its error may take it past 1.
  return as<vFloat>(as<vInt>(y) ^ as<vInt>(count) << 31);
}

template <bool wide>
sfpi_inline vFloat tan(vFloat x) {
  const vFloat count = x * (1 / QUARTER_TURN) + ROUNDER;
  const vFloat r = less_half_turns(x, count * 0.5f - ROUNDER / 2), square = r * r;
  // (tan r − r) / r³, for |r| up to π/4.
  const vFloat curve =
      wide ? horner(square, 0.009582622f, 0.0027899093f, 0.024633583f, 0.053355034f, 0.13339467f, 0.33333132f)
           : horner(square, 0.09323499f, 0.11729157f, 0.33507925f);
  vFloat y = product(r, square) * curve + r;
  v_if(as<vInt>(count) << 31 < 0) { y = plain_reciprocal<wide>(-y); }
  v_endif;
  return y;
}

// For `t` from 0 to 1.
template <bool wide>
sfpi_inline vFloat plain_atan(vFloat t) {
  const vFloat square = t * t;
  const vFloat curve = wide ? horner(square, 0.0029203598f, -0.01636652f, 0.043209426f, -0.075519934f, 0.10665893f,
                                         -0.14211024f, 0.19993769f, -0.33333153f)
                            : horner(square, -0.046495907f, 0.15931341f, -0.3276225f);
  return product(t, square) * curve + t;
}

template <bool wide>
sfpi_inline vFloat atan(vFloat x) {
  const vFloat size = -max(negative_magnitude(x), -0x1p60f);
  vFloat t = size;
  v_if(size > 1.0f) { t = plain_reciprocal<wide>(size); }
  v_endif;
  vFloat angle = plain_atan<wide>(t);
  v_if(size > 1.0f) { angle = QUARTER_TURN - angle; }
  v_endif;
  return copysgn(angle, x);
}

template <bool wide>
sfpi_inline vFloat atan2(vFloat y, vFloat x) {
  const auto [lesser, greater] = min_max(canonical(fabs(y)), canonical(fabs(x)));
  vFloat t = quotient(lesser, greater);
  v_if(fabs(y) == fabs(x)) { t = nan_or_zero(x) + 1.0f; }
  v_endif;
  v_if(fabs(y) + fabs(x) == 0.0f) { t = 0.0f; }
  v_endif;
  vFloat angle = plain_atan<wide>(t);
  v_if(canonical(fabs(y)) > fabs(x)) { angle = QUARTER_TURN - angle; }
  v_endif;
  v_if(x < 0.0f) { angle = HALF_TURN - angle; }
  v_endif;
  return copysgn(angle, y);
}

// asin(size) up to ½, and above that half of acos(size).
template <bool wide>
sfpi_inline vFloat folded_asin(vFloat size) {
  vFloat square = size * -0.5f + 0.5f, t = sqrt<wide>(square);
  v_if(size <= 0.5f) {
    t = size;
    square = size * size;
  }
  v_endif;
  const vFloat curve = wide ? horner(square, 0.042158306f, 0.024184778f, 0.04546915f, 0.074953094f, 0.16666752f)
                            : horner(square, 0.09429872f, 0.16505775f);
  return product(t, square) * curve + t;
}

template <bool wide>
sfpi_inline vFloat asin(vFloat x) {
  vFloat angle = folded_asin<wide>(fabs(x));
  v_if(fabs(x) > 0.5f) { angle = angle * -2.0f + QUARTER_TURN; }
  v_endif;
  return copysgn(angle, x);
}

template <bool wide>
sfpi_inline vFloat acos(vFloat x) {
  const vFloat folded = copysgn(folded_asin<wide>(fabs(x)), x);
  vFloat angle = QUARTER_TURN - folded;
  v_if(x > 0.5f) { angle = folded + folded; }
  v_endif;
  v_if(x < -0.5f) { angle = folded * 2.0f + HALF_TURN; }
  v_endif;
  return angle;
}

}  // namespace dojix::vector::math
