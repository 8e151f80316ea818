// Metalium's quotients, remainders, greatest common divisors and least common multiples of integers.
#pragma once

#include <dojix/sfpu/integer/arithmetic.h>
#include <dojix/sfpu/integer/casts.h>

namespace dojix::vector::integer {

// Within 2^-23, by two of Newton's steps from the unit's table.
DOJIX_INLINE vFloat inverse(vFloat x) {
  vFloat y = approx_recip(x);
#pragma unroll
  for (int step = 0; step < 2; step++) y = y * (1.0f - x * y) + y;
  return y;
}

struct Division {
  vUInt quotient, remainder;
};

// Long division whose digits are estimated in FP32. The inverse is made too small by more than all the roundings,
// so no digit is too great, and each is right to 19 bits. After two, the remainder is less than twice the divisor.
DOJIX_INLINE Division divide(vUInt remainder, vUInt divisor) {
  const vFloat low_inverse = inverse(to_float(divisor)) * (1 - 0x1p-20f);
  vUInt quotient = 0;
#pragma unroll
  for (int step = 0; step < 2; step++) {
    const vUInt digit = whole_part(to_float(remainder) * low_inverse);
    quotient += digit;
    remainder -= wrapped_product(digit, divisor);
  }
  v_if(remainder >= divisor) {
    quotient += 1;
    remainder -= divisor;
  } v_endif;
  return {quotient, remainder};
}

// Rounded toward zero, or down.
template <bool floored>
DOJIX_INLINE vInt signed_quotient(vInt x, vInt y) {
  const vInt sign = x ^ y;
  Division result = divide(sfpi::abs(x), sfpi::abs(y));
  if constexpr (floored) {
    v_if(sign < 0 && result.remainder != 0) { result.quotient += 1; } v_endif;
  }
  return negated_if(sign < 0, result.quotient);
}

// With the sign of the dividend, or if `floored`, of the divisor.
template <bool floored>
DOJIX_INLINE vInt signed_remainder(vInt x, vInt y) {
  const vUInt magnitude = divide(sfpi::abs(x), sfpi::abs(y)).remainder;
  vInt result = negated_if(x < 0, magnitude);
  if constexpr (floored) {
    v_if(result != 0 && (result ^ y) < 0) { result += y; } v_endif;
  }
  return result;
}

// Of the two as FP32, with one step that corrects it by its residual.
DOJIX_INLINE vFloat real_quotient(vInt x, vInt y) {
  const vFloat dividend = to_float(x), divisor = to_float(y), reciprocal = inverse(divisor);
  const vFloat estimate = product(dividend, reciprocal);
  vFloat result = (dividend - estimate * divisor) * reciprocal + estimate;
  v_if(y == 0) { result = dividend * __builtin_inff(); } v_endif;
  return result;
}

// The negative of the number of trailing zeros, which is a shift that takes them off.
DOJIX_INLINE vInt shift_to_odd(vUInt x) { return vInt(lz(x & -x)) - 31; }

// Stein's binary algorithm. Each round halves the sum of the two odd parts, which starts below 2^32. Once one of them
// is 0, the other stays as it is.
DOJIX_INLINE vUInt greatest_divisor(vUInt x, vUInt y) {
  const vInt twos = -shift_to_odd(x | y);
  x <<= shift_to_odd(x);
#pragma unroll 8
  for (int round = 0; round < 32; round++) {
    const auto [lesser, greater] = min_max(as<vSMag>(x), as<vSMag>(y << shift_to_odd(y)));
    x = as<vUInt>(lesser);
    y = as<vUInt>(greater) - x;
  }
  return (x | y) << twos;
}

DOJIX_INLINE vUInt least_multiple(vUInt x, vUInt y) {
  return wrapped_product(divide(x, greatest_divisor(x, y)).quotient, y);
}

}  // namespace dojix::vector::integer

namespace dojix::vector::api {

DOJIX_INTEGER_PAIR(div_int32_trunc_tile, DIVIDE_INT, INT32, integer::signed_quotient<false>(x, y))
DOJIX_INTEGER_PAIR(div_int32_floor_tile, DIVIDE_INT, INT32, integer::signed_quotient<true>(x, y))
DOJIX_INTEGER_PAIR(div_int32_tile, NEWTON, INT32, as<vInt>(integer::real_quotient(x, y)))
DOJIX_INTEGER_PAIR(fmod_int32_tile, DIVIDE_INT, INT32, integer::signed_remainder<false>(x, y))
DOJIX_INTEGER_PAIR(remainder_int32_tile, DIVIDE_INT, INT32, integer::signed_remainder<true>(x, y))
DOJIX_INTEGER_PAIR(remainder_uint32_tile, DIVIDE_INT, UINT32, integer::divide(x, y).remainder)
DOJIX_INTEGER_SCALAR(remainder_tile_uint32, DIVIDE_INT, UINT32, integer::divide(x, s).remainder)
DOJIX_INTEGER_PAIR(gcd_tile, GCD, INT32, integer::greatest_divisor(sfpi::abs(x), sfpi::abs(y)))
DOJIX_INTEGER_PAIR(lcm_tile, LCM, INT32, integer::least_multiple(sfpi::abs(x), sfpi::abs(y)))

}  // namespace dojix::vector::api
