// Metalium's casts between formats.
#pragma once

#include <dojix/sfpu/integer/formats.h>

namespace dojix::vector::integer {

// To nearest, with ties to even. The unit converts 31 bits, so a greater number is halved, with a sticky bit.
DOJIX_INLINE vFloat to_float(vUInt x) {
  vFloat result = int32_to_float(x, RoundMode::Nearest);
  v_if(vInt(x) < 0) { result = addexp(int32_to_float(x >> 1 | (x & 1), RoundMode::Nearest), 1); } v_endif;
  return result;
}

DOJIX_INLINE vFloat to_float(vInt x) {
  vFloat result = int32_to_float(sfpi::abs(x), RoundMode::Nearest);
  v_if(is_neg(result)) { result = 0x1p31f; } v_endif;  // The least integer is its own absolute value.
  return copysgn(result, x);
}

// The whole part of a magnitude that is below 2^32.
DOJIX_INLINE vUInt whole_part(vFloat x) {
  const vInt exponent = exexp(x);
  vUInt whole = shft(vUInt(exman(x, MantissaMode::WithUnitBit)), exponent - 23);
  v_if(exponent < 0) { whole = 0; } v_endif;
  return whole;
}

DOJIX_INLINE vInt negated_if(vBool condition, vInt x) {
  v_if(condition) { x = -x; } v_endif;
  return x;
}

template <DataFormat out>
DOJIX_INLINE VectorOf<out> to_integer(vFloat x) {
  if constexpr (out == UINT16) {
    return float_to_uint16(sfpi::max(x, 0.0f), RoundMode::Nearest);
  } else if constexpr (out == UINT32) {
    vUInt result = whole_part(x);
    v_if(exexp(x) > 31) { result = UINT32_MAX; } v_endif;
    v_if(is_neg(x)) { result = 0; } v_endif;
    return result;
  } else {
    vInt result = negated_if(is_neg(x), whole_part(x));
    v_if(exexp(x) > 30) { result = out == INT32 ? exsgn(x) + INT32_MAX : vUInt(0); } v_endif;
    return out == INT32 ? result : result & 0xFF;
  }
}

// To nearest, with ties to even. The unit's own rounding, and the packer's, take ties away from zero.
DOJIX_INLINE vFloat to_bfloat16(vFloat x) {
  const vUInt bits = as<vUInt>(x);
  vUInt rounded = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF'0000;
  v_if(is_nan(x)) { rounded = 0x7FC0'0000; } v_endif;
  return as<vFloat>(rounded);
}

// An Int8 is a two's complement byte, in a buffer of UInt8.
template <DataFormat in, DataFormat out>
DOJIX_INLINE VectorOf<out> cast(VectorOf<in> x) {
  if constexpr (in == DataFormat::Int8) {
    return cast<INT32, out>(vInt(x << 24) >> 24);
  } else if constexpr (!is_integer_format(in)) {
    if constexpr (is_integer_format(out)) return to_integer<out>(x);
    else return to_bfloat16(x);
  } else if constexpr (!is_integer_format(out)) {
    const vFloat wide = in == INT32 || in == UINT32 ? to_float(x) : int32_to_float(x, RoundMode::Nearest);
    return out == DataFormat::Float16_b || block_bits(out) ? float_to_fp16b(wide, RoundMode::Nearest) : wide;
  } else if constexpr (out == UINT16) {
    return sfpi::clamp(x, 0, 0xFFFF);
  } else if constexpr (is_byte_format(out)) {
    return x & 0xFF;
  } else {
    return x;
  }
}

// ONLY_STEPPED is for the casts that leave Dst as it is.
consteval Init cast_setup(DataFormat in, DataFormat out) {
  if (!is_integer_format(in) && !is_integer_format(out)) {
    return in == DataFormat::Float32 && out == DataFormat::Float16_b ? Init::CAST_FLOAT_NARROW : Init::ONLY_STEPPED;
  }
  if (is_integer_format(in) && is_integer_format(out)) {
    const bool is_word = is_word_format(in) || in == DataFormat::UInt8;
    if ((is_word && is_word_format(out)) || (is_byte_format(in) && is_byte_format(out))) return Init::ONLY_STEPPED;
  }
  if (is_integer_format(out) || in == UINT16 || in == DataFormat::Int8) return Init::CAST_TO_INTEGER;
  if (in == INT32) return out == DataFormat::Float32 ? Init::CAST_INT_WIDE : Init::CAST_INT_NARROW;
  return out == DataFormat::Float32 ? Init::CAST_UINT_WIDE : Init::CAST_UINT_NARROW;
}

}  // namespace dojix::vector::integer

namespace dojix::vector::api {

// The unpacker and the packer convert between floats. An integer reaches a block float through BF16.
DOJIX_INIT_WITH(typecast_tile, integer::cast_setup(DataFormat(DOJIX_OPTION(0, 0)), DataFormat(DOJIX_OPTION(1, 0))))
template <uint32_t in_format, uint32_t out_format, bool wide = DST_ACCUM_MODE>
ALWI void typecast_tile(uint32_t dst) {
  constexpr DataFormat in = DataFormat(in_format), out = DataFormat(out_format);
  static_assert(tile_bytes(in) && tile_bytes(out), "typecast_tile takes only the tile engine's formats");
  constexpr Init setup = integer::cast_setup(in, out);
  if constexpr (setup != Init::ONLY_STEPPED) {
    integer::map<setup, in, out>(dst, [](integer::VectorOf<in> x) { return integer::cast<in, out>(x); });
  }
}

}  // namespace dojix::vector::api
