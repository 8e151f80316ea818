// The forms of Metalium's floating-point functions.
//
// Each of ours loads what it needs when it is called, so that it is right without its init. It changes the unit's
// constants and macros only where a card's init does, so a kernel's own SFPI can keep its state as it would there.
#pragma once

#include <dojix/sfpu/integer/formats.h>
#include <dojix/sfpu/math/steps.h>

namespace dojix::vector {

using ckernel::VectorMode;

template <Init setup, Processor on = Processor::MATH>
DOJIX_INLINE void each_short(auto where, auto&& f, int mode = VectorMode::RC) {
  each_vector<needing(setup), on>(where, f, mode);
}

// A long function has registers for two vectors at most, and more copies of it would fill the instruction cache.
template <Init setup, Processor on = Processor::MATH>
DOJIX_INLINE void each_long(auto where, auto&& f, int mode = VectorMode::RC) {
  each_vector<needing(setup), on, vFloat, 2>(where, f, mode);
}

// For a function that has Newton's steps on a card only if it is not approximate.
consteval Init newton_setup(bool approx) { return approx ? Init::PLAIN : Init::NEWTON; }
consteval Init log_setup(bool wide) { return wide ? Init::LOG_WIDE : Init::LOG_NARROW; }

// The format as which an element of `format` moves with all its bits. A store of a float would flush a small integer.
template <DataFormat format>
constexpr DataFormat CARRIER =
    format == DataFormat::UInt16 ? format : DST_ACCUM_MODE ? DataFormat::Int32 : DataFormat::Float32;

template <DataFormat format>
using WordOf = integer::VectorOf<CARRIER<format>>;

// The last tile takes f of the others' words.
template <Init setup, DataFormat format, size_t count>
[[gnu::flatten]] DOJIX_INLINE void each_word(Tiles<count> tiles, auto&& f) {
  const auto one = [&]<size_t... inputs> [[gnu::always_inline, gnu::flatten]] (std::index_sequence<inputs...>) {
    integer::write<CARRIER<format>>(vector_of(tiles.numbers[count - 1], 0),
                                    f(integer::read<CARRIER<format>>(vector_of(tiles.numbers[inputs], 0))...));
  };
  integer::each_place<setup>(tiles, [&] { one(std::make_index_sequence<count - 1>()); });
}

}  // namespace dojix::vector

// The result is an expression in the vectors x, y and z, in the parameters, and in `wide`, which is the template's
// argument number `wide_at`. `each` is `each_short` or `each_long`.
#define DOJIX_FLOAT_ON(on, each, name, init, wide_at, setup, parameters, tiles, vectors, mode, ...) \
  template <auto... options>                                                                        \
  ALWI void init() {                                                                                \
    initialise<setup, Processor::on>();                                                             \
  }                                                                                                 \
  template <auto... options>                                                                        \
  ALWI void name parameters {                                                                       \
    [[maybe_unused]] constexpr bool wide = DOJIX_WIDE(wide_at);                                     \
    each<setup, Processor::on>(tiles, [&] vectors -> vFloat { return __VA_ARGS__; }, mode);         \
  }

// Of tile `dst`.
#define DOJIX_OF_ONE(each, name, wide_at, setup, parameters, ...) \
  DOJIX_FLOAT_ON(MATH, each, name, name##_init, wide_at, setup, parameters, dst, (vFloat x), VectorMode::RC, __VA_ARGS__)

// The two commonest kinds: a few instructions whose result a 16-bit Dst truncates, and many whose result is rounded.
#define DOJIX_SIMPLE(name, setup, parameters, ...) DOJIX_OF_ONE(each_short, name, 0, setup, parameters, __VA_ARGS__)
#define DOJIX_ROUNDED(name, wide_at, setup, parameters, ...) \
  DOJIX_OF_ONE(each_long, name, wide_at, setup, parameters, math::rounded<wide>(__VA_ARGS__))

// Of tile `dst`, both as `name` and, on the pack processor, as `name_pack`.
#define DOJIX_ON_BOTH(each, name, setup, parameters, ...)     \
  DOJIX_OF_ONE(each, name, 0, setup, parameters, __VA_ARGS__) \
  DOJIX_FLOAT_ON(PACK, each, name##_pack, name##_init_pack, 0, setup, parameters, dst, (vFloat x), \
                 VectorMode::RC, __VA_ARGS__)

// Of two tiles. The older form has no `out`, and overwrites the first.
#define DOJIX_OF_TWO(each, name, wide_at, setup, ...)                                       \
  DOJIX_FLOAT_ON(MATH, each, name, name##_init, wide_at, setup,                             \
                 (uint32_t first, uint32_t second, uint32_t out, int mode = VectorMode::RC), \
                 (Tiles{first, second, out}), (vFloat x, vFloat y), mode, __VA_ARGS__)      \
  template <auto... options>                                                                \
  ALWI void name(uint32_t first, uint32_t second) {                                         \
    name<options...>(first, second, first);                                                 \
  }

// Of three tiles. `more` is any further parameters, each after a comma.
#define DOJIX_OF_THREE(each, name, wide_at, setup, more, ...)                                       \
  DOJIX_FLOAT_ON(MATH, each, name, name##_init, wide_at, setup,                                     \
                 (uint32_t first, uint32_t second, uint32_t third, uint32_t out DOJIX_UNWRAP more), \
                 (Tiles{first, second, third, out}), (vFloat x, vFloat y, vFloat z), VectorMode::RC, __VA_ARGS__)
#define DOJIX_UNWRAP(...) __VA_ARGS__
