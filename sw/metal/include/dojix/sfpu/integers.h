// Metalium's functions of 32-bit integers.
#pragma once

#include <dojix/sfpu/declare.h>

namespace dojix::vector {

[[gnu::error("integers in Dst need fp32_dest_acc_en")]] void narrow_dst();

// The format that a function of integers is given, which older Metalium left out.
template <auto format = DataFormat::Int32, auto...>
consteval bool is_signed_format() {
  static_assert(compute::is_integer(DataFormat(format)), "a vector function of integers takes only Int32 and UInt32");
  return DataFormat(format) == DataFormat::Int32;
}

template <auto... options>
DOJIX_INLINE void on_words(Face f, Operation what) {
  is_signed_format<options...>();
  if (!DST_ACCUM_MODE) narrow_dst();
  f.set(DST, what);
}

// A shift by 32 or more, or by a negative count, gives 0.
template <Operation shift(Operand, Operand), auto... options>
DOJIX_INLINE void shift_by_tile(Face f) {
  f.set(R0, shift(R0, DST));
  f.set(R1, shift_right(DST, bits(5)));
  f.set(R1, less_int(ZERO, R1));
  on_words<options...>(f, select(R1, ZERO, R0));
}

// Leaves the greater or the lesser of `a` and `b` in `out`. It overwrites R6 and R7.
DOJIX_INLINE void integer_extreme(Face f, Operand out, Operand a, Operand b, bool greater, bool is_signed) {
  if (!DST_ACCUM_MODE) narrow_dst();
  if (!is_signed) f.set(R6, bit_xor(a, SIGN));
  if (!is_signed) f.set(R7, bit_xor(b, SIGN));
  f.set(R7, is_signed ? less_int(a, b) : less_int(R6, R7));
  f.set(out, greater ? select(R7, b, a) : select(R7, a, b));
}

// R0 × DST, by long multiplication in digits of 11 bits. A small integer, read as a float, is a subnormal, so
// its product with a whole float is exact, and is again the bits of an integer.
DOJIX_INLINE void integer_product(Face f) {
#pragma unroll
  for (uint32_t digit = 0; digit < 3; digit++) {
    const Operand left = reg(1 + digit), right = reg(4 + digit);
    f.set(left, shift_right(R0, bits(11 * digit)));
    f.set(left, bit_and(left, bits(0x7FF)));
    f.set(right, shift_right(DST, bits(11 * digit)));
    f.set(right, bit_and(right, bits(0x7FF)));
    f.set(right, add_int(right, number(ROUNDER)));
    f.set(right, sub(right, number(ROUNDER)));
  }
  f.set(R0, mul(R1, R6));
  f.set(R0, fma(R2, R5, R0));
  f.set(R0, fma(R3, R4, R0));
  f.set(R0, shift_left(R0, bits(11)));
  f.set(R7, mul(R1, R5));
  f.set(R7, fma(R2, R4, R7));
  f.set(R0, add_int(R0, R7));
  f.set(R0, shift_left(R0, bits(11)));
  f.set(R7, mul(R1, R4));
  on_words(f, add_int(R0, R7));
}

// Unlike a signed shift, an unsigned one by 32 or more, or by a negative count, is by 31.
DOJIX_INLINE void clamped_right_shift(Face f) {
  f.set(R1, shift_right(DST, bits(5)));
  f.set(R1, less_int(ZERO, R1));
  f.set(R1, bit_or(R1, DST));
  on_words(f, shift_right(R0, R1));
}

}  // namespace dojix::vector

namespace dojix::vector::api {

DOJIX_SCALAR(fill_tile_int, on_words<options...>(f, copy(s)))
DOJIX_SCALAR(add_unary_tile_int32, on_words(f, add_int(DST, s)))
DOJIX_SCALAR(sub_unary_tile_int32, on_words(f, subtract_int(DST, s)))
DOJIX_UNARY(negative_tile_int32, on_words(f, subtract_int(ZERO, DST)))
DOJIX_UNARY(bitwise_not_tile, on_words(f, bit_xor(DST, bits(~0u))))
DOJIX_SCALAR(bitwise_and_tile, on_words<options...>(f, bit_and(DST, s)))
DOJIX_SCALAR(bitwise_or_tile, on_words<options...>(f, bit_or(DST, s)))
DOJIX_SCALAR(bitwise_xor_tile, on_words<options...>(f, bit_xor(DST, s)))
DOJIX_SCALAR(left_shift_tile,
             if (IS_V0_67 || scalar < 32) on_words<options...>(f, shift_left(DST, s)); else on_words(f, copy(ZERO)))
DOJIX_SCALAR(right_shift_tile, const Operand count = bits(IS_V0_67 || scalar < 32 ? uint32_t(scalar) : 31);
             on_words(f, is_signed_format<options...>() ? shift_right_signed(DST, count) : shift_right(DST, count)))

DOJIX_PAIR(add_int_tile, on_words<options...>(f, add_int(R0, DST)))
DOJIX_PAIR(sub_int_tile, on_words<options...>(f, subtract_int(R0, DST)))
DOJIX_PAIR(rsub_int_tile, on_words<options...>(f, subtract_int(DST, R0)))
DOJIX_PAIR(add_int32_tile, on_words(f, add_int(R0, DST)))
DOJIX_PAIR(sub_int32_tile, on_words(f, subtract_int(R0, DST)))
DOJIX_PAIR_WITH(mul_int_tile, Init::MUL_INT, is_signed_format<options...>(); integer_product(f))
DOJIX_PAIR_WITH(binary_max_int32_tile, Init::MAX_INT, integer_extreme(f, DST, R0, DST, true, true))
DOJIX_PAIR_WITH(binary_min_int32_tile, Init::MIN_INT, integer_extreme(f, DST, R0, DST, false, true))
DOJIX_INIT(binary_bitwise_tile)
DOJIX_PAIR(bitwise_and_binary_tile, on_words<options...>(f, bit_and(R0, DST)))
DOJIX_PAIR(bitwise_or_binary_tile, on_words<options...>(f, bit_or(R0, DST)))
DOJIX_PAIR(bitwise_xor_binary_tile, on_words<options...>(f, bit_xor(R0, DST)))
DOJIX_INIT(binary_shift_tile)
DOJIX_PAIR(binary_left_shift_tile, shift_by_tile<shift_left, options...>(f))
DOJIX_PAIR(binary_right_shift_tile,
           is_signed_format<options...>() || IS_V0_67 ? shift_by_tile<shift_right_signed>(f) : clamped_right_shift(f))
DOJIX_PAIR(binary_logical_right_shift_tile, shift_by_tile<shift_right, options...>(f))

}  // namespace dojix::vector::api
