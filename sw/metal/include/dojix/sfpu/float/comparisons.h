// Metalium's comparisons of floats, which give 1.0 or 0, and the functions that choose by one.
#pragma once

#include <dojix/sfpu/float/forms.h>

namespace dojix::vector {

enum class Relation { EQ, NE, LT, LE, GT, GE };

// As IEEE 754 compares. Once canonical, the unit's order differs only in that a NaN is greatest.
template <Relation relation>
sfpi_inline vFloat compare(vFloat x, vFloat y) {
  using enum Relation;
  if constexpr (relation == GT || relation == GE) {
    return compare<relation == GT ? LT : LE>(y, x);
  } else {
    x = math::canonical(x);
    y = math::canonical(y);
    vFloat truth = float(relation == NE);
    v_if(y <= math::INFINITE && (relation == LT ? x < y : relation == LE ? x <= y : x == y)) {
      truth = float(relation != NE);
    }
    v_endif;
    return truth;
  }
}

sfpi_inline vFloat is_close(vFloat x, vFloat y, float relative, float absolute, bool nans_are_equal) {
  const vFloat distance = math::fabs(x - y), tolerance = math::fabs(y) * relative + absolute;
  vFloat truth = 0.0f;
  v_if(distance < math::INFINITE && distance <= tolerance) { truth = 1.0f; }
  v_endif;
  y = math::canonical(y);
  v_if(math::canonical(x) == y && y <= (nans_are_equal ? math::NOT_A_NUMBER : math::INFINITE)) { truth = 1.0f; }
  v_endif;
  return truth;
}

// `ulp` is the last place of the format, in the bits of FP32. Zero's neighbours are denormal, and so zero.
template <bool fits_dst>
sfpi_inline vFloat next_after(vFloat x, vFloat toward, int ulp) {
  static_assert(fits_dst, "nextafter_binary_tile needs fp32_dest_acc_en: for BF16, use nextafter_bf16_binary_tile");
  x = math::canonical(x);
  toward = math::canonical(toward);
  vInt step = ulp;
  v_if((as<vInt>(toward - x) ^ as<vInt>(x)) < 0) { step = -ulp; }
  v_endif;
  vFloat next = x;
  v_if(x != toward && x != 0.0f) { next = as<vFloat>(as<vInt>(x) + step); }
  v_endif;
  return next + math::nan_or_zero(max(x, toward));
}

// The integer with only its top bit set is not zero, though that float is.
template <DataFormat format, typename Type>
sfpi_inline auto is_zero_in(Type x) {
  if constexpr (compute::is_integer(format)) {
    return as<vInt>(x) == 0;
  } else {
    return math::canonical(as<vFloat>(x)) == 0.0f;
  }
}

// On silicon the mask is always the tile after the data, whatever the caller names.
template <DataFormat format>
DOJIX_INLINE void fill_where_masked(uint32_t data, float value) {
  using Type = WordOf<format>;
  each_word<Init::PLAIN, format>(Tiles{data, data + 1, data}, [&](Type x, Type mask) {
    v_if(is_zero_in<format>(mask)) { x = as<Type>(vFloat(value)); }
    v_endif;
    return x;
  });
}

}  // namespace dojix::vector

namespace dojix::vector::api {

#define DOJIX_RELATION(name, relation)                                                                              \
  DOJIX_SIMPLE(unary_##name##_tile, Init::PLAIN, (uint32_t dst, ScalarBits s), compare<relation>(x, s.number())) \
  DOJIX_SIMPLE(name##z_tile, Init::STEPPING, (uint32_t dst), compare<relation>(x, 0.0f))                         \
  DOJIX_OF_TWO(each_short, name##_binary_tile, 0, Init::STEPPING, compare<relation>(x, y))
DOJIX_RELATION(eq, Relation::EQ)
DOJIX_RELATION(ne, Relation::NE)
DOJIX_RELATION(lt, Relation::LT)
DOJIX_RELATION(le, Relation::LE)
DOJIX_RELATION(gt, Relation::GT)
DOJIX_RELATION(ge, Relation::GE)
#undef DOJIX_RELATION

#define DOJIX_TEST(name, setup, condition) DOJIX_SIMPLE(name, setup, (uint32_t dst), math::unless(0.0f, condition, 1.0f))
DOJIX_TEST(isnan_tile, Init::PLAIN, math::fabs(x) > math::INFINITE)
DOJIX_TEST(isinf_tile, Init::PLAIN, math::fabs(x) == math::INFINITE)
DOJIX_TEST(isfinite_tile, Init::PLAIN, math::fabs(x) < math::INFINITE)
DOJIX_TEST(isposinf_tile, Init::PLAIN, x == math::INFINITE)
DOJIX_TEST(isneginf_tile, Init::PLAIN, x == -math::INFINITE)
DOJIX_TEST(signbit_tile, Init::SIGNBIT, as<vInt>(x) < 0)
#undef DOJIX_TEST

DOJIX_SIMPLE(sign_tile, Init::PLAIN, (uint32_t dst),
             math::unless(copysgn(vFloat(1.0f), x), math::canonical(x) == 0.0f, 0.0f))
DOJIX_SIMPLE(heaviside_tile, Init::PLAIN, (uint32_t dst, ScalarBits at_zero),
             math::unless(max(copysgn(vFloat(1.0f), x), 0.0f), math::canonical(x) == 0.0f, at_zero.number()))

DOJIX_INIT_WITH(isclose_binary_tile, Init::ISCLOSE)
template <bool nans_are_equal = false>
ALWI void isclose_binary_tile(uint32_t first, uint32_t second, uint32_t out, ScalarBits relative, ScalarBits absolute) {
  each_vector<needing(Init::ISCLOSE)>(Tiles{first, second, out}, [&](vFloat x, vFloat y) {
    return is_close(x, y, relative.number(), absolute.number(), nans_are_equal);
  });
}

DOJIX_OF_TWO(each_short, nextafter_binary_tile, 0, Init::PLAIN, next_after<wide>(x, y, 1))
DOJIX_OF_TWO(each_short, nextafter_bf16_binary_tile, 0, Init::PLAIN, next_after<true>(x, y, 1 << 16))

DOJIX_INIT(logical_not_tile)
template <DataFormat format = DataFormat::Float32>
ALWI void logical_not_tile(uint32_t dst) {
  using Type = WordOf<format>;
  each_word<Init::PLAIN, format>(Tiles{dst, dst}, [](Type x) {
    Type truth = as<Type>(vInt(0));
    v_if(is_zero_in<format>(x)) { truth = compute::is_integer(format) ? as<Type>(vInt(1)) : as<Type>(vFloat(1.0f)); }
    v_endif;
    return truth;
  });
}

DOJIX_INIT(mask_tile)
// As on silicon, any other format, Float32 among them, leaves the tile as it is.
ALWI void mask_tile(uint32_t data, uint32_t, DataFormat format = DataFormat::Float16_b) {
  if (format == DataFormat::Float16_b || format == DataFormat::Float16) fill_where_masked<DataFormat::Float16_b>(data, 0);
  if (format == DataFormat::Int32) fill_where_masked<DataFormat::Int32>(data, 0);
}

ALWI void mask_posinf_tile(uint32_t data, uint32_t) { fill_where_masked<DataFormat::Float16_b>(data, math::INFINITE); }

DOJIX_INIT_WITH(where_tile, Init::WHERE)
template <DataFormat format = DataFormat::Float32>
ALWI void where_tile(uint32_t condition, uint32_t first, uint32_t second, uint32_t out) {
  using Type = WordOf<format>;
  each_word<Init::WHERE, format>(Tiles{condition, first, second, out}, [](Type test, Type x, Type y) {
    v_if(is_zero_in<format>(test)) { x = y; }
    v_endif;
    return x;
  });
}

}  // namespace dojix::vector::api
