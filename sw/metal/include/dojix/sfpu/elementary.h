// Metalium's reciprocal, lesser exponentials, logarithms, roots, powers, sine and cosine.
#pragma once

#include <dojix/sfpu/declare.h>

namespace dojix::vector {

// The rounding error of 1 + x, over 1 + x, corrects the logarithm. It overwrites R2 and R3 too.
DOJIX_INLINE void logarithm_one_more(Face f, Operand out, Operand x) {
  f.set(R2, add(x, ONE));
  f.set(R3, sub(R2, ONE));
  f.set(R3, sub(x, R3));
  plain_reciprocal(f, R4, R2);
  f.set(R3, mul(R3, R4));
  f.set(R4, equal(R3, R3));
  f.set(R3, bit_and(R3, R4));
  logarithm(f, R2, R2);
  f.set(out, add(R2, R3));
}

// R0 to the power R1, into DST.
DOJIX_INLINE void power(Face f) {
  f.set(R2, magnitude(R0));
  logarithm(f, R2, R2);
  f.set(R2, mul(R2, R1));
  exponential(f, R2, R2);
  f.set(R3, mul(R1, number(0.5f)));
  nearest_integer(f, R6, R3);
  f.set(R6, equal(R6, R3));
  f.set(R3, with_sign_of(R0, R2));
  f.set(R2, select(R6, R2, R3));  // An odd power keeps the sign.
  nearest_integer(f, R6, R1);
  f.set(R6, equal(R6, R1));
  f.set(R7, less(R0, ZERO));
  f.set(R7, select(R6, ZERO, R7));
  f.set(R2, select(R7, QUIET_NAN, R2));
  f.set(R7, equal(R1, ZERO));
  f.set(DST, select(R7, ONE, R2));
}

// sin(DST + turns·π), from the remainder after a multiple of π.
DOJIX_INLINE void sine(Face f, float turns) {
  f.set(R0, number(turns));
  f.set(R1, fma(DST, number(0.31830987f), R0));
  f.set(R1, add(R1, number(ROUNDER)));
  f.set(R2, sub(R1, number(ROUNDER)));
  f.set(R2, sub(R0, R2));
  f.set(R0, fma(R2, number(3.1415927f), DST));
  f.set(R0, fma(R2, number(-8.742278e-08f), R0));
  f.set(R2, mul(R0, R0));
  polynomial(f, R3, R2, 2.6051405e-06f, -0.0001980944f, 0.0083330665f, -0.1666666f);
  f.set(R2, mul(R2, R0));
  f.set(R0, fma(R2, R3, R0));
  f.set(R1, shift_left(R1, bits(31)));
  f.set(R0, bit_xor(R0, R1));
  f.set(R1, magnitude(DST));
  f.set(R1, less_equal(R1, number(65536)));
  f.set(DST, select(R1, R0, QUIET_NAN));
}

// Some older functions took a 16-bit argument where the newer take a float. Such a float would be subnormal.
DOJIX_INLINE constexpr bool is_older_argument(uint32_t word) { return word && word <= 0xFFFF; }

DOJIX_INLINE constexpr uint32_t from_float16(uint32_t half) {
  return (half & 0x8000) << 16 | ((half & 0x7FFF) << 13) + ((127 - 15) << 23);
}

consteval Init log_setup(bool wide) { return wide ? Init::LOG_WIDE : Init::LOG_NARROW; }
consteval Init power_setup(bool wide) { return wide ? Init::POWER_WIDE : Init::POWER_NARROW; }

// In v0.67 the first argument of a reciprocal or an inverse root is a bool, which chooses a form with no state.
template <auto first = false, auto...>
constexpr bool is_legacy = !std::is_enum_v<decltype(first)> && int(first) != 0;

// <ReciprocalDestAcc, ReciprocalApproxMode>.
template <auto... options>
consteval Init recip_setup() {
  using ckernel::ReciprocalApproxMode;
  if (sizeof...(options) ? is_legacy<options...> : IS_V0_67) return Init::ONLY_STEPPED;
  const auto mode = ReciprocalApproxMode(DOJIX_OPTION(1, 0));
  if (mode == ReciprocalApproxMode::Default ? APPROX : mode == ReciprocalApproxMode::Approximate) {
    return Init::RECIP_APPROXIMATE;
  }
  const bool names_width = (std::is_enum_v<decltype(options)> || ...);
  return (names_width ? DOJIX_WIDE(0) : DST_ACCUM_MODE) ? Init::RECIP_WIDE : Init::RECIP_NARROW;
}

constexpr Init ROOT_SETUP = APPROX ? Init::ROOT_APPROXIMATE : Init::ROOT;

DOJIX_INLINE void repeated_product(uint32_t dst, uint32_t times) {
  each_face<NEEDS_NOTHING>(dst, [&](Face f) {
    f.set(R0, ONE);
    for (uint32_t n = 0; n < times; n++) f.set(R0, mul(R0, DST));
    f.set(DST, R0);
  });
}

}  // namespace dojix::vector

namespace dojix::vector::api {

DOJIX_INIT_WITH(recip_tile, recip_setup<options...>())
template <auto... options>
ALWI void recip_tile(uint32_t dst, int mode = ckernel::VectorMode::RC) {
  each_face<needing(recip_setup<options...>())>(dst, [](Face f) { reciprocal(f, DST, DST); }, mode);
}

DOJIX_UNARY_WITH(exp2_tile, DOJIX_WIDE(0) ? Init::EXP2_WIDE : Init::EXP2_NARROW, exponential(f, DST, DST, true))
DOJIX_UNARY_WITH(expm1_tile, DOJIX_WIDE(1) ? Init::EXPM1_WIDE : Init::EXPM1_NARROW,
                 exponential_less_one(f, DST, DST))
DOJIX_UNARY_WITH(log_tile, log_setup(DOJIX_WIDE(1)), logarithm(f, DST, DST))
DOJIX_UNARY_WITH(log1p_tile, log_setup(DOJIX_WIDE(1)), logarithm_one_more(f, DST, DST))
DOJIX_UNARY_WITH(sqrt_tile, ROOT_SETUP, root(f, DST, DST))
DOJIX_UNARY_WITH(rsqrt_tile, is_legacy<options...> ? Init::PLAIN : ROOT_SETUP, inverse_root(f, DST, DST))
DOJIX_UNARY_WITH(sin_tile, Init::SIN, sine(f, 0))
DOJIX_UNARY_WITH(cos_tile, Init::COS, sine(f, 0.5f))

DOJIX_INIT_WITH(log_with_base_tile, log_setup(DOJIX_WIDE(1)))
template <bool approx = false, bool base_is_two = false, bool wide = DST_ACCUM_MODE>
ALWI void log_with_base_tile(uint32_t dst, ScalarBits scale) {
  each_face<needing(log_setup(wide))>(dst, [&](Face f) {
    logarithm(f, R0, DST);
    f.set(DST, mul(R0, bits(is_older_argument(scale) ? from_float16(scale) : uint32_t(scale))));
  });
}

DOJIX_INIT(power_iterative_tile)
template <auto...>
ALWI void power_iterative_tile(uint32_t dst, uint32_t times) {
  repeated_product(dst, times);
}

DOJIX_PAIR_WITH(power_binary_tile, Init::POWER_BINARY, f.set(R1, DST); power(f))

DOJIX_INIT_WITH(power_tile, power_setup(DST_ACCUM_MODE))
template <bool wide = DST_ACCUM_MODE>
ALWI void power_tile(uint32_t dst, uint32_t exponent) {
  if (is_older_argument(exponent)) return repeated_product(dst, exponent);
  each_face<needing(power_setup(wide))>(dst, [&](Face f) {
    f.set(R0, DST);
    f.set(R1, bits(exponent));
    power(f);
  });
}

}  // namespace dojix::vector::api
