// DPRINT in both of its forms: v0.81's DPRINT("{}\n", x), and v0.67's DPRINT << x << ENDL().
#pragma once

#include <api/debug/device_print.h>

// The macro takes the name only when a parenthesis follows.
inline constexpr DebugPrinter DPRINT;
#define DPRINT(...) DEVICE_PRINT(__VA_ARGS__)

namespace dojix {

// Follows a comma, so that what comes before may be of any type, or void. Only a literal is printed.
template <FormatSummary format>
struct LoneFormat {
  friend DOJIX_INLINE void operator,(const char* text, LoneFormat) { print_formatted<format>(text); }
};

}  // namespace dojix

// The forms for one processor take a format and its arguments, or as in v0.67, one statement. The preprocessor cannot
// tell a statement from a format that has no arguments, so for a lone argument it writes code that suits both.
#define DOJIX_PRINT_EITHER(first, ...) DOJIX_PRINT_FROM##__VA_OPT__(_MANY)(first __VA_OPT__(, ) __VA_ARGS__)
#define DOJIX_PRINT_FROM_MANY(...) DEVICE_PRINT(__VA_ARGS__)
#define DOJIX_PRINT_FROM(...)                                                                                       \
  if constexpr (#__VA_ARGS__[0] == '"') {                                                                           \
    ({ __VA_ARGS__; }), dojix::LoneFormat<dojix::scan_format(#__VA_ARGS__[0] == '"' ? #__VA_ARGS__ : "")>();        \
  } else                                                                                                            \
    __VA_ARGS__

#define DPRINT_UNPACK(...) DOJIX_ON_UNPACK(DOJIX_PRINT_EITHER(__VA_ARGS__))
#define DPRINT_MATH(...) DOJIX_ON_MATH(DOJIX_PRINT_EITHER(__VA_ARGS__))
#define DPRINT_PACK(...) DOJIX_ON_PACK(DOJIX_PRINT_EITHER(__VA_ARGS__))
#define DPRINT_DATA0(...) DOJIX_ON_NOC(0, DOJIX_PRINT_EITHER(__VA_ARGS__))
#define DPRINT_DATA1(...) DOJIX_ON_NOC(1, DOJIX_PRINT_EITHER(__VA_ARGS__))
