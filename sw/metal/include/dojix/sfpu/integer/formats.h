// How Dst holds each format, and the forms of Metalium's functions of integers.
#pragma once

#include <dojix/sfpu/declare.h>

namespace dojix::vector::integer {

[[gnu::error("integers in Dst need fp32_dest_acc_en, unless they are UInt16")]] void narrow_dst();

template <DataFormat format>
using VectorOf = std::conditional_t<!is_integer_format(format), vFloat,
                                    std::conditional_t<format == DataFormat::Int32, vInt, vUInt>>;

// A 32-bit Dst gets a UInt16 from the unpacker in the low half of a word, and gives the packer the high half.
template <DataFormat format>
DOJIX_INLINE VectorOf<format> read(const auto& place) {
  if constexpr (format == DataFormat::UInt16 && !DST_ACCUM_MODE) {
    return place.template mode<sfpi::DataLayout::U16>();
  } else {
    if (is_integer_format(format) && !DST_ACCUM_MODE) narrow_dst();
    const VectorOf<format> word = place;
    if constexpr (format == DataFormat::UInt16) return word & 0xFFFF;
    else return word;
  }
}

// So a UInt16 goes to both halves, where it can be either packed or read again.
template <DataFormat format>
DOJIX_INLINE void write(const auto& place, const VectorOf<format>& value) {
  if constexpr (format != DataFormat::UInt16) {
    if (is_integer_format(format) && !DST_ACCUM_MODE) narrow_dst();
    place = value;
  } else if constexpr (DST_ACCUM_MODE) {
    const vUInt high = value << 16;
    place = high | high >> 16;
  } else {
    place.template mode<sfpi::DataLayout::U16>() = value;
  }
}

// Runs `body` with `dst_reg[0]` at each vector. A division is too long to unroll far in the instruction cache.
template <Init setup>
[[gnu::flatten]] DOJIX_INLINE void each_place(auto where, auto&& body, int mode = ckernel::VectorMode::RC) {
  each_face<needing(setup)>(where, [&] [[gnu::flatten]] {
    constexpr uint32_t UNROLLED = setup == Init::DIVIDE_INT || setup == Init::GCD || setup == Init::LCM ? 2 : FACE_VECTORS;
#pragma unroll UNROLLED
    for (uint32_t n = 0; n < FACE_VECTORS; n++) {
      body();
      dst_reg++;
    }
  }, mode);
}

// Replaces each vector x of a tile by f(x).
template <Init setup, DataFormat in, DataFormat out = in>
[[gnu::flatten]] DOJIX_INLINE void map(uint32_t tile, auto&& f) {
  each_place<setup>(tile, [&] [[gnu::flatten]] { write<out>(dst_reg[0], f(read<in>(dst_reg[0]))); });
}

// The third tile takes f of the other two.
template <Init setup, DataFormat first, DataFormat second = first, DataFormat out = first>
[[gnu::flatten]] DOJIX_INLINE void map(Tiles<3> tiles, auto&& f, int mode = ckernel::VectorMode::RC) {
  const auto at = [&] [[gnu::always_inline]] (uint32_t operand) { return vector_of(tiles.numbers[operand], 0); };
  each_place<setup>(tiles, [&] [[gnu::flatten]] { write<out>(at(2), f(read<first>(at(0)), read<second>(at(1)))); }, mode);
}

// The format in a function's template arguments, which older Metalium left out.
template <auto format = DataFormat::Int32, auto...>
consteval DataFormat chosen_format() {
  constexpr auto chosen = DataFormat(format);
  static_assert(chosen == DataFormat::Int32 || chosen == DataFormat::UInt32 || chosen == DataFormat::UInt16,
                "a vector function of integers takes only Int32, UInt32 and UInt16");
  return chosen;
}

// For a macro's `format`.
constexpr DataFormat INT32 = DataFormat::Int32, UINT32 = DataFormat::UInt32, UINT16 = DataFormat::UInt16;

}  // namespace dojix::vector::integer

#define DOJIX_CHOSEN chosen_format<options...>()

// A function and its init. The result is an expression of the vector `x`, whose type is `T`.
#define DOJIX_INTEGER(name, setup, format, ...)                          \
  DOJIX_INIT_WITH(name, Init::setup)                                     \
  template <auto... options>                                             \
  ALWI void name(uint32_t dst) {                                         \
    using T = integer::VectorOf<integer::format>;                        \
    integer::map<Init::setup, integer::format>(dst, [](T x) { return T(__VA_ARGS__); }); \
  }

// It is also of the scalar `s`.
#define DOJIX_INTEGER_SCALAR(name, setup, format, ...)                   \
  DOJIX_INIT_WITH(name, Init::setup)                                     \
  template <auto... options>                                             \
  ALWI void name(uint32_t dst, ScalarBits scalar) {                      \
    using T = integer::VectorOf<integer::format>;                        \
    const uint32_t s = scalar;                                           \
    integer::map<Init::setup, integer::format>(dst, [s](T x) { return T(__VA_ARGS__); }); \
  }

// It is of the vectors `x` and `y`. The older form has no `out`, and overwrites the first tile.
#define DOJIX_INTEGER_PAIR(name, setup, format, ...)                                                   \
  DOJIX_INIT_WITH(name, Init::setup)                                                                   \
  template <auto... options>                                                                           \
  ALWI void name(uint32_t first, uint32_t second, uint32_t out, int mode = ckernel::VectorMode::RC) {  \
    using T = integer::VectorOf<integer::format>;                                                      \
    integer::map<Init::setup, integer::format>(Tiles{first, second, out}, [](T x, T y) { return T(__VA_ARGS__); }, mode); \
  }                                                                                                    \
  template <auto... options>                                                                           \
  ALWI void name(uint32_t first, uint32_t second) {                                                    \
    name<options...>(first, second, first);                                                            \
  }
