// The gamma functions, and the modified Bessel functions of the first kind.
#pragma once

#include <dojix/sfpu/math/circular.h>
#include <dojix/sfpu/math/exponential.h>

namespace dojix::vector::math {

// 1 − x where x is below `middle`, for the reflection formulas.
sfpi_inline vFloat reflected(vFloat x, float middle) {
  x = canonical(x);
  v_if(x < middle) { x = 1.0f - x; }
  v_endif;
  return x;
}

// ln Γ(z) for z from ½ up, given ln z. Below 8 it is its two zeros times a polynomial in ln z, and then Stirling's series.
template <bool wide>
sfpi_inline vFloat log_gamma(vFloat z, vFloat log_z) {
  const vFloat u = plain_reciprocal<false>(min(z, 0x1p60f));
  vFloat y = (z - 0.5f) * (log_z - 1.0f) + (u * horner(u * u, -1 / 360.0f, 1 / 12.0f) + 0.41893853f);
  const vFloat curve = wide ? horner(log_z, -3.349394e-07f, 2.292515e-06f, -4.146081e-07f, -2.9175693e-05f,
                                         4.0498737e-05f, -2.8804141e-05f, -0.0005873453f, 0.03280839f, -0.24525137f,
                                         0.5772157f)
                            : horner(log_z, -0.000118725206f, -0.00041446526f, 0.03280038f, -0.24531594f, 0.57722133f);
  v_if(z < 8.0f) { y = (z - 1.0f) * (z - 2.0f) * curve; }
  v_endif;
  return y;
}

template <bool wide>
sfpi_inline vFloat log_gamma(vFloat z) {
  return log_gamma<wide>(z, log<wide>(z));
}

// ψ(z) is ψ(z + 1) − 1/z, and ψ(z + 1) − ln(z + 1) is a polynomial in 1 / (z + 1).
template <bool wide>
sfpi_inline vFloat digamma(vFloat x) {
  const vFloat z = reflected(x, 0), u = reciprocal<wide>(z + 1.0f);
  const vFloat curve = wide ? horner(u, 0.00021784451f, 0.000113962524f, -0.003935393f, 0.010078882f,
                                         -0.0003988981f, -0.083290495f, -0.50000155f)
                            : horner(u, 0.00959618f, -0.08735117f, -0.49948126f);
  vFloat y = product(u, curve);
  y -= reciprocal<wide>(z);
  y += log<wide>(z + 1.0f);
  const vFloat cotangent = reciprocal<wide>(tan<wide>((x - nearest(x)) * HALF_TURN));
  v_if(canonical(x) < 0.0f) { y -= cotangent * HALF_TURN; }
  v_endif;
  return y;
}

// scale·Σ (x + k)^−(order + 1) over k from 0. After six terms, the Euler-Maclaurin formula gives the rest.
// It is NaN for a negative x, or an order of 0.
template <bool wide>
sfpi_inline vFloat polygamma(vFloat x, uint32_t order, float scale) {
  constexpr int TERMS = 6;
  x = x + (order ? 0 : NOT_A_NUMBER);
  v_if(x < 0.0f) { x = NOT_A_NUMBER; }
  v_endif;
  const vFloat u = reciprocal<true>(x + float(TERMS)), n = to_float(vUInt(order));
  vFloat sum = 1.0f - (n + 4.0f) * (n + 5.0f) * (1 / 42.0f) * u * u;
  sum = 1.0f - (n + 2.0f) * (n + 3.0f) * (1 / 60.0f) * u * u * sum;
  sum = ((n + 1.0f) * (1 / 12.0f) * u * sum + 0.5f) * u + plain_reciprocal<wide>(n);
  sum = repeated_product(sum * scale, u, order);
#pragma nounroll
  for (int k = TERMS - 1; k >= 0; k--) sum += repeated_product(scale, reciprocal<true>(x + to_float(vInt(k))), order + 1);
  return sum;
}

// I₀ or I₁. Up to 6 it is a polynomial in x², and then exp|x| / √|x| times one in 1/|x|.
template <bool wide, int order>
sfpi_inline vFloat bessel(vFloat x) {
  constexpr int HALVINGS = 5;  // The result overflows later than the exponential.
  const vFloat root = plain_rsqrt<wide>(min(fabs(x), 93.0f)), u = root * root;
  vFloat y;
  if constexpr (order == 0) {
    y = wide ? horner(u, 0.62354887f, -0.09540007f, 0.044078827f, 0.02732329f, 0.04988326f, 0.39894217f)
             : horner(u, 0.040257033f, 0.048840728f, 0.39895955f);
  } else {
    y = wide ? horner(u, -0.7298587f, 0.106262125f, -0.05841567f, -0.045886155f, -0.14962193f, 0.3989424f)
             : horner(u, -0.06327549f, -0.148218f, 0.39891887f);
  }
  y = addexp(y * root, HALVINGS);
  y *= exp<wide, Base::E, HALVINGS>(fabs(x));
  const vFloat square = x * x;
  v_if(square < 36.0f) {
    if constexpr (order == 0) {
      y = horner(square, 3.89866e-12f, 3.912794e-10f, 6.9871135e-08f, 6.754112e-06f, 0.00043421425f, 0.015624445f,
                     0.2500005f, 1.0f);
    } else {
      y = x * 0.5f * horner(square, 4.6947315e-13f, 5.7927534e-11f, 1.15560885e-08f, 1.352719e-06f, 0.00010853341f,
                                0.0052082464f, 0.12500009f, 1.0f);
    }
  }
  v_endif;
  return order == 0 ? y : copysgn(y, x);
}

}  // namespace dojix::vector::math
