// The hyperbolic functions, their inverses, and the logistic function with the activations made of it.
#pragma once

#include <dojix/sfpu/math/division.h>
#include <dojix/sfpu/math/exponential.h>
#include <dojix/sfpu/math/roots.h>

namespace dojix::vector::math {

// (exp|x| + sign·exp(−|x|)) / 2. The first term is halved before it can overflow.
template <bool wide, int sign>
sfpi_inline vFloat mean_of_powers(vFloat x) {
  const vFloat half = exp<wide, Base::E, 1>(fabs(x));
  return plain_reciprocal<wide>(min(half, 0x1p30f)) * (sign * 0.25f) + half;
}

template <bool wide>
sfpi_inline vFloat cosh(vFloat x) {
  return mean_of_powers<wide, 1>(x);
}

template <bool wide>
sfpi_inline vFloat sinh(vFloat x) {
  vFloat y = copysgn(mean_of_powers<wide, -1>(x), x);
  const vFloat square = x * x;
  const vFloat curve = wide ? horner(square, 0.00020372833f, 0.008330274f, 0.16666716f)
                            : horner(square, 0.008610613f, 0.16658214f);
  v_if(square < 1.0f) { y = product(x, square) * curve + x; }
  v_endif;
  return y;
}

// −e / (e + 2), where e is exp(−2|x|) − 1. For BF16, in which tanh 4 is 1, a rational function does.
template <bool wide>
sfpi_inline vFloat tanh(vFloat x) {
  if constexpr (!wide) {
    const vFloat t = max(negative_magnitude(x), -4.0f), square = t * t;
    const vFloat inverse = plain_reciprocal<wide>(horner(square, 0.01380615f, 0.43877283f, 1.0f));
    return copysgn(t * horner(square, 0.0007759f, 0.10550998f, 1.0f) * inverse, x);
  }
  const vFloat e = expm1<wide>(fabs(x) * -2.0f);
  return copysgn(e * plain_reciprocal<wide>(e + 2.0f), x);
}

// 4e / (1 + e)² with e = exp(−2|x|), which keeps its precision where 1 − tanh² would not.
template <bool wide>
sfpi_inline vFloat tanh_derivative(vFloat x) {
  const vFloat e = exp<wide>(fabs(x) * -2.0f);
  return e * 4.0f * plain_reciprocal<wide>((e + 2.0f) * e + 1.0f);
}

// x − tanh x. Near 0 the two would cancel, so a polynomial gives it over x³.
template <bool wide>
sfpi_inline vFloat tanhshrink(vFloat x) {
  vFloat y = x - tanh<wide>(x);
  const vFloat square = x * x;
  const vFloat curve = wide ? horner(square, 2.8508297e-05f, -0.00025415618f, 0.0011071506f, -0.003377211f,
                                         0.008796959f, -0.021865962f, 0.053971f, -0.13333379f, 0.33333334f)
                            : horner(square, 0.0024131178f, -0.015377064f, 0.05082499f, -0.13275827f, 0.3333156f);
  v_if(square < 1.5625f) { y = x * square * curve; }
  v_endif;
  return y;
}

// ln(1 + t), or for an `x` whose square may have overflowed, ln 2x.
template <bool wide>
sfpi_inline vFloat area(vFloat t, vFloat x) {
  vFloat doubling = 0.0f;
  v_if(x > 0x1p60f) {
    t = x;
    doubling = LN_2;
  }
  v_endif;
  return log1p<wide>(t) + doubling;
}

template <bool wide>
sfpi_inline vFloat asinh(vFloat x) {
  const vFloat size = fabs(x), inverse = plain_reciprocal<wide>(sqrt<wide>(size * size + 1.0f) + 1.0f);
  return copysgn(area<wide>(product(size, size) * inverse + size, size), x);
}

template <bool wide>
sfpi_inline vFloat acosh(vFloat x) {
  vFloat above = x - 1.0f;
  v_if(above < 0.0f) { above = NOT_A_NUMBER; }
  v_endif;
  return area<wide>(sqrt<wide>(above * (x + 1.0f)) + above, x);
}

template <bool wide>
sfpi_inline vFloat atanh(vFloat x) {
  const vFloat size = min(fabs(x), 2.0f);  // Anything above 1 gives a NaN.
  return copysgn(log1p<wide>((size + size) * reciprocal<wide>(1.0f - size)) * 0.5f, x);
}

// From exp(−|x|), which cannot overflow.
template <bool wide>
sfpi_inline vFloat sigmoid(vFloat x) {
  const vFloat e = exp<wide>(setsgn(x, 1));
  vFloat y = plain_reciprocal<wide>(e + 1.0f);
  v_if(x < 0.0f) { y *= e; }
  v_endif;
  return y;
}

template <bool wide>
sfpi_inline vFloat silu(vFloat x) {
  return x * sigmoid<wide>(x);
}

// ½x·(1 + tanh u) is x·sigmoid(2u), where u is √(2/π)·(x + 0.044715x³).
template <bool wide>
sfpi_inline vFloat gelu_tanh(vFloat x) {
  return x * sigmoid<wide>(x * horner(x * x, 0.071354816f, 1.5957691f));
}

// ln(1 + exp x).
template <bool wide>
sfpi_inline vFloat softplus(vFloat x) {
  return plain_log1p<wide>(exp<wide>(setsgn(x, 1))) + max(canonical(x), 0.0f);
}

// x·tanh(softplus x) is x·n / (n + 2), where n is (1 + exp x)² − 1.
template <bool wide>
sfpi_inline vFloat mish(vFloat x) {
  const vFloat e = exp<wide>(min(x, 10.0f)), n = product(e, e + 2.0f);
  return x * min(n * plain_reciprocal<wide>(n + 2.0f), 1.0f);
}

}  // namespace dojix::vector::math
