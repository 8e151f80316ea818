// Writes instructions for the vector unit. Each works on one face, of 256 elements, and takes 8 cycles.
//
//   each_face(tile, [](Face f) {
//     f.set(R0, mul(DST, number(0.5f)));
//     f.set(DST, fma(R0, R0, -ONE));
//   });
//
// All of it folds to constants. On the unpack and pack processors it compiles to nothing.
#pragma once

#include <dojix/calls.h>

namespace ckernel {

// The faces that a function reaches: the top two, the left two, all, or for any other mode, the first.
namespace modes {
enum VectorMode { None = 0, R = 1, C = 2, RC = 4, RC_custom = 6, Invalid = 0xFF };
}

// v0.81 scopes the modes, and so its kernels are free to have an `R` or a `C` of their own.
using modes::VectorMode;
#if DOJIX_RELEASE == 67
using enum modes::VectorMode;
#endif

}  // namespace ckernel

// Fails the build if the compiler can tell that `condition` is false.
#define DOJIX_REFUSE_UNLESS(condition, refusal) \
  if (__builtin_constant_p(condition) && !(condition)) refusal()

namespace dojix::vector {

[[gnu::error("a vector instruction has one scalar, negates only a and c, and swaps only a register in a")]]
void no_such_instruction();
[[gnu::error("a vector instruction writes a register or DST")]] void no_such_target();

struct Operand {
  Source source = Source::ZERO;
  uint32_t scalar = 0;
  bool negated = false, swaps = false;
  uint32_t swap_bit = 0;

  DOJIX_INLINE constexpr bool is_register() const { return uint32_t(source) < REGISTERS; }
  DOJIX_INLINE constexpr bool is_scalar() const { return source == Source::SCALAR; }
  // Flips the top bit.
  DOJIX_INLINE constexpr Operand operator-() const { return {source, scalar, !negated, swaps, swap_bit}; }
  // Element 16 × row + column is read from the one whose number differs in `bit`.
  DOJIX_INLINE constexpr Operand swapped(uint32_t bit) const { return {source, scalar, negated, true, bit}; }
};

constexpr Operand R0{Source::R0}, R1{Source::R1}, R2{Source::R2}, R3{Source::R3};
constexpr Operand R4{Source::R4}, R5{Source::R5}, R6{Source::R6}, R7{Source::R7};
constexpr Operand ZERO{Source::ZERO}, ONE{Source::ONE}, SRC_A{Source::SRC_A}, SRC_B{Source::SRC_B};
constexpr Operand DST{Source::DST}, DST_OR_LEAST{Source::DST_OR_LEAST};

DOJIX_INLINE constexpr Operand reg(uint32_t index) { return {Source(index)}; }
// An instruction's one scalar, which need not be a constant.
DOJIX_INLINE constexpr Operand bits(uint32_t word) { return {Source::SCALAR, word}; }
DOJIX_INLINE constexpr Operand number(float value) { return bits(__builtin_bit_cast(uint32_t, value)); }

struct Operation {
  VectorOp op;
  Operand a, b, c = ZERO;
  Keep keep = Keep::ALL;
  Free free{};

  DOJIX_INLINE constexpr Operation keeping(Keep kept) const { return {op, a, b, c, kept, free}; }
  DOJIX_INLINE constexpr Operation freeing(Free freed) const { return {op, a, b, c, keep, freed}; }
};

#define DOJIX_BINARY(name, OP) \
  DOJIX_INLINE constexpr Operation name(Operand a, Operand b) { return {VectorOp::OP, a, b}; }
DOJIX_BINARY(minimum, MINIMUM)
DOJIX_BINARY(maximum, MAXIMUM)
DOJIX_BINARY(equal, EQUAL)
DOJIX_BINARY(less, LESS)
DOJIX_BINARY(less_equal, LESS_EQUAL)
DOJIX_BINARY(bit_and, AND)
DOJIX_BINARY(bit_or, OR)
DOJIX_BINARY(bit_xor, XOR)
DOJIX_BINARY(add_int, ADD_INT)
DOJIX_BINARY(subtract_int, SUBTRACT_INT)
DOJIX_BINARY(less_int, LESS_INT)
DOJIX_BINARY(shift_left, SHIFT_LEFT)
DOJIX_BINARY(shift_right, SHIFT_RIGHT)
DOJIX_BINARY(shift_right_signed, SHIFT_RIGHT_SIGNED)
#undef DOJIX_BINARY

DOJIX_INLINE constexpr Operation fma(Operand a, Operand b, Operand c) { return {VectorOp::FMA, a, b, c}; }
DOJIX_INLINE constexpr Operation add(Operand a, Operand b) { return fma(a, ONE, b); }
DOJIX_INLINE constexpr Operation sub(Operand a, Operand b) { return fma(a, ONE, -b); }
// Adding −0 changes nothing, not even the sign of a zero.
DOJIX_INLINE constexpr Operation mul(Operand a, Operand b) { return fma(a, b, -ZERO); }
DOJIX_INLINE constexpr Operation copy(Operand a) { return bit_or(a, ZERO); }
// Each bit from `a` where `mask` has a 1, and otherwise from `b`.
DOJIX_INLINE constexpr Operation select(Operand mask, Operand a, Operand b) { return {VectorOp::SELECT, a, b, mask}; }

// A face of Src A, of Src B and of both Dst tiles. A register holds one face, of any number.
struct Face {
  uint32_t index = 0;

  DOJIX_INLINE void set(Operand target, Operand value) const { set(target, copy(value)); }

  DOJIX_INLINE void set(Operand target, Operation what) const {
    const auto [op, a, b, c, keep, free] = what;
    const bool to_dst = target.source == Source::DST;
    const bool legal = a.is_scalar() + b.is_scalar() + c.is_scalar() <= 1 && !b.negated && !b.swaps && !c.swaps &&
                       (!a.swaps || a.is_register());
    const bool writable = to_dst || target.is_register();
    DOJIX_REFUSE_UNLESS(legal, no_such_instruction);
    DOJIX_REFUSE_UNLESS(writable, no_such_target);
    // An instruction that stays among the registers is the same word for every face.
    const bool placed = to_dst || a.source >= Source::SRC_A || b.source >= Source::SRC_A || c.source >= Source::SRC_A;
    const Instruction instruction{
        .face = placed ? index : 0,
        .op = op,
        .a = a.source,
        .b = b.source,
        .c = c.source,
        .negate_a = a.negated,
        .negate_c = c.negated,
        .swaps = a.swaps,
        .swap_bit = a.swap_bit,
        .keep = keep,
        .register_ = to_dst ? 0 : uint32_t(target.source),
        .to_dst = to_dst,
        .free = free,
    };
    if constexpr (processor == Processor::MATH) {
      command<Group::MATH, MathOp::VECTOR>(instruction.bits(), a.scalar | b.scalar | c.scalar);
    }
  }
};

// Chooses the tile that DST reads, and the one that it writes, for later instructions.
template <uint32_t tagged = 0>
DOJIX_INLINE void choose_tiles(uint32_t read, uint32_t written) {
  if constexpr (processor == Processor::MATH) command<Group::MATH, MathOp::TILES, tagged>(read, written);
}

// Runs `steps(Face)` for each face in `mode`. It stays a loop, to spare the instruction cache.
template <typename Steps>
[[gnu::flatten]] DOJIX_INLINE void for_faces(int mode, Steps steps) {
  if constexpr (processor == Processor::MATH) {
    using enum ckernel::VectorMode;
    const uint32_t end = mode == RC || mode == C ? FACES : mode == R ? 2 : 1;
#pragma nounroll
    for (uint32_t index = 0; index < end; index += mode == C ? 2 : 1) steps(Face{index});
  }
}

// The same, with DST as one tile that is changed in place.
template <uint32_t tagged = 0, typename Steps>
DOJIX_INLINE void each_face(uint32_t tile, Steps steps, int mode = ckernel::VectorMode::RC) {
  choose_tiles<tagged>(tile, tile);
  for_faces(mode, steps);
}

// Combines the elements of register `x` whose numbers differ only in the bits from `first` to before `end`, and
// leaves the result in each of them. Bits 0 to 3 run along a row, and 4 to 7 down a column.
template <Operation combine(Operand, Operand)>
DOJIX_INLINE void fold(Operand x, uint32_t first, uint32_t end) {
#pragma unroll
  for (uint32_t bit = first; bit < end; bit++) Face{}.set(x, combine(x.swapped(bit), x));
}

constexpr uint32_t COLUMN_BITS = 4, ELEMENT_BITS = 8;

}  // namespace dojix::vector
