// The names of types and of enumerators. A card's host has them from the debugging information. Here they are cut
// from __PRETTY_FUNCTION__, as the magic_enum library does, so only the enumerators with likely values are found.
#pragma once

#include <dojix/standard.h>

namespace dojix {

template <typename T>
constexpr std::string_view type_name() {
  const std::string_view whole = __PRETTY_FUNCTION__;  // It ends in "[T = the name]".
  const size_t start = whole.find("= ") + 2;
  return whole.substr(start, whole.size() - 1 - start);
}

// Empty for a value that has no name, which the compiler spells as a cast of a number.
template <auto value>
constexpr std::string_view value_name() {
  const std::string_view whole = __PRETTY_FUNCTION__;
  const size_t start = whole.find_last_of(" :)-") + 1;
  return whole[start] <= '9' ? "" : whole.substr(start, whole.size() - 1 - start);
}

// The likely values: from -16 to 255, and the greater powers of two.
constexpr uint32_t SMALL_VALUES = 16 + 256, LIKELY_VALUES = SMALL_VALUES + 24;
constexpr int64_t likely_value(uint32_t n) { return n < SMALL_VALUES ? int64_t(n) - 16 : int64_t(256) << (n - SMALL_VALUES); }

template <typename Enum, int64_t value>
constexpr std::string_view enumerator_name() {
  // An enumeration that has no fixed type cannot hold a value outside its enumerators' range.
  if constexpr (requires { typename std::integral_constant<Enum, Enum(value)>; }) {
    if constexpr (int64_t(Enum(value)) == value) return value_name<Enum(value)>();
  }
  return "";
}

// The type's name, and then a line for each enumerator: its value in nine hexadecimal digits, and its name.
// Gives the length, and writes the text if there is a place for it.
template <typename T, uint32_t... n>
constexpr size_t describe(std::integer_sequence<uint32_t, n...>, char* text = nullptr) {
  size_t length = 0;
  const auto put = [&](std::string_view letters) {
    for (const char letter : letters) text ? text[length++] = letter : length++;
  };
  put(type_name<T>());
  const std::array<std::string_view, sizeof...(n)> names{enumerator_name<T, likely_value(n)>()...};
  for (uint32_t index = 0; index < names.size(); index++) {
    if (names[index].empty()) continue;
    put("\n");
    for (int shift = 32; shift >= 0; shift -= 4) put({"0123456789abcdef" + (likely_value(index) >> shift & 15), 1});
    put(names[index]);
  }
  return length;
}

template <typename T, uint32_t values = 0>
inline constexpr auto description = [] {
  constexpr std::make_integer_sequence<uint32_t, values> probes;
  std::array<char, describe<T>(probes) + 1> text{};
  describe<T>(probes, text.data());
  return text;
}();

}  // namespace dojix
