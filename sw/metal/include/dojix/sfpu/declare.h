// Gives SFPI code the form of Metalium's vector functions.
//
// A function's tag, and its init's note, tell the host which `VectorSetup` a card would need, or have: see
// sim/metal/build/vector_setups.py.
#pragma once

#include <api/compute/common.h>
#include <dojix/notes.h>
#include <dojix/sfpi/launch.h>
#include <dojix/sfpu/options.h>
#include <lltt.h>

namespace dojix::vector {

using namespace sfpi;
using sfpi::DataLayout;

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
  DOJIX_INLINE constexpr float number() const { return __builtin_bit_cast(float, word); }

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

template <Init setup, Processor on = Processor::MATH>
DOJIX_INLINE void note_init() {
  if constexpr (processor == on) note(Note::VECTOR_INIT, 0, uint32_t(setup));
}

template <Init setup, Processor on = Processor::MATH>
DOJIX_INLINE void initialise() {
  if constexpr (processor == on) {
    note_init<setup, on>();
    reset_thread();
  }
}

// The tag of a function's choice of tiles.
consteval uint32_t needing(Init setup) { return tag(Tag::VECTOR, uint32_t(setup)); }
constexpr uint32_t NEEDS_NOTHING = needing(Init::PLAIN);

// The kernel's names. From in here, no name of the kernel's own hides one of ours.
namespace api {}

}  // namespace dojix::vector

namespace ckernel {
using namespace dojix::vector::api;
}

#define DOJIX_OPTION(index, otherwise) (option<index, options...>(otherwise))
#define DOJIX_WIDE(index) DOJIX_OPTION(index, DST_ACCUM_MODE)

// The `Init` may depend on the template's arguments.
#define DOJIX_INIT(name) DOJIX_INIT_WITH(name, Init::PLAIN)
#define DOJIX_INIT_WITH(name, setup)                                                                    \
  template <auto... options>                                                                            \
  ALWI void name##_init() {                                                                             \
    initialise<setup>();                                                                                \
  }
