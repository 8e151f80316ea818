// Metalium's arithmetic on Dst: signs, scalar operands, tile by tile, quotients, rounding, and fills.
//
// For a 16-bit Dst, each truncates or rounds as the card's does.
#pragma once

#include <dojix/sfpu/float/forms.h>
#include <dojix/sfpu/math/division.h>

namespace dojix::vector {

// `<DstRoundingMode, wide>`.
template <auto... options>
sfpi_inline vFloat rounded_sum(vFloat sum) {
  return math::rounded_to_even<DOJIX_WIDE(1) || !DOJIX_OPTION(0, 0)>(sum);
}

// As in the matrix unit, zero times an infinity is zero for a 16-bit Dst.
template <bool wide>
sfpi_inline vFloat rounded_product(vFloat x, vFloat y) {
  vFloat product = math::rounded_to_even<wide>(x * y);
  if constexpr (!wide) {
    v_if(min(math::fabs(x), math::fabs(y)) < math::LEAST_NORMAL) { product = 0.0f; }
    v_endif;
  }
  return product;
}

constexpr int MOST_DECIMALS = 38;
constexpr auto POWERS_OF_TEN = [] {
  std::array<float, MOST_DECIMALS + 1> powers;
  for (double power = 1; float& each : powers) each = power, power *= 10;
  return powers;
}();

sfpi_inline vFloat to_decimals(vFloat x, float scale) {
  const vFloat scaled = x * scale, shortened = math::quotient(math::nearest(scaled), scale);
  v_if(math::fabs(scaled) < 0x1p23f) { x = shortened; }
  v_endif;
  return x;
}

// On a card, `fmod_tile` and `remainder_tile` take their divisor from their init.
static float remainder_divisor = 0;

}  // namespace dojix::vector

namespace dojix::vector::api {

DOJIX_SIMPLE(identity_tile, Init::PLAIN, (uint32_t dst), x)
DOJIX_SIMPLE(abs_tile, Init::PLAIN, (uint32_t dst), math::fabs(x))
DOJIX_SIMPLE(negative_tile, Init::PLAIN, (uint32_t dst), -x)
DOJIX_SIMPLE(square_tile, DOJIX_WIDE(0) ? Init::SQUARE_WIDE : Init::SQUARE_NARROW, (uint32_t dst),
             math::rounded_to_even<wide || IS_V0_67>(x * x))

#define DOJIX_WITH_SCALAR(name, setup, ...) DOJIX_SIMPLE(name, setup, (uint32_t dst, ScalarBits s), __VA_ARGS__)
DOJIX_INIT(binop_with_scalar_tile)
DOJIX_WITH_SCALAR(add_unary_tile, Init::PLAIN, x + s.number())
DOJIX_WITH_SCALAR(sub_unary_tile, Init::PLAIN, x - vFloat(s.number()))
DOJIX_WITH_SCALAR(mul_unary_tile, Init::PLAIN, x * s.number())
// As on silicon, the caller gives the divisor's reciprocal.
DOJIX_WITH_SCALAR(div_unary_tile, Init::PLAIN, x * s.number())
DOJIX_WITH_SCALAR(rsub_unary_tile, Init::PLAIN, math::rounded_to_even<wide || IS_V0_67>(s.number() - x))
DOJIX_WITH_SCALAR(rsub_tile, Init::PLAIN, math::rounded_to_even<wide || IS_V0_67>(s.number() - x))
DOJIX_WITH_SCALAR(unary_max_tile, Init::UNARY_MAX, max(x, s.number()))
DOJIX_WITH_SCALAR(unary_min_tile, Init::UNARY_MIN, min(x, s.number()))
#undef DOJIX_WITH_SCALAR

DOJIX_OF_TWO(each_short, add_binary_tile, 1, Init::PLAIN, rounded_sum<options...>(x + y))
DOJIX_OF_TWO(each_short, sub_binary_tile, 1, Init::PLAIN, rounded_sum<options...>(x - y))
DOJIX_OF_TWO(each_short, rsub_binary_tile, 1, Init::PLAIN, rounded_sum<options...>(y - x))
DOJIX_OF_TWO(each_short, mul_binary_tile, 0, Init::PLAIN, rounded_product<wide>(x, y))
DOJIX_OF_TWO(each_long, div_binary_tile, 0, Init::NEWTON, math::rounded_to_even<wide>(math::quotient(x, y)))
DOJIX_OF_TWO(each_long, fmod_binary_tile, 0, Init::NEWTON, math::rounded<wide>(math::truncated_remainder(x, y)))
DOJIX_OF_TWO(each_long, remainder_binary_tile, 0, Init::NEWTON, math::rounded<wide>(math::floored_remainder(x, y)))
DOJIX_OF_TWO(each_short, binary_max_tile, 0, Init::BINARY_MAX, max(x, y))
DOJIX_OF_TWO(each_short, binary_min_tile, 0, Init::BINARY_MIN, min(x, y))

DOJIX_INIT_WITH(max_tile, Init::BINARY_MAX)
ALWI void max_tile(uint32_t first, uint32_t second, int mode = VectorMode::RC) {
  binary_max_tile(first, second, first, mode);
}

// Their first template argument is the tiles' format.
DOJIX_OF_THREE(each_short, mac_tile, 1, Init::MAC, (), math::rounded<wide>(x * y + z))
DOJIX_OF_THREE(each_short, lerp_tile, 1, Init::PLAIN, (), math::rounded_to_even<wide>((y - x) * z + x))
DOJIX_OF_THREE(each_short, addcmul_tile, 1, Init::PLAIN, (, ScalarBits scale),
               math::rounded<wide>(y * scale.number() * z + x))
DOJIX_OF_THREE(each_long, addcdiv_tile, 1, Init::NEWTON, (, ScalarBits scale),
               math::rounded_to_even<wide>(math::quotient(y * scale.number(), z) + x))

DOJIX_INIT_WITH(rdiv_tile, newton_setup(APPROX))
template <RoundingMode rounding = RoundingMode::None, bool wide = DST_ACCUM_MODE>
ALWI void rdiv_tile(uint32_t dst, ScalarBits dividend, int mode = VectorMode::RC) {
  each_long<newton_setup(APPROX)>(dst, [&](vFloat x) -> vFloat {
    const vFloat y = APPROX ? approx_recip(x) * dividend.number() : math::quotient(dividend.number(), x);
    if constexpr (rounding == RoundingMode::None) return math::rounded<wide>(y);
    return math::rounded<wide>(rounding == RoundingMode::Floor ? math::floor(y) : math::trunc(y));
  }, mode);
}

// v0.67's functions name the divisor again.
#define DOJIX_REMAINDER(name, function)                                                                      \
  ALWI void name##_init(ScalarBits divisor, ScalarBits /* its reciprocal */) {                               \
    remainder_divisor = divisor.number();                                                                    \
    initialise<Init::DIVISOR>();                                                                             \
  }                                                                                                          \
  template <bool wide = DST_ACCUM_MODE>                                                                      \
  ALWI void name(uint32_t dst, ScalarBits divisor, ScalarBits /* its reciprocal */) {                        \
    each_long<Init::DIVISOR>(                                                                     \
        dst, [&](vFloat x) { return math::rounded<wide>(math::function(x, divisor.number())); });            \
  }                                                                                                          \
  template <bool wide = DST_ACCUM_MODE>                                                                      \
  ALWI void name(uint32_t dst) {                                                                             \
    name<wide>(dst, __builtin_bit_cast(uint32_t, remainder_divisor), 0);                                     \
  }
DOJIX_REMAINDER(fmod_tile, truncated_remainder)
DOJIX_REMAINDER(remainder_tile, floored_remainder)
#undef DOJIX_REMAINDER

DOJIX_INIT(rounding_op_tile)
DOJIX_SIMPLE(floor_tile, Init::PLAIN, (uint32_t dst), math::floor(x))
DOJIX_SIMPLE(ceil_tile, Init::PLAIN, (uint32_t dst), math::ceil(x))
DOJIX_SIMPLE(trunc_tile, Init::PLAIN, (uint32_t dst), math::trunc(x))
DOJIX_SIMPLE(frac_tile, Init::PLAIN, (uint32_t dst), x - math::trunc(x))

DOJIX_INIT(round_tile)
template <bool wide = DST_ACCUM_MODE>
ALWI void round_tile(uint32_t dst, int32_t decimals) {
  if (decimals == 0) return each_vector<NEEDS_NOTHING>(dst, [](vFloat x) { return math::nearest(x); });
  const uint32_t places = decimals < 0 ? -uint32_t(decimals) : decimals;
  const float scale = places <= MOST_DECIMALS ? POWERS_OF_TEN[places] : math::INFINITE;
  if (decimals > 0) {
    each_long<Init::PLAIN>(dst, [&](vFloat x) { return math::rounded<wide>(to_decimals(x, scale)); });
  } else {
    const float unit = places <= MOST_DECIMALS ? scale : 1;  // The quotient is then 0.
    each_long<Init::PLAIN>(
        dst, [&](vFloat x) { return math::rounded<wide>(math::nearest(math::quotient(x, scale)) * unit); });
  }
}

DOJIX_INIT(fill_tile)
template <auto...>
ALWI void fill_tile(uint32_t dst, float value) {
  each_vector<NEEDS_NOTHING>(dst, [&](vFloat) { return vFloat(value); });
}

DOJIX_INIT(fill_tile_bitcast)
template <auto...>
ALWI void fill_tile_bitcast(uint32_t dst, ScalarBits value) {
  each_vector<NEEDS_NOTHING>(dst, [&](vFloat) { return as<WordOf<DataFormat::Float32>>(vFloat(value.number())); });
}

DOJIX_INIT(copy_dest_values)
template <DataFormat format = DataFormat::Float32>
ALWI void copy_dest_values(uint32_t in, uint32_t out) {
  each_word<Init::PLAIN, format>(Tiles{in, out}, [](WordOf<format> x) { return x; });
}

}  // namespace dojix::vector::api
