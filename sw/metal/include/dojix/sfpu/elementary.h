// Metalium's exponentials, logarithms, roots, powers, sine and cosine.
#pragma once

#include <dojix/sfpu/declare.h>

namespace dojix::vector {

constexpr uint32_t ONE_BITS = number(1).scalar;

// On silicon the fast approximate exp takes its scale from its init.
static uint32_t fast_exp_scale = ONE_BITS;

template <bool scales>
DOJIX_INLINE void scaled_exponential(uint32_t dst, int mode, uint32_t factor) {
  each_face(dst, [&](Face f) {
    if (scales) f.set(R0, mul(DST, bits(factor)));
    exponential(f, DST, scales ? R0 : DST);
  }, mode);
}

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

}  // namespace dojix::vector

namespace dojix::vector::api {

// <approx, scale, clamping, wide>, or in v0.67, <approx, fast, scale, clamping>. No scale has the bits 0 or 1.
template <bool approx = false, auto... more>
ALWI void exp_tile_init() {
  constexpr uint32_t second = option<0, more...>(ONE_BITS);
  if constexpr (approx) fast_exp_scale = second > 1 ? second : second ? option<1, more...>(ONE_BITS) : ONE_BITS;
}

// <approx, scaled, clamping, iterations, wide>. With two arguments, v0.67's second is `fast`, and it gives no scale.
template <bool approx = false, bool scaled = false, InputClamping clamping = InputClamping::ClampToNegative,
          int iterations = 8, bool wide = DST_ACCUM_MODE>
ALWI void exp_tile(uint32_t dst, int mode = ckernel::RC, uint16_t scale = p_sfpu::kCONST_1_FP16B) {
  static_assert(iterations == 8, "exp_tile takes only 8 iterations");
  scaled_exponential<approx || scaled>(dst, mode, approx ? fast_exp_scale : scale << 16);
}

template <bool approx, bool fast, bool scaled, bool skip_positive_check = false, auto... more>
ALWI void exp_tile(uint32_t dst, int mode = ckernel::RC, uint16_t scale = p_sfpu::kCONST_1_FP16B) {
  static_assert(((std::is_enum_v<decltype(more)> || int(more) == 8) && ...), "exp_tile takes only 8 iterations");
  scaled_exponential<(approx && fast) || scaled>(dst, mode, approx && fast ? fast_exp_scale : scale << 16);
}

DOJIX_INIT(recip_tile)
template <auto...>
ALWI void recip_tile(uint32_t dst, int mode = ckernel::RC) {
  each_face(dst, [](Face f) { reciprocal(f, DST, DST); }, mode);
}

DOJIX_UNARY(exp2_tile, exponential(f, DST, DST, true))
DOJIX_UNARY(expm1_tile, exponential_less_one(f, DST, DST))
DOJIX_UNARY(log_tile, logarithm(f, DST, DST))
DOJIX_UNARY(log1p_tile, logarithm_one_more(f, DST, DST))
DOJIX_SCALAR(log_with_base_tile, logarithm(f, R0, DST);
             f.set(DST, mul(R0, is_older_argument(scalar) ? bits(from_float16(scalar)) : s)))
DOJIX_UNARY(sqrt_tile, root(f, DST, DST))
DOJIX_UNARY(rsqrt_tile, inverse_root(f, DST, DST))
DOJIX_UNARY(sin_tile, sine(f, 0))
DOJIX_UNARY(cos_tile, sine(f, 0.5f))

DOJIX_INIT(power_iterative_tile)
template <auto...>
ALWI void power_iterative_tile(uint32_t dst, uint32_t times) {
  each_face(dst, [&](Face f) {
    f.set(R0, ONE);
    for (uint32_t n = 0; n < times; n++) f.set(R0, mul(R0, DST));
    f.set(DST, R0);
  });
}
DOJIX_PAIR(power_binary_tile, f.set(R1, DST); power(f))

DOJIX_INIT(power_tile)
template <auto...>
ALWI void power_tile(uint32_t dst, uint32_t exponent) {
  if (is_older_argument(exponent)) return power_iterative_tile(dst, exponent);
  each_face(dst, [&](Face f) {
    f.set(R0, DST);
    f.set(R1, bits(exponent));
    power(f);
  });
}

}  // namespace dojix::vector::api
