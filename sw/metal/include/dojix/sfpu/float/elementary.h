// Metalium's reciprocal, lesser exponentials, logarithms, roots and powers.
#pragma once

#include <dojix/sfpu/float/forms.h>
#include <dojix/sfpu/math/division.h>
#include <dojix/sfpu/math/exponential.h>
#include <dojix/sfpu/math/roots.h>

namespace dojix::vector {

// Some older functions took a 16-bit argument where the newer take a float. Such a float would be subnormal.
DOJIX_INLINE constexpr bool is_older_argument(uint32_t word) { return word && word <= 0xFFFF; }

DOJIX_INLINE constexpr uint32_t from_float16(uint32_t half) {
  return (half & 0x8000) << 16 | ((half & 0x7FFF) << 13) + ((127 - 15) << 23);
}

consteval Init power_setup(bool wide) { return wide ? Init::POWER_WIDE : Init::POWER_NARROW; }
consteval Init logaddexp_setup(bool wide) { return wide ? Init::LOGADDEXP_WIDE : Init::LOGADDEXP_NARROW; }

// In v0.67 the first argument of a reciprocal or an inverse root is a bool, which chooses a form with no state.
template <auto first = false, auto...>
constexpr bool is_legacy = !std::is_enum_v<decltype(first)> && int(first) != 0;

template <auto... options>
constexpr bool has_enumerator = (std::is_enum_v<decltype(options)> || ...);

// <ReciprocalDestAcc, ReciprocalApproxMode>.
template <auto... options>
consteval Init recip_method() {
  using ckernel::ReciprocalApproxMode;
  const auto mode = ReciprocalApproxMode(DOJIX_OPTION(1, 0));
  if (mode == ReciprocalApproxMode::Default ? APPROX : mode == ReciprocalApproxMode::Approximate) {
    return Init::RECIP_APPROXIMATE;
  }
  return (has_enumerator<options...> ? DOJIX_WIDE(0) : DST_ACCUM_MODE) ? Init::RECIP_WIDE : Init::RECIP_NARROW;
}

template <auto... options>
consteval Init recip_setup() {
  return (sizeof...(options) ? is_legacy<options...> : IS_V0_67) ? Init::ONLY_STEPPED : recip_method<options...>();
}

constexpr Init ROOT_SETUP = APPROX ? Init::ROOT_APPROXIMATE : Init::ROOT;

}  // namespace dojix::vector

namespace dojix::vector::api {

DOJIX_INIT_WITH(recip_tile, recip_setup<options...>())
template <auto... options>
ALWI void recip_tile(uint32_t dst, int mode = VectorMode::RC) {
  each_short<recip_setup<options...>()>(dst, [](vFloat x) -> vFloat {
    constexpr Init method = recip_method<options...>();
    if constexpr (method == Init::RECIP_APPROXIMATE) return approx_recip(x);
    constexpr bool wide = method == Init::RECIP_WIDE;
    return math::rounded<wide>(math::reciprocal<wide>(x));
  }, mode);
}

DOJIX_ROUNDED(exp2_tile, 0, DOJIX_WIDE(0) ? Init::EXP2_WIDE : Init::EXP2_NARROW, (uint32_t dst),
              math::exp<wide, math::Base::TWO>(x))
DOJIX_ROUNDED(expm1_tile, 1, DOJIX_WIDE(1) ? Init::EXPM1_WIDE : Init::EXPM1_NARROW, (uint32_t dst), math::expm1<wide>(x))
DOJIX_ROUNDED(log_tile, 1, log_setup(DOJIX_WIDE(1)), (uint32_t dst), math::log<wide>(x))
DOJIX_ROUNDED(log1p_tile, 1, log_setup(DOJIX_WIDE(1)), (uint32_t dst), math::log1p<wide>(x))
DOJIX_ROUNDED(cbrt_tile, 0, Init::CBRT, (uint32_t dst), math::cbrt<wide>(x))
DOJIX_ROUNDED(sqrt_tile, 1, ROOT_SETUP, (uint32_t dst), math::sqrt<wide, APPROX>(x))
// <RsqrtMode, wide>, or in v0.67, <legacy, fast>.
DOJIX_ROUNDED(rsqrt_tile, has_enumerator<options...> ? 1 : 2, is_legacy<options...> ? Init::PLAIN : ROOT_SETUP,
              (uint32_t dst), math::rsqrt<wide, APPROX>(x))

DOJIX_INIT_WITH(log_with_base_tile, log_setup(DOJIX_WIDE(1)))
template <bool fast = false, bool base_is_two = false, bool wide = DST_ACCUM_MODE>
ALWI void log_with_base_tile(uint32_t dst, ScalarBits scale) {
  if (is_older_argument(scale)) scale = from_float16(scale);
  each_long<log_setup(wide)>(dst, [&](vFloat x) {
    return math::rounded<wide>(base_is_two ? math::log<wide, math::Base::TWO>(x) : math::log<wide>(x) * scale.number());
  });
}

DOJIX_OF_TWO(each_long, xlogy_binary_tile, 0, Init::XLOGY,
             math::rounded<wide>(math::unless(x * math::log<wide>(y), math::canonical(x) == 0.0f, math::nan_or_zero(y))))
DOJIX_OF_TWO(each_long, logaddexp_binary_tile, 0, logaddexp_setup(DOJIX_WIDE(0)),
             math::rounded<wide>(math::logaddexp<wide>(x, y)))
DOJIX_OF_TWO(each_long, logaddexp2_binary_tile, 0, logaddexp_setup(DOJIX_WIDE(0)),
             math::rounded<wide>(math::logaddexp<wide, math::Base::TWO>(x, y)))

DOJIX_SIMPLE(power_iterative_tile, Init::PLAIN, (uint32_t dst, uint32_t times), math::repeated_product(1.0f, x, times))
DOJIX_OF_TWO(each_long, power_binary_tile, 0, Init::POWER_BINARY, math::rounded<wide>(math::pow<wide>(x, y)))

DOJIX_INIT_WITH(power_tile, power_setup(DST_ACCUM_MODE))
template <bool wide = DST_ACCUM_MODE>
ALWI void power_tile(uint32_t dst, uint32_t exponent) {
  if (is_older_argument(exponent)) return power_iterative_tile(dst, exponent);
  each_long<power_setup(wide)>(
      dst, [&](vFloat x) { return math::rounded<wide>(math::pow<wide>(x, ScalarBits(exponent).number())); });
}

DOJIX_INIT_WITH(rpow_tile, Init::POWER_BINARY)
template <bool wide = DST_ACCUM_MODE>
ALWI void rpow_tile(uint32_t dst, ScalarBits base, int mode = VectorMode::RC) {
  each_long<Init::POWER_BINARY>(
      dst, [&](vFloat x) { return math::rounded<wide>(math::pow<wide>(base.number(), x)); }, mode);
}

}  // namespace dojix::vector::api
