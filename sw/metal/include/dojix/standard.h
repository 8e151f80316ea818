// The standard headers that Metalium's own bring in, so that kernels use them unasked. They are precompiled.
#ifndef DOJIX_STANDARD
#define DOJIX_STANDARD

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#endif
