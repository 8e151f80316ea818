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
