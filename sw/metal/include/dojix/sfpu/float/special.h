// Metalium's circular, hyperbolic, error, gamma and Bessel functions.
#pragma once

#include <dojix/sfpu/float/forms.h>
#include <dojix/sfpu/math/gaussian.h>
#include <dojix/sfpu/math/hyperbolic.h>
#include <dojix/sfpu/math/special.h>

namespace dojix::vector {

// The integer that a float from 1 to 11 holds, and otherwise 0.
DOJIX_INLINE constexpr uint32_t polygamma_order(uint32_t bits) {
  if (bits < __builtin_bit_cast(uint32_t, 1.0f) || bits > __builtin_bit_cast(uint32_t, 11.0f)) return 0;
  const uint32_t significand = bits & 0x7FFFFF | 0x800000, places = 150 - (bits >> 23);
  return significand >> places << places == significand ? significand >> places : 0;
}

}  // namespace dojix::vector

namespace dojix::vector::api {

#define DOJIX_NAMED(name, setup) DOJIX_ROUNDED(name##_tile, 0, setup, (uint32_t dst), math::name<wide>(x))
DOJIX_NAMED(sin, Init::SIN)
DOJIX_ROUNDED(cos_tile, 0, Init::COS, (uint32_t dst), math::sin<wide, true>(x))
DOJIX_NAMED(tan, Init::TAN)
DOJIX_NAMED(asin, DOJIX_WIDE(0) ? Init::ROOT : Init::PLAIN)
DOJIX_NAMED(acos, DOJIX_WIDE(0) ? Init::ROOT : Init::PLAIN)
DOJIX_NAMED(atan, DOJIX_WIDE(0) ? Init::ATAN_WIDE : Init::NEWTON)
DOJIX_NAMED(sinh, Init::SINH)
DOJIX_NAMED(cosh, Init::COSH)
DOJIX_NAMED(asinh, log_setup(DOJIX_WIDE(0)))
DOJIX_NAMED(acosh, log_setup(DOJIX_WIDE(0)))
DOJIX_NAMED(atanh, log_setup(DOJIX_WIDE(0)))
DOJIX_NAMED(erfinv, Init::LOG_NARROW)
DOJIX_NAMED(digamma, Init::NEWTON)
#undef DOJIX_NAMED

DOJIX_OF_TWO(each_long, atan2_binary_tile, 0, newton_setup(APPROX || !DOJIX_WIDE(0)),
             math::rounded<wide>(math::atan2<wide>(x, y)))

DOJIX_ROUNDED(erf_tile, 1, DOJIX_OPTION(0, true) ? Init::PLAIN : Init::NOT_APPROXIMATE, (uint32_t dst),
              DOJIX_OPTION(0, true) ? math::approximate_erf(x) : math::erf<wide>(x))
DOJIX_ROUNDED(erfc_tile, 1, Init::PLAIN, (uint32_t dst), math::erfc<wide>(x))
DOJIX_ROUNDED(i0_tile, 0, Init::PLAIN, (uint32_t dst), math::bessel<wide, 0>(x))
DOJIX_ROUNDED(i1_tile, 0, newton_setup(APPROX), (uint32_t dst), math::bessel<wide, 1>(x))

DOJIX_ROUNDED(polygamma_tile, 0, newton_setup(APPROX), (uint32_t dst, ScalarBits order, ScalarBits scale),
              math::polygamma<wide>(x, polygamma_order(order), scale.number()))

// ttnn puts ln |Γ(x)| together from these. The first two give ln Γ(x), or below ½, ln Γ(1 − x). The second is given the
// logarithm of that argument.
DOJIX_ROUNDED(lgamma_stirling_tile, 0, Init::NEWTON, (uint32_t dst),
              math::log_gamma<wide>(math::reflected(x, 0.5f)))
DOJIX_OF_TWO(each_long, lgamma_stirling_float_tile, 0, Init::NEWTON, math::log_gamma<true>(math::reflected(x, 0.5f), y))
// Euler's reflection formula, where x is either's result, y is ln |sin πz|, and z is the argument.
DOJIX_OF_THREE(each_short, lgamma_adjusted_tile, 0, Init::PLAIN, (),
               math::rounded<wide>(math::unless(math::unless(x, math::canonical(z) < 0.5f, 1.1447299f - y - x),
                                                math::fabs(z) == math::INFINITE, math::INFINITE)))

}  // namespace dojix::vector::api
