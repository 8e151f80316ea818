// Metalium's functions of 32-bit integers, and its casts.
#pragma once

#include <dojix/sfpu/arithmetic.h>

namespace dojix::vector {

[[gnu::error("integers in Dst need fp32_dest_acc_en")]] void narrow_dst();

DOJIX_INLINE void on_words(Face f, Operation what) {
  if (!DST_ACCUM_MODE) narrow_dst();
  f.set(DST, what);
}

// Each half converts exactly, so the sum rounds once.
DOJIX_INLINE void from_integer(Face f, Operand out, bool is_signed) {
  f.set(R0, is_signed ? shift_right_signed(DST, bits(16)) : shift_right(DST, bits(16)));
  f.set(R1, bit_and(DST, bits(0xFFFF)));
  for (const Operand half : {R0, R1}) {
    f.set(half, add_int(half, number(ROUNDER)));
    f.set(half, sub(half, number(ROUNDER)));
  }
  f.set(out, fma(R0, number(65536), R1));
}

// Toward zero, and saturating. A NaN gives the least integer.
DOJIX_INLINE void to_integer(Face f, bool is_signed) {
  truncated(f, R0);
  f.set(R0, maximum(R0, number(is_signed ? -0x1p31f : 0)));
  f.set(R2, less(R0, number(is_signed ? 0x1p31f : 0x1p32f)));
  f.set(R3, number(ROUNDER));
  f.set(R1, fma(R0, number(0x1p-16f), R3));
  f.set(R4, sub(R1, R3));
  f.set(R0, fma(R4, number(-65536), R0));
  f.set(R0, add(R0, R3));
  f.set(R0, subtract_int(R0, R3));
  f.set(R1, shift_left(R1, bits(16)));
  f.set(R0, add_int(R0, R1));
  on_words(f, select(R2, R0, bits(is_signed ? INT32_MAX : UINT32_MAX)));
}

// To nearest with ties to even, as a 16-bit Dst rounds. The packer would take ties away from zero.
DOJIX_INLINE void to_bfloat16(Face f, Operand x) {
  f.set(R1, shift_right(x, bits(16)));
  f.set(R1, bit_and(R1, bits(1)));
  f.set(R1, add_int(R1, bits(0x7FFF)));
  f.set(R1, add_int(R1, x));
  f.set(R1, bit_and(R1, bits(0xFFFF0000)));
  f.set(R2, equal(x, x));
  f.set(DST, select(R2, R1, QUIET_NAN));
}

// A shift by 32 or more, or by a negative count, gives 0.
template <Operation shift(Operand, Operand)>
DOJIX_INLINE void shift_by_tile(Face f) {
  f.set(R0, shift(R0, DST));
  f.set(R1, shift_right(DST, bits(5)));
  f.set(R1, less_int(ZERO, R1));
  on_words(f, select(R1, ZERO, R0));
}

}  // namespace dojix::vector

namespace dojix::vector::api {

DOJIX_SCALAR(fill_tile_int, on_words(f, copy(s)))
DOJIX_SCALAR(add_unary_tile_int32, on_words(f, add_int(DST, s)))
DOJIX_SCALAR(sub_unary_tile_int32, on_words(f, subtract_int(DST, s)))
DOJIX_UNARY(negative_tile_int32, on_words(f, subtract_int(ZERO, DST)))
DOJIX_UNARY(bitwise_not_tile, on_words(f, bit_xor(DST, bits(~0u))))
DOJIX_SCALAR(bitwise_and_tile, on_words(f, bit_and(DST, s)))
DOJIX_SCALAR(bitwise_or_tile, on_words(f, bit_or(DST, s)))
DOJIX_SCALAR(bitwise_xor_tile, on_words(f, bit_xor(DST, s)))
DOJIX_SCALAR(left_shift_tile, on_words(f, shift_left(DST, s)))
DOJIX_SCALAR(right_shift_tile, on_words(f, shift_right_signed(DST, s)))

DOJIX_PAIR(add_int_tile, on_words(f, add_int(R0, DST)))
DOJIX_PAIR(sub_int_tile, on_words(f, subtract_int(R0, DST)))
DOJIX_PAIR(rsub_int_tile, on_words(f, subtract_int(DST, R0)))
DOJIX_PAIR(add_int32_tile, on_words(f, add_int(R0, DST)))
DOJIX_PAIR(sub_int32_tile, on_words(f, subtract_int(R0, DST)))
DOJIX_INIT(binary_bitwise_tile)
DOJIX_PAIR(bitwise_and_binary_tile, on_words(f, bit_and(R0, DST)))
DOJIX_PAIR(bitwise_or_binary_tile, on_words(f, bit_or(R0, DST)))
DOJIX_PAIR(bitwise_xor_binary_tile, on_words(f, bit_xor(R0, DST)))
DOJIX_INIT(binary_shift_tile)
DOJIX_PAIR(binary_left_shift_tile, shift_by_tile<shift_left>(f))
DOJIX_PAIR(binary_right_shift_tile, shift_by_tile<shift_right_signed>(f))
DOJIX_PAIR(binary_logical_right_shift_tile, shift_by_tile<shift_right>(f))

// Dst holds every float format as FP32, and the packer makes the block floats.
DOJIX_INIT(typecast_tile)
template <uint32_t in_format, uint32_t out_format, bool wide = DST_ACCUM_MODE>
ALWI void typecast_tile(uint32_t dst) {
  constexpr DataFormat in = DataFormat(in_format), out = DataFormat(out_format);
  static_assert(is_engine_format(in) && is_engine_format(out), "typecast_tile takes only the tile engine's formats");
  constexpr bool from_words = compute::is_integer(in), to_words = compute::is_integer(out);
  static_assert(DST_ACCUM_MODE || !(from_words || to_words), "integers in Dst need fp32_dest_acc_en");
  each_face(dst, [](Face f) {
    constexpr bool narrows = out == DataFormat::Float16_b;
    if (from_words && !to_words) from_integer(f, narrows ? R0 : DST, in == DataFormat::Int32);
    if (to_words && !from_words) to_integer(f, out == DataFormat::Int32);
    if (narrows) to_bfloat16(f, from_words ? R0 : DST);
  });
}

}  // namespace dojix::vector::api
