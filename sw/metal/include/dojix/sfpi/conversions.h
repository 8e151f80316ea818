// Conversions of value between SFPI's types.
#pragma once

#include <dojix/sfpi/conditions.h>

namespace sfpi {

// v0.67's kernels give it as a number.
struct RoundMode {
  enum Values { NearestAway, NearestStochastic, Zero, Nearest = NearestAway, NearestEven = NearestAway, Stochastic = NearestStochastic };
  sfpi_inline constexpr RoundMode(int mode) : mode(mode) {}
  sfpi_inline constexpr operator int() const { return mode; }
  int mode;
};

namespace impl_ {

// Stochastic rounding draws a random number, so it keeps its place in the program.
sfpi_inline Value rounding(uint32_t word, RoundMode mode, Value value) {
  if (mode == RoundMode::NearestStochastic) return DOJIX_PLACEHOLDER("ordered d:c", word, value);
  return DOJIX_PLACEHOLDER("pure d:c", word, value);
}

sfpi_inline Value rounded(const vVal& vector, uint32_t conversion, RoundMode mode, uint32_t shift = 0) {
  return rounding(TT_OP_SFP_STOCH_RND(mode, shift, 0, 0, 0, conversion), mode, vector.get());
}

sfpi_inline vSMag int_to_smag(vInt number) {
  return as<vSMag>(instruction(TT_OP_SFPCAST(0, 0, SFPCAST_MOD1_INT32_TO_SM32), number));
}

// SFPCAST alone would make the least integer of -0.
sfpi_inline vInt smag_to_int(vSMag number) {
  const vInt sign = as<vInt>(number) >> 31;
  return (instruction(TT_OP_SFPSETSGN(0, 0, 0, 1), as<vInt>(number)) ^ sign) - sign;
}

template <typename To>
consteval uint32_t narrowing() {
  if (std::same_as<To, vFloat16a>) return SFPSTOCHRND_MOD1_FP32_TO_FP16A;
  if (std::same_as<To, vFloat16b>) return SFPSTOCHRND_MOD1_FP32_TO_FP16B;
  if (std::same_as<To, vUInt8>) return SFPSTOCHRND_MOD1_FP32_TO_UINT8;
  if (std::same_as<To, vUInt16>) return SFPSTOCHRND_MOD1_FP32_TO_UINT16;
  if (std::same_as<To, vSMag8>) return SFPSTOCHRND_MOD1_FP32_TO_SMAG8;
  return std::same_as<To, vSMag16> ? SFPSTOCHRND_MOD1_FP32_TO_SMAG16 : ~0u;
}

}  // namespace impl_

// The operand is a sign and a magnitude, whatever its type.
sfpi_inline vFloat int32_to_float(const impl_::Operand auto& number, RoundMode mode = RoundMode::NearestStochastic) {
  const uint32_t word = TT_OP_SFPCAST(0, 0, mode == RoundMode::NearestStochastic);
  if constexpr (requires { number.get(); }) return impl_::rounding(word, mode, number.get());
  else return int32_to_float(vInt(number), mode);
}

template <impl_::Vector To>
sfpi_inline To convert(const impl_::Operand auto& operand, RoundMode mode = RoundMode::NearestStochastic) {
  auto value = impl_::vector_from(operand);
  using From = decltype(value);
  if constexpr (std::derived_from<From, To>) {
    return value;
  } else if constexpr (std::derived_from<From, vFloat>) {
    static_assert(impl_::narrowing<To>() != ~0u, "a vFloat converts only to the types of 8 and 16 bits");
    return impl_::rounded(value, impl_::narrowing<To>(), mode);
  } else if constexpr (std::same_as<From, vInt>) {
    return convert<To>(impl_::int_to_smag(value), mode);
  } else if constexpr (std::derived_from<To, vFloat>) {
    return convert<To>(int32_to_float(value, mode), mode);
  } else {
    static_assert(std::same_as<To, vInt> || std::same_as<To, vSMag>, "an integer converts only to vInt, vSMag or a float");
    if constexpr (std::derived_from<From, vSMag>) return impl_::smag_to_int(value);
    else return as<To>(value);
  }
}

// Those that give an integer give a sign and a magnitude.
#define DOJIX_FROM_FLOAT(name, Result, conversion)                                          \
  sfpi_inline Result name(vFloat number, RoundMode mode = RoundMode::NearestStochastic) {   \
    return impl_::rounded(number, SFPSTOCHRND_MOD1_FP32_TO_##conversion, mode);             \
  }
DOJIX_FROM_FLOAT(float_to_fp16a, vFloat, FP16A)
DOJIX_FROM_FLOAT(float_to_fp16b, vFloat, FP16B)
DOJIX_FROM_FLOAT(float_to_uint8, vUInt, UINT8)
DOJIX_FROM_FLOAT(float_to_int8, vInt, INT8)
DOJIX_FROM_FLOAT(float_to_uint16, vUInt, UINT16)
DOJIX_FROM_FLOAT(float_to_int16, vInt, INT16)
#undef DOJIX_FROM_FLOAT

#define DOJIX_FROM_INTEGER(name, Result, conversion)                                                      \
  sfpi_inline Result name(vInt number, unsigned shift, RoundMode mode = RoundMode::NearestStochastic) {   \
    return impl_::rounded(number, conversion | SFPSTOCHRND_MOD1_IMM8, mode, shift & 31);                  \
  }                                                                                                       \
  sfpi_inline Result name(vInt number, vUInt shift, RoundMode mode = RoundMode::NearestStochastic) {      \
    return DOJIX_PLACEHOLDER("ordered d:cb", TT_OP_SFP_STOCH_RND(mode, 0, 0, 0, 0, conversion), number.get(), shift.get()); \
  }
DOJIX_FROM_INTEGER(int32_to_uint8, vUInt, SFPSTOCHRND_MOD1_INT32_TO_UINT8)
DOJIX_FROM_INTEGER(int32_to_int8, vInt, SFPSTOCHRND_MOD1_INT32_TO_INT8)
#undef DOJIX_FROM_INTEGER

}  // namespace sfpi
