// Metalium's casts between formats.
#pragma once

#include <dojix/sfpu/arithmetic.h>
#include <dojix/sfpu/integers.h>

namespace dojix::vector {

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

consteval Init cast_setup(DataFormat in, DataFormat out) {
  const bool from_words = compute::is_integer(in), to_words = compute::is_integer(out);
  if (from_words == to_words) {
    return in == DataFormat::Float32 && out == DataFormat::Float16_b ? Init::CAST_FLOAT_NARROW : Init::ONLY_STEPPED;
  }
  if (to_words) return Init::CAST_TO_INTEGER;
  if (in == DataFormat::Int32) return out == DataFormat::Float32 ? Init::CAST_INT_WIDE : Init::CAST_INT_NARROW;
  return out == DataFormat::Float32 ? Init::CAST_UINT_WIDE : Init::CAST_UINT_NARROW;
}

}  // namespace dojix::vector

namespace dojix::vector::api {

// Dst holds every float format as FP32, and the packer makes the block floats. An integer reaches one through BF16.
DOJIX_INIT_WITH(typecast_tile, cast_setup(DataFormat(DOJIX_OPTION(0, 0)), DataFormat(DOJIX_OPTION(1, 0))))
template <uint32_t in_format, uint32_t out_format, bool wide = DST_ACCUM_MODE>
ALWI void typecast_tile(uint32_t dst) {
  constexpr DataFormat in = DataFormat(in_format), out = DataFormat(out_format);
  static_assert(is_engine_format(in) && is_engine_format(out), "typecast_tile takes only the tile engine's formats");
  constexpr bool from_words = compute::is_integer(in), to_words = compute::is_integer(out);
  static_assert(DST_ACCUM_MODE || !(from_words || to_words), "integers in Dst need fp32_dest_acc_en");
  constexpr Init setup = cast_setup(in, out);
  if constexpr (setup == Init::ONLY_STEPPED) return;
  each_face<needing(setup)>(dst, [](Face f) {
    constexpr bool narrows = out == DataFormat::Float16_b || block_bits(out);
    if (from_words && !to_words) from_integer(f, narrows ? R0 : DST, in == DataFormat::Int32);
    if (to_words && !from_words) to_integer(f, out == DataFormat::Int32);
    if (narrows) to_bfloat16(f, from_words ? R0 : DST);
  });
}

}  // namespace dojix::vector::api
