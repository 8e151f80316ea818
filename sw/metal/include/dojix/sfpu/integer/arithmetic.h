// Metalium's sums, products, shifts and bitwise functions of integers.
#pragma once

#include <dojix/sfpu/integer/formats.h>

namespace dojix::vector::integer {

// The low 32 bits, by long multiplication in the multiplier's digits of 23 bits.
DOJIX_INLINE vUInt wrapped_product(vUInt a, vUInt b) {
  constexpr int DIGIT = 23;
  vUInt upper = fractional_mul(a >> DIGIT, b);
  upper += fractional_mul(a, b >> DIGIT);
  upper += fractional_mul(a, b, FractionalHalf::High);
  return (upper << DIGIT) + fractional_mul(a, b);
}

// The unit takes a count modulo 32. This gives `beyond` instead, if it is negative or above 31.
template <typename T>
DOJIX_INLINE T within_word(T count, T result, T beyond) {
  v_if(count >> 5 != 0) { result = beyond; } v_endif;
  return result;
}

// In v0.81, a UInt32 is shifted by 31 if its count is out of range. In v0.67, it is shifted as an Int32.
template <DataFormat format, typename T>
DOJIX_INLINE T shifted_right(T x, T count) {
  if constexpr (format == UINT32 && !IS_V0_67) return x >> within_word<T>(count, count, 31);
  else return within_word<T>(count, vInt(x) >> count, 0);
}

}  // namespace dojix::vector::integer

namespace dojix::vector::api {

DOJIX_INTEGER_SCALAR(fill_tile_int, PLAIN, DOJIX_CHOSEN, s)
DOJIX_INTEGER_SCALAR(add_unary_tile_int32, PLAIN, INT32, x + s)
DOJIX_INTEGER_SCALAR(sub_unary_tile_int32, PLAIN, INT32, x + -s)
DOJIX_INTEGER_SCALAR(rsub_unary_int32_tile, PLAIN, INT32, s - x)
DOJIX_INTEGER(identity_tile_uint32, PLAIN, UINT32, x)
DOJIX_INTEGER(negative_tile_int32, PLAIN, INT32, -x)
DOJIX_INTEGER(abs_tile_int32, PLAIN, INT32, sfpi::abs(x))

DOJIX_INTEGER_PAIR(add_int_tile, PLAIN, DOJIX_CHOSEN, x + y)
DOJIX_INTEGER_PAIR(sub_int_tile, PLAIN, DOJIX_CHOSEN, x - y)
DOJIX_INTEGER_PAIR(rsub_int_tile, PLAIN, DOJIX_CHOSEN, y - x)
DOJIX_INTEGER_PAIR(add_int32_tile, PLAIN, INT32, x + y)
DOJIX_INTEGER_PAIR(sub_int32_tile, PLAIN, INT32, x - y)
DOJIX_INTEGER_PAIR(mul_int_tile, MUL_INT, DOJIX_CHOSEN,
                   integer::DOJIX_CHOSEN == DataFormat::UInt16 ? vUInt(fractional_mul(x, y)) : integer::wrapped_product(x, y))

DOJIX_INTEGER(bitwise_not_tile, PLAIN, INT32, ~x)
DOJIX_INTEGER_SCALAR(bitwise_and_tile, PLAIN, DOJIX_CHOSEN, x & s)
DOJIX_INTEGER_SCALAR(bitwise_or_tile, PLAIN, DOJIX_CHOSEN, x | s)
DOJIX_INTEGER_SCALAR(bitwise_xor_tile, PLAIN, DOJIX_CHOSEN, x ^ s)
DOJIX_INIT(binary_bitwise_tile)
DOJIX_INTEGER_PAIR(bitwise_and_binary_tile, PLAIN, DOJIX_CHOSEN, x & y)
DOJIX_INTEGER_PAIR(bitwise_or_binary_tile, PLAIN, DOJIX_CHOSEN, x | y)
DOJIX_INTEGER_PAIR(bitwise_xor_binary_tile, PLAIN, DOJIX_CHOSEN, x ^ y)

DOJIX_INTEGER_SCALAR(left_shift_tile, PLAIN, DOJIX_CHOSEN, x << int(s % 32) & (IS_V0_67 || s < 32 ? ~0u : 0))
DOJIX_INTEGER_SCALAR(right_shift_tile, PLAIN, DOJIX_CHOSEN, x >> int(IS_V0_67 || s < 32 ? s % 32 : 31))
DOJIX_INIT(binary_shift_tile)
DOJIX_INTEGER_PAIR(binary_left_shift_tile, PLAIN, DOJIX_CHOSEN, integer::within_word<T>(y, x << y, 0))
DOJIX_INTEGER_PAIR(binary_right_shift_tile, PLAIN, DOJIX_CHOSEN, integer::shifted_right<integer::DOJIX_CHOSEN>(x, y))
DOJIX_INTEGER_PAIR(binary_logical_right_shift_tile, PLAIN, DOJIX_CHOSEN, integer::within_word<T>(y, vUInt(x) >> y, 0))

}  // namespace dojix::vector::api
