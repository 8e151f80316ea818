// The vector functions of Metalium's that Dojix lacks.
//
// Shared headers mention them in templates and in branches that `if constexpr` discards, so each is declared.
// It is a template, whose assertion fails only when a kernel really uses it.
#pragma once

#include <dojix/sfpu/declare.h>

namespace dojix::vector {

struct AnyArgument {
  template <typename... Value>
  constexpr AnyArgument(Value&&...) {}
};

}  // namespace dojix::vector

#define DOJIX_LACKS(name)                                                                                \
  template <auto...>                                                                                     \
  void name(AnyArgument = {}, AnyArgument = {}, AnyArgument = {}, AnyArgument = {}, AnyArgument = {},    \
            AnyArgument = {}) {                                                                          \
    static_assert(false, "Dojix lacks the vector function '" #name "'");                                 \
  }
#define DOJIX_LACKS_BOTH(name) DOJIX_LACKS(name) DOJIX_LACKS(name##_init)

namespace dojix::vector::api {

// Of floats.
DOJIX_LACKS_BOTH(softsign_tile) DOJIX_LACKS_BOTH(celu_tile) DOJIX_LACKS_BOTH(softshrink_tile)
DOJIX_LACKS_BOTH(hardshrink_tile) DOJIX_LACKS_BOTH(addcdiv_tile) DOJIX_LACKS_BOTH(addcmul_tile)
DOJIX_LACKS_BOTH(cbrt_tile) DOJIX_LACKS_BOTH(digamma_tile) DOJIX_LACKS_BOTH(erfinv_tile) DOJIX_LACKS_BOTH(fmod_tile)
DOJIX_LACKS_BOTH(gelu_tanh_tile) DOJIX_LACKS_BOTH(hardmish_tile) DOJIX_LACKS_BOTH(i0_tile) DOJIX_LACKS_BOTH(i1_tile)
DOJIX_LACKS_BOTH(lerp_tile) DOJIX_LACKS_BOTH(lgamma_stirling_tile) DOJIX_LACKS_BOTH(lgamma_stirling_float_tile)
DOJIX_LACKS_BOTH(lgamma_adjusted_tile) DOJIX_LACKS_BOTH(logical_not_tile) DOJIX_LACKS_BOTH(mac_tile)
DOJIX_LACKS_BOTH(mish_tile) DOJIX_LACKS_BOTH(polygamma_tile) DOJIX_LACKS_BOTH(rdiv_tile)
DOJIX_LACKS_BOTH(remainder_tile) DOJIX_LACKS(round_tile) DOJIX_LACKS_BOTH(rpow_tile) DOJIX_LACKS_BOTH(selu_tile)
DOJIX_LACKS_BOTH(snake_beta_tile) DOJIX_LACKS_BOTH(softcap_tile) DOJIX_LACKS_BOTH(tanhshrink_tile)
DOJIX_LACKS_BOTH(threshold_tile) DOJIX_LACKS_BOTH(acosh_tile) DOJIX_LACKS_BOTH(tan_tile) DOJIX_LACKS_BOTH(asinh_tile)
DOJIX_LACKS_BOTH(atanh_tile) DOJIX_LACKS_BOTH(asin_tile) DOJIX_LACKS_BOTH(atan_tile) DOJIX_LACKS_BOTH(acos_tile)
DOJIX_LACKS_BOTH(cosh_tile) DOJIX_LACKS_BOTH(sinh_tile) DOJIX_LACKS_BOTH(xielu_tile) DOJIX_LACKS_BOTH(situ_glu_tile)
DOJIX_LACKS_BOTH(atan2_binary_tile) DOJIX_LACKS_BOTH(xlogy_binary_tile) DOJIX_LACKS_BOTH(logaddexp_binary_tile)
DOJIX_LACKS_BOTH(logaddexp2_binary_tile) DOJIX_LACKS_BOTH(fmod_binary_tile) DOJIX_LACKS_BOTH(remainder_binary_tile)
DOJIX_LACKS_BOTH(isclose_binary_tile) DOJIX_LACKS_BOTH(nextafter_binary_tile)
DOJIX_LACKS_BOTH(nextafter_bf16_binary_tile) DOJIX_LACKS_BOTH(clamped_silu_glu_tile)

// On the pack processor, which has no way to this vector unit.
DOJIX_LACKS(hardsigmoid_tile_pack) DOJIX_LACKS(hardsigmoid_tile_init_pack) DOJIX_LACKS_BOTH(exp_packthread_tile)
DOJIX_LACKS(gelu_tile_init_pack) DOJIX_LACKS(gelu_tile_pack) DOJIX_LACKS(gelu_tanh_tile_init_pack)
DOJIX_LACKS(gelu_tanh_tile_pack) DOJIX_LACKS(hardtanh_tile_pack) DOJIX_LACKS(hardtanh_tile_init_pack)
DOJIX_LACKS(relu_max_tile_pack) DOJIX_LACKS(relu_max_tile_init_pack) DOJIX_LACKS(selu_tile_pack)
DOJIX_LACKS(selu_tile_init_pack) DOJIX_LACKS(softplus_tile_pack) DOJIX_LACKS(softplus_tile_init_pack)
DOJIX_LACKS(sigmoid_tile_init_pack) DOJIX_LACKS(sigmoid_tile_pack) DOJIX_LACKS(tanh_tile_init_pack)
DOJIX_LACKS(tanh_tile_pack) DOJIX_LACKS(silu_tile_pack) DOJIX_LACKS(silu_tile_init_pack)

DOJIX_LACKS_BOTH(triangle_solve_tile)

}  // namespace dojix::vector::api

#undef DOJIX_LACKS_BOTH
#undef DOJIX_LACKS
