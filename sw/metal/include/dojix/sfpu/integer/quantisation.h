// Metalium's affine quantisation to 8 bits, and its inverse. The second tile holds the scales.
#pragma once

#include <dojix/sfpu/integer/casts.h>

namespace dojix::vector::integer {

// What an init chooses for the calls that follow.
struct Quantisation {
  float zero_point = 0;
  bool is_unsigned = false;
};
inline Quantisation quantising, requantising, dequantising;

// A two's complement byte counts as its value plus 128, which the caller's zero point makes up for.
template <DataFormat in>
DOJIX_INLINE vFloat real_value(VectorOf<in> x) {
  if constexpr (in == DataFormat::Int8) return int32_to_float(x ^ 0x80, RoundMode::Nearest);
  else if constexpr (in == INT32) return to_float(x);
  else return x;
}

// The unit rounds to a magnitude of 8 bits, or to a sign and a magnitude of 7.
template <DataFormat in, DataFormat out>
DOJIX_INLINE void quantise(Tiles<3> tiles, Quantisation chosen) {
  const float zero_point = chosen.zero_point;
  map<Init::QUANTISE, in, DataFormat::Float32, INT32>(tiles, [=](VectorOf<in> x, vFloat scale) -> vInt {
    const vFloat offset = out == DataFormat::Int8 ? vFloat(zero_point) + 128.0f : vFloat(zero_point);
    const vFloat real = mad(real_value<in>(x), scale, offset);
    if constexpr (out == DataFormat::Int8) return float_to_uint8(sfpi::max(real, 0.0f), RoundMode::Nearest) ^ 0x80;
    else if constexpr (out == DataFormat::UInt8) return float_to_uint8(real, RoundMode::Nearest);
    else return convert<vInt>(convert<vSMag8>(real, RoundMode::Nearest));
  });
}

template <DataFormat in>
DOJIX_INLINE void quantise_as_chosen(Tiles<3> tiles, Quantisation chosen) {
  if (chosen.is_unsigned) quantise<in, DataFormat::UInt8>(tiles, chosen);
  else quantise<in, INT32>(tiles, chosen);
}

template <DataFormat in>
DOJIX_INLINE void dequantise(Tiles<3> tiles, Quantisation chosen) {
  const float zero_point = chosen.zero_point;
  map<Init::QUANTISE, in, DataFormat::Float32, DataFormat::Float32>(
      tiles, [=](VectorOf<in> x, vFloat scale) { return (real_value<in>(x) + zero_point) * scale; });
}

}  // namespace dojix::vector::integer

#define DOJIX_QUANTISATION_INIT(name, state, is_unsigned) \
  template <auto...>                                      \
  ALWI void name##_tile_init(ScalarBits zero_point) {     \
    initialise<Init::QUANTISE>();                         \
    integer::state = {zero_point.number(), is_unsigned};  \
  }
#define DOJIX_QUANTISATION(name, state, ...)                               \
  DOJIX_QUANTISATION_INIT(name, state, false)                              \
  template <auto...>                                                       \
  ALWI void name##_tile(uint32_t values, uint32_t scales, uint32_t out) {  \
    integer::__VA_ARGS__(Tiles{values, scales, out}, integer::state); \
  }

namespace dojix::vector::api {

DOJIX_QUANTISATION(quant, quantising, quantise_as_chosen<DataFormat::Float32>)
DOJIX_QUANTISATION(quant_int8, quantising, quantise<DataFormat::Float32, DataFormat::Int8>)
DOJIX_QUANTISATION_INIT(quant_uint8, quantising, true)

DOJIX_QUANTISATION(requant, requantising, quantise_as_chosen<DataFormat::Int32>)
DOJIX_QUANTISATION(requant_int8, requantising, quantise<DataFormat::Int32, DataFormat::Int8>)
DOJIX_QUANTISATION_INIT(requant_uint8, requantising, true)

DOJIX_QUANTISATION(requant_int8_in, requantising, quantise_as_chosen<DataFormat::Int8>)
DOJIX_QUANTISATION(requant_int8_in_int8_out, requantising, quantise<DataFormat::Int8, DataFormat::Int8>)
DOJIX_QUANTISATION_INIT(requant_int8_in_uint8_out, requantising, true)

DOJIX_QUANTISATION(dequant, dequantising, dequantise<DataFormat::Int32>)
DOJIX_QUANTISATION(dequant_int8, dequantising, dequantise<DataFormat::Int8>)

}  // namespace dojix::vector::api

#undef DOJIX_QUANTISATION
#undef DOJIX_QUANTISATION_INIT
