// Square and cube roots. Each refines a first guess from the bits of x, which are roughly its logarithm.
#pragma once

#include <dojix/sfpu/math/steps.h>

namespace dojix::vector::math {

// 1/√x to 13 bits, by a step of third order, or with `approx` to 9, by one of second order.
template <bool approx = false>
sfpi_inline vFloat estimate_inverse_root(vFloat x) {
  const vFloat y = as<vFloat>(0x5F375A86 - as<vInt>(as<vUInt>(x) >> 1u)), error = 1.0f - product(x, y) * y;
  if constexpr (approx) return addexp(y, -1) * error + y;
  return product(y, error) * (error * 0.375f + 0.5f) + y;
}

// For a positive and finite `x`.
template <bool wide, bool approx = false>
sfpi_inline vFloat plain_rsqrt(vFloat x) {
  const vFloat y = estimate_inverse_root<approx>(x);
  if constexpr (approx || !wide) return y;
  return addexp(y, -1) * (1.0f - product(x, y) * y) + y;
}

template <bool wide, bool approx = false>
sfpi_inline vFloat rsqrt(vFloat x) {
  x = canonical(x);
  vFloat y = plain_rsqrt<wide, approx>(x);
  v_if(x == 0.0f) { y = INFINITE; }
  v_endif;
  v_if(x == INFINITE) { y = 0.0f; }
  v_endif;
  v_if(x < 0.0f) { y = NOT_A_NUMBER; }
  v_endif;
  return y;
}

template <bool wide, bool approx = false>
sfpi_inline vFloat sqrt(vFloat x) {
  x = canonical(x);
  const vFloat inverse = estimate_inverse_root<approx>(x);
  vFloat y = product(x, inverse);
  if constexpr (wide && !approx) y = product(y, 0.5f) * (1.0f - y * inverse) + y;
  v_if(x == INFINITE) { y = x; }
  v_endif;
  v_if(x < 0.0f) { y = NOT_A_NUMBER; }
  v_endif;
  return y;
}

// x·y², where y is near x^(−1/3). The bits are divided by 3 as a float, whose low bits then hold all but their last 8.
template <bool wide>
sfpi_inline vFloat cbrt(vFloat x) {
  const vFloat size = fabs(x);
  vFloat y = as<vFloat>(as<vInt>(to_float(size) * (-1 / 768.0f) + (0x1p23f + 0x54A220)) << 8);
  vFloat error = 1.0f - size * y * y * y;
  y = product(y, error) * (error * (2 / 9.0f) + 1 / 3.0f) + y;
  vFloat root = size * y * y;
  if constexpr (wide) {
    error = 1.0f - root * y;
    root = product(root, error) * (error * (5 / 9.0f) + 2 / 3.0f) + root;
  }
  v_if(size == INFINITE) { root = size; }
  v_endif;
  return copysgn(root, x);
}

}  // namespace dojix::vector::math
