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

}  // namespace dojix::vector::api

#undef DOJIX_LACKS_BOTH
#undef DOJIX_LACKS
