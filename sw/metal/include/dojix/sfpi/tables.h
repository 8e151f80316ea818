// Piecewise-linear functions of a float's magnitude, from tables in registers.
#pragma once

#include <dojix/sfpi/conditions.h>

namespace sfpi {

// Whether a result has its own sign, or the operand's.
enum class LutSign { Update = SFPLUT_MOD0_SGN_UPDATE, Retain = SFPLUT_MOD0_SGN_RETAIN };

namespace impl_ {

// A float's exponent and fraction, rounded to `fraction_bits`.
sfpi_inline constexpr int32_t rounded_magnitude(float number, uint32_t fraction_bits) {
  return (float_as_uint(number) << 1 >> (23 - fraction_bits)) + 1 >> 1;
}

// A sign, 3 bits of an exponent that counts down from 0, and 4 of fraction. All ones is zero.
sfpi_inline constexpr uint32_t lut8(float number) {
  const int32_t magnitude = std::min(rounded_magnitude(number, 4), 127 << 4 | 0xF), halvings = 127 - (magnitude >> 4);
  return halvings > 7 ? 0xFF : (number < 0) << 7 | halvings << 4 | (magnitude & 0xF);
}

// As FP16, but the greatest exponent stands for zero, and the least is like any other.
sfpi_inline constexpr uint32_t lut16(float number) {
  const int32_t magnitude = rounded_magnitude(number, 10) - (112 << 10);
  return magnitude < 0 ? 0x7C00 : (number < 0) << 15 | std::min(magnitude, 0x7BFF);
}

sfpi_inline Value lut_of_three(uint32_t word, vFloat v, vUInt a, vUInt b, vUInt c) {
  return DOJIX_PLACEHOLDER("pure l:0123", word, a.get(), b.get(), c.get(), v.get());
}

// This mode has the bit that takes the result's register from register 7.
sfpi_inline Value lut_of_three_pairs(uint32_t sign, vFloat v, vUInt a, vUInt b, vUInt c) {
  const uint32_t word = TT_OP_SFPLUTFP32(0, SFPLUTFP32_MOD0_FP16_3ENTRY_TABLE | sign);
  return DOJIX_PLACEHOLDER("pure 3:01237", word, a.get(), b.get(), c.get(), v.get(), constant(3));
}

sfpi_inline Value lut_of_six(uint32_t mod, vFloat v, const vVal& a0, const vVal& a1, const vVal& a2, const vVal& b0,
                             const vVal& b1, const vVal& b2) {
  return DOJIX_PLACEHOLDER("pure d:0124563", TT_OP_SFPLUTFP32(0, mod), a0.get(), a1.get(), a2.get(), b0.get(), b1.get(),
                           b2.get(), v.get());
}

}  // namespace impl_

// A slope and an intercept.
struct vLut8si : vUInt {
  DOJIX_VECTOR_CLASS(vLut8si, vUInt, U32)
  sfpi_inline vLut8si(float slope, float intercept) : vUInt(impl_::lut8(slope) << 8 | impl_::lut8(intercept)) {}
};

// The slopes, or the intercepts, of two neighbouring pieces.
#define DOJIX_LUT_PAIR(Name)                                                                                \
  struct Name : vUInt {                                                                                     \
    DOJIX_VECTOR_CLASS(Name, vUInt, U32)                                                                    \
    sfpi_inline Name(float lower, float upper) : vUInt(impl_::lut16(upper) << 16 | impl_::lut16(lower)) {}  \
  };
DOJIX_LUT_PAIR(vLut16ss)
DOJIX_LUT_PAIR(vLut16ii)
#undef DOJIX_LUT_PAIR

// Three pieces, which part at 1 and 2.
sfpi_inline vFloat lut(vFloat v, vUInt a, vUInt b, vUInt c, LutSign sign = LutSign::Retain) {
  return impl_::lut_of_three(TT_OP_SFPLUT(0, sign, 0), v, a, b, c);
}
sfpi_inline vFloat lut_sign(vFloat v, vUInt a, vUInt b, vUInt c) { return lut(v, a, b, c, LutSign::Update); }

// Six pieces, which part at 0.5, 1, 1.5, 2 and 3.
sfpi_inline vFloat lut(vFloat v, vLut16ss s01, vLut16ii i01, vLut16ss s23, vLut16ii i23, vLut16ss s45, vLut16ii i45,
                       LutSign sign = LutSign::Retain) {
  return impl_::lut_of_six(SFPLUTFP32_MOD0_FP16_6ENTRY_TABLE1 | uint32_t(sign), v, s01, s23, s45, i01, i23, i45);
}

// With `table` 2, the last of six pieces starts at 4.
#define DOJIX_LUT2(name, sign)                                                                                     \
  sfpi_inline vFloat name(vFloat v, vUInt a, vUInt b, vUInt c) { return impl_::lut_of_three_pairs(sign, v, a, b, c); } \
  sfpi_inline vFloat name(vFloat v, vFloat a0, vFloat a1, vFloat a2, vFloat b0, vFloat b1, vFloat b2) {            \
    return impl_::lut_of_six(SFPLUTFP32_MOD0_FP32_3ENTRY_TABLE | sign, v, a0, a1, a2, b0, b1, b2);                 \
  }                                                                                                                \
  sfpi_inline vFloat name(vFloat v, vUInt a01, vUInt a23, vUInt a45, vUInt b01, vUInt b23, vUInt b45, int table = 1) { \
    const uint32_t mod = table == 1 ? SFPLUTFP32_MOD0_FP16_6ENTRY_TABLE1 : SFPLUTFP32_MOD0_FP16_6ENTRY_TABLE2;     \
    return impl_::lut_of_six(mod | sign, v, a01, a23, a45, b01, b23, b45);                                         \
  }
DOJIX_LUT2(lut2, SFPLUTFP32_MOD0_SGN_RETAIN)
DOJIX_LUT2(lut2_sign, SFPLUTFP32_MOD0_SGN_UPDATE)
#undef DOJIX_LUT2

}  // namespace sfpi
