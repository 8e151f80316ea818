// Exponentials, logarithms and powers.
#pragma once

#include <dojix/sfpu/math/steps.h>

namespace dojix::vector::math {

enum class Base { E, TWO };

// A power is 2 × `scale` × (1 + `rest`), since 2^128 is no float.
struct Power {
  vFloat scale, rest;
};

// Writes x as n·ln 2 + r. The conversion to 8 bits bounds n, and beyond that r is large, so that the power overflows.
// ln 2 comes in two parts (Cody and Waite's method), of which the first has exact products.
template <bool wide, Base base = Base::E, int halvings = 0>
sfpi_inline Power split_power(vFloat x) {
  constexpr float bias = EXPONENT_BIAS - halvings;
  x = max(canonical(x), base == Base::E ? -87.5f : -126.0f);
  const vInt biased = as<vInt>(convert<vUInt8>(base == Base::E ? x * LOG2_E + bias : x + bias, RoundMode::Nearest));
  const vFloat n = to_float(biased) - bias;
  vFloat r;
  if constexpr (base == Base::TWO) {
    r = (x - n) * LN_2;
  } else if constexpr (wide) {
    r = n * 2.1219444e-4f + (n * -0.693359375f + x);
  } else {
    r = n * -LN_2 + x;
  }
  // (exp(r) − 1 − r) / r², for |r| up to ln 2 / 2.
  const vFloat curve = wide ? horner(r, 0.0013870646f, 0.008366259f, 0.041667435f, 0.16666546f, 0.49999997f)
                            : horner(r, 0.041609786f, 0.16749689f, 0.50001657f);
  return {as<vFloat>((biased - 1) << FRACTION_BITS), product(r, r) * curve + r};
}

// 2^(biased − 127), whose integer part is the exponent field. It overflows to a NaN, which `rounded` makes Inf.
sfpi_inline vFloat narrow_power_of_two(vFloat biased) {
  biased = max(biased, 0.0f);
  const vInt field = as<vInt>(convert<vUInt8>(biased, RoundMode::Zero));
  // 2^f, for f from 0 to 1. It stays below 2.
  return setexp(horner(biased - to_float(field), 0.077819824f, 0.22680664f, 0.6953125f, 1.0f), field);
}

// base^x / 2^halvings. With `halvings`, x must not be negative.
template <bool wide, Base base = Base::E, int halvings = 0>
sfpi_inline vFloat exp(vFloat x) {
  if constexpr (wide) {
    const auto [scale, rest] = split_power<wide, base, halvings>(x);
    return (rest * 2.0f + 2.0f) * scale;
  }
  constexpr float bias = EXPONENT_BIAS - halvings;
  return narrow_power_of_two(base == Base::E ? x * LOG2_E + bias : x + bias);
}

template <bool wide>
sfpi_inline vFloat expm1(vFloat x) {
  const auto [scale, rest] = split_power<wide>(x);
  const vFloat half = rest * scale + (scale - 0.5f);
  return half + half;
}

// A positive number is 2^exponent × significand, with the significand from about √½ to √2.
struct Factors {
  vFloat exponent, significand;
};

sfpi_inline Factors factors(vFloat x) {
  constexpr int LEAST = 0x3F350000, ONE = EXPONENT_BIAS << FRACTION_BITS;
  const vFloat moved = as<vFloat>(as<vInt>(x) + (ONE - LEAST));
  return {to_float(exexp(moved, ExponentMode::Biased)) - float(EXPONENT_BIAS), as<vFloat>(as<vInt>(exman(moved)) + LEAST)};
}

// The logarithm of 2^exponent × (1 + r).
template <bool wide, Base base = Base::E>
sfpi_inline vFloat log_of_factors(vFloat exponent, vFloat r) {
  // (ln(1 + r) − r) / r².
  const vFloat curve = wide ? horner(r, 0.08746485f, -0.14312777f, 0.1491622f, -0.16569693f, 0.19962166f,
                                         -0.25001794f, 0.33333948f, -0.4999999f)
                            : horner(r, 0.17848411f, -0.26993644f, 0.335703f, -0.49953502f);
  const vFloat rest = product(r, r) * curve + r;
  return base == Base::E ? exponent * LN_2 + rest : rest * LOG2_E + exponent;
}

// `y`, or the logarithm of a canonical `x` that is not positive and finite.
sfpi_inline vFloat with_log_limits(vFloat y, vFloat x) {
  v_if(x >= INFINITE) { y = x; }
  v_endif;
  v_if(x == 0.0f) { y = -INFINITE; }
  v_endif;
  v_if(x < 0.0f) { y = NOT_A_NUMBER; }
  v_endif;
  return y;
}

template <bool wide, Base base = Base::E>
sfpi_inline vFloat log(vFloat x) {
  x = canonical(x);
  const auto [exponent, significand] = factors(x);
  return with_log_limits(log_of_factors<wide, base>(exponent, significand - 1.0f), x);
}

// For a finite `x` above −1. It scales x and 1 apart, so that their sum is never rounded.
template <bool wide, Base base = Base::E>
sfpi_inline vFloat plain_log1p(vFloat x) {
  const vFloat sum = x + 1.0f;
  const auto [exponent, significand] = factors(sum);
  const vInt scaling = as<vInt>(significand) - as<vInt>(sum);
  const vFloat one = max(as<vFloat>(scaling + (EXPONENT_BIAS << FRACTION_BITS)), 0.0f);  // 2^−128 wraps to −Inf.
  return log_of_factors<wide, base>(exponent, as<vFloat>(as<vInt>(x) + scaling) + (one - 1.0f));
}

template <bool wide>
sfpi_inline vFloat log1p(vFloat x) {
  const vFloat y = plain_log1p<wide>(x);
  return with_log_limits(y, x + 1.0f);
}

// The logarithm of base^a + base^b. `min` drops the NaN that equal infinities give.
template <bool wide, Base base = Base::E>
sfpi_inline vFloat logaddexp(vFloat a, vFloat b) {
  const auto [lesser, greater] = min_max(canonical(a), canonical(b));
  return plain_log1p<wide, base>(exp<wide, base>(min(lesser - greater, 0.0f))) + greater;
}

// The exponential magnifies the logarithm's error, so that is always wide.
template <bool wide>
sfpi_inline vFloat pow(vFloat x, vFloat y) {
  x = canonical(x);
  y = canonical(y);
  vFloat exponent = log<true, Base::TWO>(fabs(x));
  v_if(exponent != 0.0f) { exponent *= y; }
  v_endif;
  vFloat power = exp<wide, Base::TWO>(exponent);
  v_if(x < 0.0f) {
    const vFloat half = y * 0.5f;
    power += nan_or_zero(y);
    v_if(nearest(half) != half) { power = -power; }
    v_endif;
    v_if(nearest(y) != y) { power = NOT_A_NUMBER; }
    v_endif;
  }
  v_endif;
  v_if(y == 0.0f) { power = 1.0f; }
  v_endif;
  return power;
}

}  // namespace dojix::vector::math
