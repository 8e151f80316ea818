// Attention's functions of each row's maximum and sum, which are in a tile's first column.
//
// Each takes the even columns of one face, and is launched with VectorMode::C.
#pragma once

#include <dojix/sfpi/routines.h>

namespace ckernel::sfpu {

ALWI void each_even_vector(auto body) { step_through<dojix::vector::FACE_VECTORS / 2, 2>(body); }

template <bool wide>
ALWI void calculate_recip_first_column() {
  each_even_vector([] { dst_reg[0] = methods::rounded<wide || APPROX>(sfpu_reciprocal_iter<APPROX ? 0 : 1 + wide>(dst_reg[0])); });
}

// On a card both modes are about as precise as Dst. Here they are the same.
template <bool approx, uint16_t scale, bool wide>
ALWI void calculate_exponential_first_column() {
  each_even_vector([] { dst_reg[0] = _ckernel_sfpu_exp_accurate_<true, wide>(dst_reg[0], scale); });
}

// Merges two parts of an online softmax. Tiles 0 and 1 hold their maxima, and become the factors that rescale each part.
// Tile 2 takes the greater maximum. Tile 3 holds the first part's sum, and takes the whole. The second part's sum is in
// tile 4, where it is rescaled, or else in tile 2.
template <bool wide, bool second_sum_in_tile_2 = false>
ALWI void calculate_fused_max_sub_exp_add_tile(int scale) {
  static_assert(wide || !second_sum_in_tile_2);
  const auto tile = [](uint32_t number) { return dojix::vector::vector_of(number, 0); };
  each_even_vector([&] {
    const vFloat first = tile(0), second = tile(1), greater = sfpi::max(first, second);
    const vFloat second_factor = _ckernel_sfpu_exp_accurate_<true, wide>(second - greater, scale);
    const vFloat second_sum = product(second_factor, tile(second_sum_in_tile_2 ? 2 : 4));
    tile(1) = second_factor;
    tile(2) = greater;
    if constexpr (!second_sum_in_tile_2) tile(4) = second_sum;
    const vFloat first_factor = _ckernel_sfpu_exp_accurate_<true, wide>(first - greater, scale);
    tile(0) = first_factor;
    tile(3) = first_factor * tile(3) + second_sum;
  });
}

template <bool wide>
ALWI void calculate_softplus_first_column(uint32_t beta, uint32_t beta_reciprocal, uint32_t threshold) {
  constexpr auto number = Converter::as_float;
  each_even_vector([&] {
    dst_reg[0] = methods::rounded<wide>(dojix::vector::softplus<wide>(dst_reg[0], number(beta), number(beta_reciprocal), number(threshold)));
  });
}

}  // namespace ckernel::sfpu
