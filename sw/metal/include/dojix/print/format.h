// Checks a DPRINT's format as the kernel compiles. The host does the formatting: see sim/metal/runtime/print_format.py.
//
// A field is {[index][:[[fill]align][sign][#][0][width][.precision][L][type]]}, as in the fmt library.
#pragma once

#include <dojix/standard.h>

namespace dojix {

constexpr uint32_t MAX_PRINT_ARGUMENTS = 64;

struct FormatSummary {
  bool well_formed = true;
  uint32_t numbered = 0, unnumbered = 0;  // Counts of fields.
  uint32_t arguments = 0;                 // One more than the greatest index.
  // Each has a bit for each argument: whether a field prints it at all, and in what way.
  uint64_t used = 0, as_integer = 0, as_float = 0, as_text = 0, with_precision = 0;
};

class FormatScanner {
 public:
  constexpr explicit FormatScanner(const char* format) : next_(format) {}

  constexpr FormatSummary scan() {
    while (*next_ && summary_.well_formed) {
      if (*next_++ == '{' && !take("{")) field();
    }
    return summary_;
  }

 private:
  static constexpr const char* DIGITS = "0123456789";

  static constexpr bool is_among(char letter, const char* letters) {
    while (*letters && *letters != letter) letters++;
    return *letters;
  }

  constexpr bool take(const char* letters) { return is_among(*next_, letters) && next_++; }

  constexpr uint32_t number() {
    uint32_t value = 0;
    while (take(DIGITS)) value = std::min(10 * value + (next_[-1] - '0'), 1000u);
    return value;
  }

  constexpr void field() {
    const bool numbered = is_among(*next_, DIGITS);
    const uint32_t index = numbered ? number() : summary_.unnumbered++;
    const uint64_t bit = uint64_t(1) << index % MAX_PRINT_ARGUMENTS;
    summary_.numbered += numbered;
    summary_.arguments = std::max(summary_.arguments, index + 1);
    summary_.used |= bit;
    if (take(":")) specification(bit);
    summary_.well_formed = take("}");
  }

  constexpr void specification(uint64_t bit) {
    if (!take("<>^") && *next_ && !is_among(*next_, "{}") && is_among(next_[1], "<>^")) next_ += 2;
    take("+- ");
    take("#");
    number();
    if (*next_ == '.' && is_among(next_[1], DIGITS)) {
      next_++;
      number();
      summary_.with_precision |= bit;
    }
    take("L");
    if (take("bBcdoxX")) {
      summary_.as_integer |= bit;
    } else if (take("aAeEfFgG")) {
      summary_.as_float |= bit;
    } else if (take("sp?")) {
      summary_.as_text |= bit;
    }
  }

  const char* next_;
  FormatSummary summary_;
};

constexpr FormatSummary scan_format(const char* format) { return FormatScanner(format).scan(); }

}  // namespace dojix
