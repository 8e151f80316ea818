// The BF16 type, and vectors of it. A word holds two values, with the first in its low half.
#pragma once

#include <dojix/errors.hpp>

class bfloat16 {
 public:
  constexpr bfloat16() = default;
  // Rounds to nearest, with ties to even.
  template <typename T>
    requires std::is_arithmetic_v<T>
  constexpr bfloat16(T value) noexcept : bits_(rounded(static_cast<float>(value))) {}

  static constexpr bfloat16 truncate(float value) {
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & 0xFFFF0000);
  }

  // Comparisons, printing, and arithmetic with other types go through this.
  constexpr operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }
  constexpr float to_float() const { return *this; }
  constexpr uint16_t to_uint16() const { return bits_; }

#define DOJIX_ARITHMETIC(op)                                                               \
  template <std::same_as<bfloat16> T>                                                      \
  friend constexpr bfloat16 operator op(T a, T b) { return a.to_float() op b.to_float(); } \
  constexpr bfloat16& operator op##=(bfloat16 other) { return *this = to_float() op other.to_float(); }
  DOJIX_ARITHMETIC(+)
  DOJIX_ARITHMETIC(-)
  DOJIX_ARITHMETIC(*)
  DOJIX_ARITHMETIC(/)
#undef DOJIX_ARITHMETIC

  friend constexpr float format_as(bfloat16 value) { return value; }

 private:
  static constexpr uint16_t rounded(float value) {
    constexpr uint32_t QUIET_NAN = 0x7FC0, HALF = 0x8000;
    if (value != value) return QUIET_NAN;
    const uint32_t word = std::bit_cast<uint32_t>(value), kept = word >> 16, dropped = word & 0xFFFF;
    return kept + (dropped > HALF || (dropped == HALF && kept % 2));
  }

  uint16_t bits_;
};

uint32_t pack_two_bfloat16_into_uint32(std::pair<bfloat16, bfloat16> values);
std::pair<bfloat16, bfloat16> unpack_two_bfloat16_from_uint32(uint32_t word);
std::vector<uint32_t> pack_bfloat16_vec_into_uint32_vec(const std::vector<bfloat16>& values);
inline bfloat16 bfloat16_identity_transform(const bfloat16& value) { return value; }
std::vector<bfloat16> unpack_uint32_vec_into_bfloat16_vec(
    const std::vector<uint32_t>& words,
    const std::function<bfloat16(const bfloat16&)>& transform = bfloat16_identity_transform);

// Uniform from `offset` to `offset + range`.
std::vector<bfloat16> create_random_vector_of_bfloat16_native(size_t bytes, float range, int seed, float offset = 0);
std::vector<uint32_t> create_random_vector_of_bfloat16(size_t bytes, int range, int seed, float offset = 0);
std::vector<uint32_t> create_constant_vector_of_bfloat16(size_t bytes, float value);
std::vector<bfloat16> create_identity_matrix(int rows, int columns, int ones);

// Whether they differ by at most `atol`, or by at most `rtol` of the greater. If not, it prints them.
bool is_close(float a, float b, float rtol = 0.01f, float atol = 0.001f);
