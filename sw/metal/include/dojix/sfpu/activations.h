// Metalium's activation functions.
#pragma once

#include <dojix/sfpu/elementary.h>

namespace dojix::vector {

// From exp(−|x|), which cannot overflow.
DOJIX_INLINE void logistic(Face f, Operand out) {
  f.set(R0, bit_or(DST, SIGN));
  exponential(f, R0, R0);
  f.set(R1, add(R0, ONE));
  plain_reciprocal(f, R1, R1);
  f.set(R2, less(DST, ZERO));
  f.set(R0, select(R2, R0, ONE));
  f.set(out, mul(R0, R1));
}

// e / (e + 2) with e = exp(2|x|) − 1, which is 1 from |x| = 10 on.
DOJIX_INLINE void hyperbolic_tangent(Face f) {
  f.set(R0, magnitude(DST));
  f.set(R0, add(R0, R0));
  at_most(f, R0, R0, number(20));
  exponential_less_one(f, R0, R0);
  f.set(R1, add(R0, number(2)));
  plain_reciprocal(f, R2, R1);
  f.set(R3, mul(R0, R2));
  f.set(R0, fma(-R3, R1, R0));
  f.set(R0, fma(R0, R2, R3));
  f.set(DST, with_sign_of(DST, R0));
}

// The normal distribution's tail beyond R0, which is at most 15, is R1 × R2: a polynomial in 1 / (1 + R0/4), and
// exp(−R0²/2). The rounding error of the square goes into the first.
DOJIX_INLINE void normal_tail(Face f) {
  f.set(R3, fma(R0, number(0.25f), ONE));
  plain_reciprocal(f, R3, R3);
  polynomial(f, R1, R3, 0.024648864f, -0.14753582f, 0.28510606f, -0.19301872f, 0.19280505f, 0.036811672f,
             0.102731355f, 0.098662846f, 0.09978865f);
  f.set(R1, mul(R1, R3));
  f.set(R3, mul(R0, number(-0.5f)));
  f.set(R2, mul(R3, R0));
  f.set(R3, fma(R3, R0, -R2));
  f.set(R1, fma(R1, R3, R1));
  exponential(f, R2, R2);
}

// x·Φ(x), as relu(x) − |x|·Φ(−|x|).
DOJIX_INLINE void gaussian_unit(Face f) {
  f.set(R0, magnitude(DST));
  f.set(R0, minimum(R0, number(15)));
  normal_tail(f);
  f.set(R1, mul(R1, R0));
  at_least(f, R0, DST, ZERO);
  f.set(DST, fma(-R1, R2, R0));
}

// Leaves erfc(|x|) in R1.
DOJIX_INLINE void error_tail(Face f) {
  f.set(R0, magnitude(DST));
  f.set(R0, mul(R0, number(1.4142135f)));
  at_most(f, R0, R0, number(15));
  normal_tail(f);
  f.set(R1, add(R1, R1));
  f.set(R1, mul(R1, R2));
}

// Φ(x) + x·φ(x), whose values at x and −x add up to 1.
DOJIX_INLINE void gaussian_unit_slope(Face f) {
  f.set(R0, magnitude(DST));
  at_most(f, R0, R0, number(15));
  normal_tail(f);
  f.set(R1, fma(R0, number(-0.3989423f), R1));
  f.set(R0, mul(R1, R2));
  f.set(R1, sub(ONE, R0));
  f.set(R2, less(DST, ZERO));
  f.set(DST, select(R2, R0, R1));
}

// 4e / (1 + e)² with e = exp(−2|x|), which keeps its precision where 1 − tanh² would not.
DOJIX_INLINE void hyperbolic_tangent_slope(Face f) {
  f.set(R0, bit_or(DST, SIGN));
  f.set(R0, add(R0, R0));
  exponential(f, R0, R0);
  f.set(R1, add(R0, number(2)));
  f.set(R1, fma(R1, R0, ONE));
  plain_reciprocal(f, R1, R1);
  f.set(R0, mul(R0, number(4)));
  f.set(DST, mul(R0, R1));
}

// Leaves ln(1 + exp(R0)) in R1.
DOJIX_INLINE void soft_maximum(Face f) {
  f.set(R1, bit_or(R0, SIGN));
  exponential(f, R1, R1);
  logarithm_one_more(f, R1, R1);
  f.set(R2, maximum(R0, ZERO));
  f.set(R1, add(R1, R2));
}

// Keeps the elements that are not below zero, and takes R0 for the others.
DOJIX_INLINE void if_negative_take_r0(Face f) {
  f.set(R1, less(DST, ZERO));
  f.set(DST, select(R1, R0, DST));
}

consteval Init gelu_setup(bool approx, bool wide) {
  return approx ? Init::GELU_TABLE : wide ? Init::NOT_APPROXIMATE : Init::PLAIN;
}

consteval Init tanh_setup(bool approx, bool wide) {
  return approx ? Init::TANH_TABLE : wide ? Init::TANH_WIDE : Init::TANH_NARROW;
}

consteval Init sigmoid_setup(bool approx) { return approx ? Init::SIGMOID_TABLE : Init::NEWTON; }

template <Init setup>
DOJIX_INLINE void clamp_between(uint32_t dst, uint32_t low, uint32_t high) {
  each_face<needing(setup)>(dst, [&](Face f) {
    at_least(f, R0, DST, bits(low));
    at_most(f, DST, R0, bits(high));
  });
}

}  // namespace dojix::vector

namespace dojix::vector::api {

DOJIX_UNARY(relu_tile, at_least(f, DST, DST, ZERO))
DOJIX_SCALAR(relu_min_tile, at_least(f, DST, DST, s))
DOJIX_SCALAR_WITH(relu_max_tile, Init::RELU_MAX, at_most(f, R0, DST, s); at_least(f, DST, R0, ZERO))
DOJIX_SCALAR(leaky_relu_tile, f.set(R0, mul(DST, s)); if_negative_take_r0(f))
DOJIX_SCALAR(prelu_tile, f.set(R0, mul(DST, s)); if_negative_take_r0(f))
DOJIX_SCALAR(elu_tile, exponential_less_one(f, R0, DST); f.set(R0, mul(R0, s)); if_negative_take_r0(f))
DOJIX_UNARY_WITH(gelu_tile, gelu_setup(DOJIX_OPTION(0, true), DOJIX_WIDE(1)), gaussian_unit(f))
DOJIX_UNARY_WITH(tanh_tile, tanh_setup(DOJIX_OPTION(0, false), DOJIX_WIDE(1)), hyperbolic_tangent(f))
DOJIX_UNARY_WITH(silu_tile, Init::NEWTON, logistic(f, R0); f.set(DST, mul(DST, R0)))
DOJIX_UNARY_WITH(hardsigmoid_tile, Init::HARDSIGMOID, polynomial(f, R0, DST, 1 / 6.f, 0.5f);
                 at_most(f, R0, R0, ONE); at_least(f, DST, R0, ZERO))
DOJIX_UNARY_WITH(erf_tile, DOJIX_OPTION(0, true) ? Init::PLAIN : Init::NOT_APPROXIMATE, error_tail(f);
                 f.set(R0, sub(ONE, R1)); f.set(DST, with_sign_of(DST, R0)))
DOJIX_UNARY(erfc_tile, error_tail(f); f.set(R0, sub(number(2), R1)); f.set(R2, less(DST, ZERO));
            f.set(DST, select(R2, R0, R1)))

DOJIX_UNARY_WITH(gelu_derivative_tile, DOJIX_OPTION(0, false) ? Init::PLAIN : Init::NEWTON, gaussian_unit_slope(f))
DOJIX_UNARY_WITH(tanh_derivative_tile, Init::TANH_DERIVATIVE, hyperbolic_tangent_slope(f))
// The second tile holds exp(−x). As on silicon, it gives the result where x is above 4.
DOJIX_PAIR(logsigmoid_tile, f.set(R0, -R0); soft_maximum(f); f.set(R0, less(R0, number(-4)));
           f.set(R1, select(R0, DST, R1)); f.set(DST, -R1))

ALWI void leaky_relu_tile(uint32_t dst) { relu_tile(dst); }

DOJIX_INIT_WITH(sigmoid_tile, sigmoid_setup(DOJIX_OPTION(0, false)))
template <int mode = ckernel::VectorMode::RC, bool approx = false, bool wide = DST_ACCUM_MODE>
ALWI void sigmoid_tile(uint32_t dst) {
  each_face<needing(sigmoid_setup(approx))>(dst, [](Face f) { logistic(f, DST); }, mode);
}

DOJIX_INIT(clamp_tile)
ALWI void clamp_tile(uint32_t dst, ScalarBits low, ScalarBits high) { clamp_between<Init::CLAMP>(dst, low, high); }

DOJIX_INIT(hardtanh_tile)
ALWI void hardtanh_tile(uint32_t dst, ScalarBits low, ScalarBits high) { clamp_between<Init::PLAIN>(dst, low, high); }

DOJIX_INIT(softplus_tile)
template <auto...>
ALWI void softplus_tile(uint32_t dst, ScalarBits beta, ScalarBits beta_reciprocal, ScalarBits threshold) {
  each_face<NEEDS_NOTHING>(dst, [&](Face f) {
    f.set(R0, mul(DST, bits(beta)));
    soft_maximum(f);
    f.set(R1, mul(R1, bits(beta_reciprocal)));
    f.set(R0, IS_V0_67 ? less(R0, bits(threshold)) : less_equal(R0, bits(threshold)));
    f.set(DST, select(R0, R1, DST));
  });
}

}  // namespace dojix::vector::api
