// The standard headers that Metalium's own bring in, so that kernels use them unasked. They are precompiled.
#ifndef DOJIX_STANDARD
#define DOJIX_STANDARD

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

// These bring in <math.h>, which Metalium's do not, so its kernels declare constants with these names. Including
// <cmath> or <math.h> defines them again.
#undef M_E
#undef M_LOG2E
#undef M_LOG10E
#undef M_LN2
#undef M_LN10
#undef M_PI
#undef M_PI_2
#undef M_PI_4
#undef M_1_PI
#undef M_2_PI
#undef M_2_SQRTPI
#undef M_SQRT2
#undef M_SQRT1_2

// Metalium's compiler makes uint32_t an unsigned long, so its kernels may mix the two.
namespace std {
#define DOJIX_MIXED(A, B)                                                              \
  template <same_as<A> First, same_as<B> Second>                                       \
  constexpr A min(First a, Second b) { return b < a ? b : a; }                         \
  template <same_as<A> First, same_as<B> Second>                                       \
  constexpr A max(First a, Second b) { return a < b ? b : a; }
DOJIX_MIXED(unsigned, unsigned long)
DOJIX_MIXED(unsigned long, unsigned)
DOJIX_MIXED(int, long)
DOJIX_MIXED(long, int)
#undef DOJIX_MIXED
}  // namespace std

#endif
