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

// Of integers.
DOJIX_LACKS(clamp_tile_int32) DOJIX_LACKS(unary_ne_tile_int32) DOJIX_LACKS(unary_eq_tile_int32)
DOJIX_LACKS(unary_gt_tile_int32) DOJIX_LACKS(unary_ge_tile_int32) DOJIX_LACKS(unary_lt_tile_int32)
DOJIX_LACKS(unary_le_tile_int32) DOJIX_LACKS(gtz_tile_int32) DOJIX_LACKS(nez_tile_int32) DOJIX_LACKS(gez_tile_int32)
DOJIX_LACKS(ltz_tile_int32) DOJIX_LACKS(eqz_tile_int32) DOJIX_LACKS(eqz_tile_uint16) DOJIX_LACKS(eqz_tile_uint32)
DOJIX_LACKS(lez_tile_int32) DOJIX_LACKS(nez_tile_uint16) DOJIX_LACKS(nez_tile_uint32) DOJIX_LACKS(identity_tile_uint32)
DOJIX_LACKS(relu_max_tile_int32) DOJIX_LACKS(relu_max_tile_uint32) DOJIX_LACKS(relu_max_tile_uint16)
DOJIX_LACKS(relu_min_tile_int32) DOJIX_LACKS(relu_min_tile_uint32) DOJIX_LACKS(relu_min_tile_uint16)
DOJIX_LACKS(relu_tile_int32) DOJIX_LACKS_BOTH(remainder_tile_uint32) DOJIX_LACKS_BOTH(rsub_unary_int32_tile)
DOJIX_LACKS_BOTH(signbit_tile_int32) DOJIX_LACKS(abs_tile_int32) DOJIX_LACKS_BOTH(unary_max_int32_tile)
DOJIX_LACKS_BOTH(unary_max_uint32_tile) DOJIX_LACKS_BOTH(unary_min_int32_tile) DOJIX_LACKS_BOTH(unary_min_uint32_tile)
DOJIX_LACKS_BOTH(div_int32_floor_tile) DOJIX_LACKS_BOTH(div_int32_trunc_tile) DOJIX_LACKS_BOTH(div_int32_tile)
DOJIX_LACKS_BOTH(eq_int_tile) DOJIX_LACKS_BOTH(ne_int_tile) DOJIX_LACKS_BOTH(lt_int_tile) DOJIX_LACKS_BOTH(gt_int_tile)
DOJIX_LACKS_BOTH(le_int_tile) DOJIX_LACKS_BOTH(ge_int_tile) DOJIX_LACKS_BOTH(fmod_int32_tile)
DOJIX_LACKS_BOTH(binary_max_uint32_tile) DOJIX_LACKS_BOTH(binary_min_uint32_tile) DOJIX_LACKS_BOTH(remainder_int32_tile)
DOJIX_LACKS_BOTH(remainder_uint32_tile) DOJIX_LACKS_BOTH(lcm_tile) DOJIX_LACKS_BOTH(gcd_tile)
DOJIX_LACKS_BOTH(quant_tile) DOJIX_LACKS_BOTH(quant_int8_tile) DOJIX_LACKS_BOTH(requant_tile)
DOJIX_LACKS_BOTH(requant_int8_tile) DOJIX_LACKS_BOTH(requant_int8_in_tile)
DOJIX_LACKS_BOTH(requant_int8_in_int8_out_tile) DOJIX_LACKS_BOTH(dequant_tile) DOJIX_LACKS_BOTH(dequant_int8_tile)
DOJIX_LACKS(quant_uint8_tile_init) DOJIX_LACKS(requant_uint8_tile_init) DOJIX_LACKS(requant_int8_in_uint8_out_tile_init)
DOJIX_LACKS_BOTH(lt_int32_tile) DOJIX_LACKS_BOTH(gt_int32_tile) DOJIX_LACKS_BOTH(ge_int32_tile)
DOJIX_LACKS_BOTH(le_int32_tile)

// On the pack processor, which has no way to this vector unit.
DOJIX_LACKS(hardsigmoid_tile_pack) DOJIX_LACKS(hardsigmoid_tile_init_pack) DOJIX_LACKS_BOTH(exp_packthread_tile)
DOJIX_LACKS(gelu_tile_init_pack) DOJIX_LACKS(gelu_tile_pack) DOJIX_LACKS(gelu_tanh_tile_init_pack)
DOJIX_LACKS(gelu_tanh_tile_pack) DOJIX_LACKS(hardtanh_tile_pack) DOJIX_LACKS(hardtanh_tile_init_pack)
DOJIX_LACKS(relu_max_tile_pack) DOJIX_LACKS(relu_max_tile_init_pack) DOJIX_LACKS(selu_tile_pack)
DOJIX_LACKS(selu_tile_init_pack) DOJIX_LACKS(softplus_tile_pack) DOJIX_LACKS(softplus_tile_init_pack)
DOJIX_LACKS(sigmoid_tile_init_pack) DOJIX_LACKS(sigmoid_tile_pack) DOJIX_LACKS(tanh_tile_init_pack)
DOJIX_LACKS(tanh_tile_pack) DOJIX_LACKS(silu_tile_pack) DOJIX_LACKS(silu_tile_init_pack)
DOJIX_LACKS(topk_uint16_prepare_value_tile_for_pack)

// Random numbers.
DOJIX_LACKS(dropout_tile) DOJIX_LACKS(dropout_kernel_init) DOJIX_LACKS_BOTH(rand_tile)
DOJIX_LACKS(stochastic_round_tile)

// Statistics, and others that work across a tile's rows or columns.
DOJIX_LACKS_BOTH(tiled_prod_tile) DOJIX_LACKS_BOTH(sfpu_add_top_row) DOJIX_LACKS_BOTH(alt_complex_rotate90_tile)
DOJIX_LACKS_BOTH(cumsum_tile) DOJIX_LACKS(welford_init) DOJIX_LACKS(welford_reinit) DOJIX_LACKS(welford_clear)
DOJIX_LACKS(two_pass_stats_init_shifted) DOJIX_LACKS(two_pass_stats_update_rows)
DOJIX_LACKS(two_pass_stats_update_shifted_rows) DOJIX_LACKS(two_pass_stats_finish_shifted_mean)
DOJIX_LACKS(two_pass_stats_clear) DOJIX_LACKS(two_pass_stats_save_state)
DOJIX_LACKS(two_pass_stats_finalize_split_mean_to_row) DOJIX_LACKS(two_pass_stats_save_anchor)
DOJIX_LACKS(two_pass_stats_restore_anchor) DOJIX_LACKS(two_pass_stats_save_anchor_to_state)
DOJIX_LACKS(two_pass_stats_restore_anchor_from_state) DOJIX_LACKS(two_pass_stats_combine_block)
DOJIX_LACKS(two_pass_stats_finalize_to_row) DOJIX_LACKS(two_pass_stats_finalize_to_face)
DOJIX_LACKS(two_pass_stats_finalize_and_combine_to_face) DOJIX_LACKS(welford_update) DOJIX_LACKS(welford_update_rows)
DOJIX_LACKS(welford_save_state) DOJIX_LACKS(welford_restore_state) DOJIX_LACKS(welford_finalize_to_row)
DOJIX_LACKS(welford_finalize_to_face) DOJIX_LACKS(two_pass_stats_switch_group) DOJIX_LACKS(sfpu_bcast_col_init)
DOJIX_LACKS_BOTH(sfpu_sub_bcast_col) DOJIX_LACKS_BOTH(sfpu_add_bcast_col) DOJIX_LACKS_BOTH(sfpu_mul_bcast_col)
DOJIX_LACKS(sfpu_normalize_bcast_col) DOJIX_LACKS(sfpu_normalize_bcast_col_two_tiles)
DOJIX_LACKS(sfpu_residual_normalize_bcast_col) DOJIX_LACKS_BOTH(sfpu_normalize_bcast_scalar)
DOJIX_LACKS(sfpu_bcast_row_init) DOJIX_LACKS_BOTH(sfpu_sub_bcast_row) DOJIX_LACKS_BOTH(sfpu_add_bcast_row)
DOJIX_LACKS_BOTH(sfpu_mul_bcast_row) DOJIX_LACKS_BOTH(sfpu_bcast) DOJIX_LACKS_BOTH(reshuffle_rows_tile)
DOJIX_LACKS(ema_init) DOJIX_LACKS(ema_clear_previous_output) DOJIX_LACKS(ema_tile) DOJIX_LACKS_BOTH(triangle_solve_tile)

// Top-k and sorting.
DOJIX_LACKS_BOTH(max_reduce_with_indices) DOJIX_LACKS(topk_local_sort) DOJIX_LACKS(topk_merge) DOJIX_LACKS(topk_rebuild)
DOJIX_LACKS(topk_tile_init) DOJIX_LACKS(topk_fuse_tile) DOJIX_LACKS(topk_defuse_tile)
DOJIX_LACKS(topk_stamp_local_positions) DOJIX_LACKS(topk_stamp_tile_rank_range)
DOJIX_LACKS(topk_canonicalize_negzero_values) DOJIX_LACKS(topk_strip_rank_tags)
DOJIX_LACKS(topk_finalize_uint16_indices) DOJIX_LACKS(topk_uint16_move_dest_tile_to_pack_half)

}  // namespace dojix::vector::api

#undef DOJIX_LACKS_BOTH
#undef DOJIX_LACKS
