// Gives steps on a face the form of Metalium's vector functions.
//
// Their template arguments choose among the silicon's approximations, and their inits load its constants. Here
// there is one method, whose constants are in its instructions. So both only tell the host which `VectorSetup` a
// card would have, or need: see sim/metal/build/vector_setups.py.
#pragma once

#include <api/compute/common.h>
#include <dojix/notes.h>
#include <dojix/sfpu/options.h>
#include <dojix/sfpu/steps.h>

namespace dojix::vector {

// Not constexpr, so that its name is in the compiler's message.
void a_scalar_operand_is_the_bits_of_a_float();

// Metalium's uint32_t. A float would become an integer on the way in, so only 0.0, which survives that, is taken.
struct ScalarBits {
  template <std::convertible_to<uint32_t> Word>
    requires(!std::floating_point<Word>)
  DOJIX_INLINE constexpr ScalarBits(Word word) : word(word) {}

  consteval ScalarBits(double zero) {
    if (zero != 0) a_scalar_operand_is_the_bits_of_a_float();
  }

  DOJIX_INLINE constexpr operator uint32_t() const { return word; }

  uint32_t word = 0;
};

// One of a function's template arguments, or its default.
template <size_t index, auto... options>
consteval uint32_t option(uint32_t otherwise) {
  const uint32_t values[] = {uint32_t(options)..., 0};
  return index < sizeof...(options) ? values[index] : otherwise;
}

using Init = VectorSetup;

// Where the two releases give one spelling different meanings, the device's decides.
constexpr bool IS_V0_67 = DOJIX_RELEASE == 67;

template <Init setup>
DOJIX_INLINE void note_init() {
  if constexpr (processor == Processor::MATH) note(Note::VECTOR_INIT, 0, uint32_t(setup));
}

// The tag of a function's choice of tiles.
consteval uint32_t needing(Init setup) { return tag(Tag::VECTOR, uint32_t(setup)); }
constexpr uint32_t NEEDS_NOTHING = needing(Init::PLAIN);

// Makes `mask` all ones for the elements whose number has none of the bits in `clear`, and 0 for the others.
DOJIX_INLINE void mark_elements(Operand mask, uint32_t clear) {
  Face{}.set(mask, copy(bits(~0u)).keeping(Keep::FIRST));
#pragma unroll
  for (uint32_t bit = 0; bit < ELEMENT_BITS; bit++) {
    if (!(clear >> bit & 1)) fold<bit_or>(mask, bit, bit + 1);
  }
}

// Runs `steps` with a face of tile `first` in R0, and DST as tile `second` to read and tile `out` to write.
template <uint32_t tagged, typename Steps>
DOJIX_INLINE void each_pair(uint32_t first, uint32_t second, uint32_t out, Steps steps, int mode = ckernel::VectorMode::RC) {
  for_faces(mode, [&](Face f) {
    choose_tiles<tagged>(first, out);
    f.set(R0, DST);
    choose_tiles(second, out);
    steps(f);
  });
}

// 1.0 where `condition` holds, and otherwise 0.
DOJIX_INLINE void truth(Face f, Operation condition, bool holds = true) {
  f.set(R7, condition);
  f.set(DST, holds ? select(R7, ONE, ZERO) : select(R7, ZERO, ONE));
}

// The kernel's names. From in here, no name of the kernel's own hides one of ours.
namespace api {}

}  // namespace dojix::vector

namespace ckernel {
using namespace dojix::vector::api;
}

// Each macro has a form that ends in _WITH and takes an `Init`, which may depend on the template's arguments.
#define DOJIX_OPTION(index, otherwise) (option<index, options...>(otherwise))
#define DOJIX_WIDE(index) DOJIX_OPTION(index, DST_ACCUM_MODE)

#define DOJIX_INIT(name) DOJIX_INIT_WITH(name, Init::PLAIN)
#define DOJIX_INIT_WITH(name, setup)                                                                    \
  template <auto... options>                                                                            \
  ALWI void name##_init() {                                                                             \
    note_init<setup>();                                                                                 \
  }

// The steps are on `Face f`, with the tile as DST.
#define DOJIX_UNARY(name, ...) DOJIX_UNARY_WITH(name, Init::PLAIN, __VA_ARGS__)
#define DOJIX_UNARY_WITH(name, setup, ...)                                                              \
  DOJIX_INIT_WITH(name, setup)                                                                          \
  template <auto... options>                                                                            \
  ALWI void name(uint32_t dst) {                                                                        \
    each_face<needing(setup)>(dst, [&](Face f) { __VA_ARGS__; });                                       \
  }

// The same, with an operand `s`.
#define DOJIX_SCALAR(name, ...) DOJIX_SCALAR_WITH(name, Init::PLAIN, __VA_ARGS__)
#define DOJIX_SCALAR_WITH(name, setup, ...)                                                             \
  DOJIX_INIT_WITH(name, setup)                                                                          \
  template <auto... options>                                                                            \
  ALWI void name(uint32_t dst, ScalarBits scalar) {                                                     \
    each_face<needing(setup)>(dst, [&](Face f) {                                                        \
      const Operand s = bits(scalar);                                                                   \
      __VA_ARGS__;                                                                                      \
    });                                                                                                 \
  }

// The steps take R0 and DST to DST. The older form has no `out`, and overwrites the first tile.
#define DOJIX_PAIR(name, ...) DOJIX_PAIR_WITH(name, Init::PLAIN, __VA_ARGS__)
#define DOJIX_PAIR_WITH(name, setup, ...)                                                               \
  DOJIX_INIT_WITH(name, setup)                                                                          \
  template <auto... options>                                                                            \
  ALWI void name(uint32_t first, uint32_t second, uint32_t out, int mode = ckernel::VectorMode::RC) {   \
    each_pair<needing(setup)>(first, second, out, [&](Face f) { __VA_ARGS__; }, mode);                  \
  }                                                                                                     \
  template <auto... options>                                                                            \
  ALWI void name(uint32_t first, uint32_t second) {                                                     \
    name<options...>(first, second, first);                                                             \
  }
