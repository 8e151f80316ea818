// Gives the matrix unit its instructions: see hw/tensix/math/ports.py.
#pragma once

#include <dojix/compute/tiles.h>

namespace dojix::compute {

constexpr Free FREE_A{.a = true}, FREE_B{.b = true}, FREE_BOTH{.a = true, .b = true};

constexpr uint32_t last_phase(MathFidelity fidelity) { return fidelity == LoFi ? 0 : fidelity - 1; }
constexpr uint32_t LAST_PHASE = last_phase(MATH_FIDELITY);

// Values of `skipped_faces`.
constexpr uint32_t RIGHT_FACES = 0b1010, ALL_BUT_LAST_FACE = 0b0111;

// `setup` is what the instruction needs of the last init, on a card.
template <Setup setup>
DOJIX_INLINE void matrix(uint32_t dst, MatrixInstruction instruction) {
  if constexpr (on_math) command<Group::MATH, MathOp::MATRIX, needing(setup)>(dst, instruction.bits());
}

// Whether arithmetic on these two buffers is on integers. It cannot be on one of each kind.
DOJIX_INLINE bool are_integers(uint32_t cb_a, uint32_t cb_b) {
  if constexpr (!any_buffer([](Buffer each) { return is_byte_format(each.format); })) return false;
  const bool integers = is_byte_format(buffer(cb_a).format);
  if (on_unpack && integers != is_byte_format(buffer(cb_b).format)) [[unlikely]] raise(Cause::BAD_FORMAT, cb_b);
  return integers;
}

// How much of a word each Src holds on a card, which follows from the format that it was last given.
static Cut src_a_cut, src_b_cut;

DOJIX_INLINE void set_src_formats(Formats formats) {
  const auto cut = [](uint32_t name) __attribute__((always_inline)) {
    const DataFormat format = buffer(name - 1).format;
    if (is_integer(format)) return Cut::WHOLE;
    return floats_are_fp16 || is_word_format(format) ? Cut::TF32 : Cut::BF16;
  };
  if constexpr (on_math && DST_ACCUM_MODE) {
    if (formats.a) src_a_cut = cut(formats.a);
    if (formats.b) src_b_cut = cut(formats.b);
  }
}

}  // namespace dojix::compute
