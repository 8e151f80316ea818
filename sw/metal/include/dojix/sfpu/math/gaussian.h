// The normal distribution, the error functions and GELU.
#pragma once

#include <dojix/sfpu/math/division.h>
#include <dojix/sfpu/math/exponential.h>
#include <dojix/sfpu/math/roots.h>

namespace dojix::vector::math {

// exp(−rate·t²), where `rate` is a power of two. The square's rounding error, found by splitting t, corrects it.
template <bool wide>
sfpi_inline vFloat bell(vFloat t, float rate) {
  const vFloat square = product(t, t);
  if constexpr (!wide) return exp<wide>(square * -rate);
  const vFloat high = leading_bits(t), error = (t - high) * (t + high) + mad(high, high, -square);
  const vFloat correction = error * -rate + 1.0f;
  return exp<wide>(square * -rate) * correction;
}

// Φ(−t)·exp(t²/2) at t = `scale`·x, from 0 to 14. It is a polynomial in 1 / (1 + t/4).
template <bool wide>
sfpi_inline vFloat tail_ratio(vFloat x, float scale) {
  const vFloat u = plain_reciprocal<wide>(x * (scale / 4) + 1.0f);
  return u * (wide ? horner(u, 0.025723333f, -0.15280852f, 0.2961201f, -0.20578122f, 0.2017569f, 0.032928497f,
                                0.10374653f, 0.09851687f, 0.09979748f)
                   : horner(u, 0.24069321f, -0.10169281f, 0.17852394f, 0.08118476f, 0.1012657f));
}

// x·Φ(x), as relu(x) − |x|·Φ(−|x|).
template <bool wide>
sfpi_inline vFloat gelu(vFloat x) {
  const vFloat below = max(negative_magnitude(x), -14.0f), height = bell<wide>(below, 0.5f);
  return product(tail_ratio<wide>(below, -1), below) * height + max(x, 0.0f);
}

// Φ(x) + x·φ(x), whose values at x and −x add up to 1.
template <bool wide>
sfpi_inline vFloat gelu_derivative(vFloat x) {
  const vFloat below = max(negative_magnitude(x), -14.0f), height = bell<wide>(below, 0.5f);
  vFloat y = mad(below, 0.3989423f, tail_ratio<wide>(below, -1)) * height;
  v_if(x >= 0.0f) { y = 1.0f - y; }
  v_endif;
  return y;
}

// erfc|x|.
template <bool wide>
sfpi_inline vFloat error_tail(vFloat x) {
  const vFloat below = max(negative_magnitude(x), -9.75f), height = bell<wide>(below, 1);
  return addexp(tail_ratio<wide>(below, -1.4142135f), 1) * height;
}

template <bool wide>
sfpi_inline vFloat erfc(vFloat x) {
  vFloat y = error_tail<wide>(x);
  v_if(x < 0.0f) { y = 2.0f - y; }
  v_endif;
  return y;
}

template <bool wide>
sfpi_inline vFloat erf(vFloat x) {
  vFloat y = copysgn(1.0f - error_tail<wide>(x), x);
  const vFloat square = x * x;
  const vFloat slope = wide ? horner(square, -2.6667993e-05f, -0.0004820924f, 0.004824888f, -0.02666226f, 0.11278998f,
                                         -0.3761222f, 1.1283791f)
                            : horner(square, -0.01836731f, 0.1078334f, -0.3751364f, 1.1283474f);
  v_if(square < 1.0f) { y = x * slope; }
  v_endif;
  return y;
}

// The polynomial is fitted up to 2.25, and passes 1 for good just after.
sfpi_inline vFloat approximate_erf(vFloat x) {
  const vFloat slope = horner(x * x, 0.00081845344f, -0.013429249f, 0.092207134f, -0.36366826f, 1.1270298f);
  return copysgn(min(fabs(x) * slope, 1.0f), x);
}

// erfinv(x) / x is smooth in w = −ln(1 − x²), and far out in √w (Giles's method). No 16-bit float has a w above 7.
template <bool wide>
sfpi_inline vFloat erfinv(vFloat x) {
  const vFloat w = -log<wide>((1.0f - x) * (1.0f + x));
  if constexpr (!wide) return x * horner(w, 0.00014898031f, -0.0027470693f, 0.011193963f, 0.2328856f, 0.886065f);
  vFloat slope = horner(sqrt<wide>(w) - 3.0f, -0.00020677454f, 0.00010185938f, 0.0013618108f, -0.003674052f,
                            0.0057316525f, -0.007622589f, 0.009440655f, 1.0016742f, 2.8329768f);
  v_if(w < 5.0f) {
    slope = horner(w - 2.5f, -8.246957e-09f, 2.8138608e-08f, 4.6007335e-07f, -3.5230473e-06f, -4.9439304e-06f,
                       0.00021857496f, -0.0012527552f, -0.004177666f, 0.24664028f, 1.5014094f);
  }
  v_endif;
  return x * fabs(slope);
}

}  // namespace dojix::vector::math
