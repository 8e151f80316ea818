// Metalium's activation functions.
#pragma once

#include <dojix/sfpu/float/forms.h>
#include <dojix/sfpu/float/tables.h>
#include <dojix/sfpu/math/circular.h>
#include <dojix/sfpu/math/gaussian.h>
#include <dojix/sfpu/math/hyperbolic.h>

namespace dojix::vector {

consteval Init gelu_setup(bool approx, bool wide) {
  return approx ? Init::GELU_TABLE : wide ? Init::NOT_APPROXIMATE : Init::PLAIN;
}

consteval Init tanh_setup(bool approx, bool wide) {
  return approx ? Init::TANH_TABLE : wide ? Init::TANH_WIDE : Init::TANH_NARROW;
}

consteval Init sigmoid_setup(bool approx) { return approx ? Init::SIGMOID_TABLE : Init::NEWTON; }
consteval Init gelu_tanh_setup(bool fast) { return fast ? Init::GELU_TANH_FAST : Init::TANH_WIDE; }

// x, or below zero, scale·(exp(rate·x) − 1).
template <bool wide>
sfpi_inline vFloat exponential_unit(vFloat x, float scale, vFloat scaled) {
  const vFloat below = math::expm1<wide>(scaled) * scale;
  return math::unless(x, x < 0.0f, below);
}

template <bool wide>
sfpi_inline vFloat softplus(vFloat x, float beta, float beta_reciprocal, float threshold) {
  const vFloat scaled = x * beta, curved = math::softplus<wide>(scaled) * beta_reciprocal;
  return math::unless(x, IS_V0_67 ? scaled < threshold : scaled <= threshold, curved);
}

template <bool wide>
sfpi_inline vFloat softsign(vFloat x) {
  const vFloat below = max(math::negative_magnitude(x), -0x1p30f), divisor = 1.0f - below;
  return copysgn(max(below * (APPROX ? approx_recip(divisor) : math::plain_reciprocal<wide>(divisor)), -1.0f), x);
}

template <bool wide>
sfpi_inline vFloat softcap(vFloat x, float cap, float cap_reciprocal) {
  return math::tanh<wide>(x * cap_reciprocal) * cap;
}

template <bool wide>
sfpi_inline vFloat xielu(vFloat x, float above, float below) {
  const vFloat curved = (math::expm1<wide>(min(x, -1e-6f)) - x) * below;
  return math::unless(curved, x >= math::LEAST_NORMAL, x * above * x) + x * 0.5f;
}

template <bool wide>
sfpi_inline vFloat snake(vFloat x, vFloat alpha, vFloat beta) {
  const vFloat sine = math::sin<wide>(alpha * x);
  return sine * sine * math::reciprocal<wide>(beta) + x;
}

}  // namespace dojix::vector

namespace dojix::vector::api {

// Straight lines. As on a card, they take a NaN for the greatest or the least number, by its sign.
DOJIX_SIMPLE(relu_tile, Init::PLAIN, (uint32_t dst), max(x, 0.0f))
DOJIX_SIMPLE(relu_min_tile, Init::PLAIN, (uint32_t dst, ScalarBits low), max(x, low.number()))
DOJIX_ON_BOTH(each_short, relu_max_tile, Init::RELU_MAX, (uint32_t dst, ScalarBits high), max(min(x, high.number()), 0.0f))
DOJIX_SIMPLE(clamp_tile, Init::CLAMP, (uint32_t dst, ScalarBits low, ScalarBits high),
             clamp(x, low.number(), high.number()))
DOJIX_ON_BOTH(each_short, hardtanh_tile, Init::PLAIN, (uint32_t dst, ScalarBits low, ScalarBits high),
              clamp(x, low.number(), high.number()))
DOJIX_SIMPLE(leaky_relu_tile, Init::PLAIN, (uint32_t dst, ScalarBits slope), math::unless(x, x < 0.0f, x * slope.number()))
DOJIX_SIMPLE(prelu_tile, Init::PLAIN, (uint32_t dst, ScalarBits slope), math::unless(x, x < 0.0f, x * slope.number()))
DOJIX_SIMPLE(threshold_tile, Init::PLAIN, (uint32_t dst, ScalarBits threshold, ScalarBits value),
             math::unless(x, math::canonical(x) <= math::canonical(threshold.number()), value.number()))
DOJIX_SIMPLE(hardshrink_tile, Init::PLAIN, (uint32_t dst, ScalarBits limit),
             math::unless(x, math::fabs(x) <= limit.number(), 0.0f))
DOJIX_SIMPLE(softshrink_tile, Init::PLAIN, (uint32_t dst, ScalarBits limit),
             copysgn(max(math::fabs(x) - vFloat(limit.number()), 0.0f), x))
ALWI void leaky_relu_tile(uint32_t dst) { relu_tile(dst); }

DOJIX_ON_BOTH(each_short, hardsigmoid_tile, Init::HARDSIGMOID, (uint32_t dst),
              math::rounded<wide>(clamp((x + 3.0f) * (1 / 6.0f), 0.0f, 1.0f) + math::nan_or_zero(x)))
DOJIX_ROUNDED(hardmish_tile, 0, Init::PLAIN, (uint32_t dst), x * clamp(x * 0.5f + 1.0f, 0.0f, 1.0f))

DOJIX_ROUNDED(elu_tile, 0, Init::PLAIN, (uint32_t dst, ScalarBits alpha), exponential_unit<wide>(x, alpha.number(), x))
DOJIX_ROUNDED(celu_tile, 0, Init::PLAIN, (uint32_t dst, ScalarBits alpha, ScalarBits alpha_reciprocal),
              exponential_unit<wide>(x, alpha.number(), x * alpha_reciprocal.number()))
DOJIX_ON_BOTH(each_long, selu_tile, Init::PLAIN, (uint32_t dst, ScalarBits scale, ScalarBits alpha),
              math::rounded<wide>(exponential_unit<wide>(x, alpha.number(), x) * scale.number()))
DOJIX_ROUNDED(xielu_tile, 0, Init::XIELU, (uint32_t dst, ScalarBits above, ScalarBits below),
              xielu<wide>(x, above.number(), below.number()))
DOJIX_ON_BOTH(each_long, silu_tile, Init::NEWTON, (uint32_t dst), math::rounded<wide>(math::silu<wide>(x)))
DOJIX_ON_BOTH(each_long, softplus_tile, Init::PLAIN,
              (uint32_t dst, ScalarBits beta, ScalarBits beta_reciprocal, ScalarBits threshold),
              math::rounded<wide>(softplus<wide>(x, beta.number(), beta_reciprocal.number(), threshold.number())))
DOJIX_ROUNDED(softsign_tile, 0, newton_setup(APPROX), (uint32_t dst), softsign<wide>(x))
DOJIX_ROUNDED(softcap_tile, 0, Init::TANH_NARROW, (uint32_t dst, ScalarBits cap, ScalarBits cap_reciprocal),
              softcap<wide>(x, cap.number(), cap_reciprocal.number()))
DOJIX_ROUNDED(tanhshrink_tile, 0, newton_setup(!DOJIX_WIDE(0)), (uint32_t dst), math::tanhshrink<wide>(x))
DOJIX_ROUNDED(tanh_derivative_tile, 1, Init::TANH_DERIVATIVE, (uint32_t dst), math::tanh_derivative<wide>(x))
DOJIX_ROUNDED(gelu_derivative_tile, 1, newton_setup(DOJIX_OPTION(0, false)), (uint32_t dst),
              math::gelu_derivative<wide>(x))
// <approx, wide>. The approximate form is the one for a 16-bit Dst.
DOJIX_ROUNDED(mish_tile, 1, newton_setup(DOJIX_OPTION(0, false)), (uint32_t dst),
              math::mish<wide && !DOJIX_OPTION(0, false)>(x))

// The second tile holds exp(−x). As on silicon, it gives the result where x is above 4.
DOJIX_OF_TWO(each_long, logsigmoid_tile, 0, Init::PLAIN,
             math::rounded<wide>(-math::unless(math::softplus<wide>(-x), x > 4.0f, y + math::nan_or_zero(x))))
// The gated units take the gate first. Their limits are fixed, as on silicon.
DOJIX_OF_TWO(each_long, clamped_silu_glu_tile, 0, Init::NEWTON,
             math::rounded<wide>(math::silu<wide>(min(x, 10.0f)) * clamp(y, -10.0f, 10.0f) +
                                 math::nan_or_zero(math::fabs(x) + math::fabs(y))))
DOJIX_OF_TWO(each_long, situ_glu_tile, 0, Init::TANH_NARROW,
             math::rounded<wide>(softcap<wide>(y, 25, 1 / 25.0f) * softcap<wide>(x, 4, 1 / 4.0f) * math::sigmoid<wide>(x)))
DOJIX_OF_THREE(each_long, snake_beta_tile, 1, Init::NEWTON, (), math::rounded<wide>(snake<wide>(x, y, z)))

// These have a table, or another fast form, on either processor.
#define DOJIX_APPROXIMABLE(suffix, on)                                                                            \
  template <bool approx = true, bool wide = DST_ACCUM_MODE>                                                       \
  ALWI void gelu_tile_init##suffix() {                                                                            \
    initialise<gelu_setup(approx, wide), on>();                                                                   \
  }                                                                                                               \
  template <bool approx = true, bool wide = DST_ACCUM_MODE>                                                       \
  ALWI void gelu_tile##suffix(uint32_t dst) {                                                                     \
    constexpr Init setup = gelu_setup(approx, wide);                                                              \
    if constexpr (approx) return look_up_tile<GELU_TABLE, setup, on>(dst);                                        \
    each_long<setup, on>(dst, [](vFloat x) { return math::rounded<wide>(math::gelu<wide>(x)); });      \
  }                                                                                                               \
  template <bool approx = false, bool wide = DST_ACCUM_MODE>                                                      \
  ALWI void tanh_tile_init##suffix() {                                                                            \
    initialise<tanh_setup(approx, wide), on>();                                                                   \
  }                                                                                                               \
  template <bool approx = false, bool wide = DST_ACCUM_MODE>                                                      \
  ALWI void tanh_tile##suffix(uint32_t dst) {                                                                     \
    constexpr Init setup = tanh_setup(approx, wide);                                                              \
    if constexpr (approx) return look_up_tile<TANH_TABLE, setup, on>(dst);                                        \
    each_long<setup, on>(dst, [](vFloat x) { return math::rounded<wide>(math::tanh<wide>(x)); });      \
  }                                                                                                               \
  template <bool approx = false>                                                                                  \
  ALWI void sigmoid_tile_init##suffix() {                                                                         \
    initialise<sigmoid_setup(approx), on>();                                                                      \
  }                                                                                                               \
  template <int mode = VectorMode::RC, bool approx = false, bool wide = DST_ACCUM_MODE>                  \
  ALWI void sigmoid_tile##suffix(uint32_t dst) {                                                                  \
    constexpr Init setup = sigmoid_setup(approx);                                                                 \
    if constexpr (approx) return look_up_tile<SIGMOID_TABLE, setup, on>(dst, mode);                               \
    each_long<setup, on>(dst, [](vFloat x) { return math::rounded<wide>(math::sigmoid<wide>(x)); }, mode); \
  }                                                                                                               \
  template <bool fast = false>                                                                                    \
  ALWI void gelu_tanh_tile_init##suffix() {                                                                       \
    initialise<gelu_tanh_setup(fast), on>();                                                                      \
  }                                                                                                               \
  template <bool wide = DST_ACCUM_MODE, bool fast = false>                                                        \
  ALWI void gelu_tanh_tile##suffix(uint32_t dst) {                                                                \
    each_long<gelu_tanh_setup(fast), on>(                                                              \
        dst, [](vFloat x) { return math::rounded<wide>(math::gelu_tanh<wide && !fast>(x)); });                    \
  }
DOJIX_APPROXIMABLE(, Processor::MATH)
DOJIX_APPROXIMABLE(_pack, Processor::PACK)
#undef DOJIX_APPROXIMABLE

}  // namespace dojix::vector::api
