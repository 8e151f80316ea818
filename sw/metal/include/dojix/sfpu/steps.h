// The elementary functions of one face, as vector instructions. sim/golden/sfpu.py gives the same bits.
//
// Each may overwrite R4 to R7, so its inputs are DST or R0 to R3. Only its last instruction writes `out`,
// which may therefore be an input. The polynomials are minimax fits of the relative error.
#pragma once

#include <dojix/vector.h>

namespace dojix::vector {

constexpr Operand SIGN = bits(0x80000000), MAGNITUDE = bits(0x7FFFFFFF);
constexpr Operand INFINITE = bits(0x7F800000), QUIET_NAN = bits(0x7FC00000), LEAST_NORMAL = number(0x1p-126f);
constexpr Operand FRACTION_BITS = bits(23);
// Adding this rounds a small number to an integer, and leaves that integer in the low bits.
constexpr float ROUNDER = 0x1.8p23f;
constexpr float LN_2 = 0.6931472f, LN_2_REST = -1.9046542e-09f, LOG2_E = 1.442695f;

DOJIX_INLINE constexpr Operation magnitude(Operand x) { return bit_and(x, MAGNITUDE); }
DOJIX_INLINE constexpr Operation with_sign_of(Operand sign, Operand x) { return select(SIGN, sign, x); }

// The coefficients start with the highest. `out` is a register, and not `x`.
template <typename... Rest>
DOJIX_INLINE void polynomial(Face f, Operand out, Operand x, float highest, Rest... rest) {
  f.set(out, number(highest));
  (f.set(out, fma(out, x, number(rest))), ...);
}

// Splits R4 into n·ln 2 + r, or with `base_2` into n + r / ln 2, where R5 is R4 held within range.
// Leaves exp(r) − 1 in R4, and n + 254 in the low bits of R5: two biases, for a factor each.
DOJIX_INLINE void split_power(Face f, bool base_2 = false) {
  f.set(R6, number(ROUNDER + 254));
  f.set(R5, fma(R5, number(base_2 ? 1 : LOG2_E), R6));
  f.set(R6, sub(R5, R6));
  f.set(R4, fma(-R6, number(base_2 ? 1 : LN_2), R4));
  f.set(R4, base_2 ? mul(R4, number(LN_2)) : fma(-R6, number(LN_2_REST), R4));
  polynomial(f, R6, R4, 0.0013870646f, 0.008366259f, 0.041667435f, 0.16666546f, 0.49999997f);
  f.set(R7, mul(R4, R4));
  f.set(R4, fma(R7, R6, R4));
}

// Unlike `minimum` and `maximum`, these keep a NaN. They overwrite only R7.
DOJIX_INLINE void at_least(Face f, Operand out, Operand x, Operand bound) {
  f.set(R7, less(x, bound));
  f.set(out, select(R7, bound, x));
}

DOJIX_INLINE void at_most(Face f, Operand out, Operand x, Operand bound) {
  f.set(R7, less(bound, x));
  f.set(out, select(R7, bound, x));
}

// 2^n is applied in two halves, so that a subnormal result rounds once.
DOJIX_INLINE void exponential(Face f, Operand out, Operand x, bool base_2 = false) {
  at_least(f, R4, x, number(base_2 ? -151 : -104));
  f.set(R5, minimum(R4, number(base_2 ? 128 : 89)));
  split_power(f, base_2);
  f.set(R6, shift_right(R5, bits(1)));
  f.set(R5, subtract_int(R5, R6));
  f.set(R6, shift_left(R6, FRACTION_BITS));
  f.set(R5, shift_left(R5, FRACTION_BITS));
  f.set(R4, fma(R4, R6, R6));
  f.set(out, mul(R4, R5));
}

// It finds half the result, since 2^128 is no float.
DOJIX_INLINE void exponential_less_one(Face f, Operand out, Operand x) {
  at_least(f, R4, x, number(-20));
  f.set(R5, minimum(R4, number(89)));
  split_power(f);
  f.set(R5, subtract_int(R5, bits(128)));
  f.set(R5, shift_left(R5, FRACTION_BITS));
  f.set(R6, add(R5, number(-0.5f)));
  f.set(R4, fma(R4, R5, R6));
  f.set(out, add(R4, R4));
}

// For an `x` well within the normal range, which may be in R4 or R5. An estimate from its bits is within 5%,
// and a step of second order and one of third refine it.
DOJIX_INLINE void plain_reciprocal(Face f, Operand out, Operand x) {
  f.set(R6, subtract_int(bits(0x7EF311C7), x));
  f.set(R7, fma(-x, R6, ONE));
  f.set(R6, fma(R6, R7, R6));
  f.set(R7, fma(-x, R6, ONE));
  f.set(R7, fma(R7, R7, R7));
  f.set(out, fma(R6, R7, R6));
}

DOJIX_INLINE void reciprocal(Face f, Operand out, Operand x) {
  f.set(R5, bit_and(x, INFINITE));
  f.set(R5, maximum(R5, LEAST_NORMAL));
  f.set(R5, bit_xor(R5, INFINITE));  // The power of two that brings x near 1.
  f.set(R4, mul(x, R5));
  plain_reciprocal(f, R4, R4);
  f.set(R4, mul(R4, R5));
  f.set(R5, bit_xor(x, INFINITE));
  f.set(R6, equal(R5, ZERO));
  f.set(out, select(R6, R5, R4));
}

// The remainder corrects the product, so that a quotient that can be exact is. It is a NaN beside 0 and ±Inf.
DOJIX_INLINE void quotient(Face f, Operand out, Operand a, Operand b) {
  reciprocal(f, R4, b);
  f.set(R5, mul(a, R4));
  f.set(R6, fma(-R5, b, a));
  f.set(R6, fma(R6, R4, R5));
  f.set(R6, with_sign_of(R5, R6));
  f.set(R7, equal(R6, R6));
  f.set(out, select(R7, R6, R5));
}

// Leaves `x` in R4, times 2^64 if it is tiny, and in R5 its 1/√ after some of Newton's steps.
DOJIX_INLINE void estimate_root(Face f, Operand x, int steps) {
  f.set(R4, less(x, number(0x1p-64f)));
  f.set(R4, select(R4, number(0x1p64f), ONE));
  f.set(R4, mul(x, R4));
  f.set(R5, shift_right(R4, bits(1)));
  f.set(R5, subtract_int(bits(0x5F375A86), R5));
#pragma unroll
  for (int step = 0; step < steps; step++) {
    f.set(R6, mul(R4, R5));
    f.set(R6, fma(-R6, R5, ONE));
    f.set(R7, mul(R5, number(0.5f)));
    f.set(R5, fma(R7, R6, R5));
  }
}

// Takes the root in R5 back by `scale` where `x` was tiny. 0 and +Inf, their own doubles, give R4.
DOJIX_INLINE void finish_root(Face f, Operand out, Operand x, float scale) {
  f.set(R6, less(x, number(0x1p-64f)));
  f.set(R6, select(R6, number(scale), ONE));
  f.set(R5, mul(R5, R6));
  f.set(R6, add(x, x));
  f.set(R6, equal(R6, x));
  f.set(R5, select(R6, R4, R5));
  f.set(R6, less(x, ZERO));
  f.set(out, select(R6, QUIET_NAN, R5));
}

DOJIX_INLINE void inverse_root(Face f, Operand out, Operand x) {
  estimate_root(f, x, 3);
  f.set(R4, bit_xor(x, INFINITE));
  finish_root(f, out, x, 0x1p32f);
}

DOJIX_INLINE void root(Face f, Operand out, Operand x) {
  estimate_root(f, x, 2);
  f.set(R6, mul(R4, R5));
  f.set(R7, fma(-R6, R6, R4));
  f.set(R5, mul(R5, number(0.5f)));
  f.set(R5, fma(R7, R5, R6));
  finish_root(f, out, x, 0x1p-32f);
}

// x is 2^e·(1 + r), with 1 + r between √½ and √2.
DOJIX_INLINE void logarithm(Face f, Operand out, Operand x) {
  f.set(R7, less(x, LEAST_NORMAL));
  f.set(R4, select(R7, number(0x1p23f), ONE));
  f.set(R4, mul(x, R4));
  f.set(R5, subtract_int(R4, number(0.70710677f)));
  f.set(R5, shift_right_signed(R5, FRACTION_BITS));
  f.set(R6, shift_left(R5, FRACTION_BITS));
  f.set(R4, subtract_int(R4, R6));
  f.set(R4, sub(R4, ONE));
  f.set(R7, bit_and(R7, number(23)));
  f.set(R5, add_int(R5, number(ROUNDER)));
  f.set(R5, sub(R5, number(ROUNDER)));
  f.set(R5, sub(R5, R7));
  polynomial(f, R6, R4, 0.08737377f, -0.14308624f, 0.1491722f, -0.16570207f, 0.19962141f, -0.2500178f, 0.33333948f,
             -0.4999999f);
  f.set(R7, mul(R4, R4));
  f.set(R4, fma(R7, R6, R4));
  f.set(R4, fma(R5, number(LN_2), R4));
  f.set(R5, less(x, INFINITE));
  f.set(R4, select(R5, R4, x));
  f.set(R5, equal(x, ZERO));
  f.set(R4, select(R5, -INFINITE, R4));
  f.set(R5, less_equal(ZERO, x));
  f.set(out, select(R5, R4, QUIET_NAN));
}

// To the nearest integer, with ties to even.
DOJIX_INLINE void nearest_integer(Face f, Operand out, Operand x) {
  f.set(R4, magnitude(x));
  f.set(R5, add(R4, number(0x1p23f)));
  f.set(R5, sub(R5, number(0x1p23f)));
  f.set(R5, with_sign_of(x, R5));
  f.set(R4, less(R4, number(0x1p23f)));
  f.set(out, select(R4, R5, x));
}

}  // namespace dojix::vector
