// What SFPI compiles to at first: `asm` statements that stand for operations on vectors.
//
// Their results are only names. After Clang has inlined and unrolled, sim/metal/build/sfpi chooses instructions and
// registers for them. One that reaches the unpack processor, which has no way to the vector unit, is an illegal call.
//
// A placeholder has a name, two scalars whose sum is its word, and vectors. Some names go on to give the *places* of
// their results, a colon, and those of their operands: the fields va to vd as `a` to `d`, a load's register as `l`, or
// a digit for a fixed register.
//
//   pure, ordered, load, store   The word is an instruction, with 0 for its registers. Nothing moves past `ordered`.
//   part                         The next result of the instruction whose first result it takes.
//   raw                          The word is a whole instruction.
//   step, launch                 Moves the Dst counter by the word; starts code that may fill spare registers.
//   constant, undefined          The word in each lane; any value.
//   add, multiply, mad, negate, iadd, isub, xor
//   assign                       Its second operand in the lanes that are enabled, and its first in the others.
//   read, write, configure       The register whose number is the word; SFPCONFIG.
//   greater, equal, and, not     Conditions. The order is that of sign-magnitude integers, and of floats.
//   if, chain, test, else, end   The parts of a `v_if`. `chain` is an `if` that ends along with the one before.
#pragma once

#include <dojix/calls.h>
#include <dojix/sfpi/macros.h>

#define DOJIX_VECTOR_OPERAND(vector) , "r"((vector).name)
#define DOJIX_VECTORS_1(a, ...) DOJIX_VECTOR_OPERAND(a) __VA_OPT__(DOJIX_VECTORS_2(__VA_ARGS__))
#define DOJIX_VECTORS_2(a, ...) DOJIX_VECTOR_OPERAND(a) __VA_OPT__(DOJIX_VECTORS_3(__VA_ARGS__))
#define DOJIX_VECTORS_3(a, ...) DOJIX_VECTOR_OPERAND(a) __VA_OPT__(DOJIX_VECTORS_4(__VA_ARGS__))
#define DOJIX_VECTORS_4(a, ...) DOJIX_VECTOR_OPERAND(a) __VA_OPT__(DOJIX_VECTORS_5(__VA_ARGS__))
#define DOJIX_VECTORS_5(a, ...) DOJIX_VECTOR_OPERAND(a) __VA_OPT__(DOJIX_VECTORS_6(__VA_ARGS__))
#define DOJIX_VECTORS_6(a, ...) DOJIX_VECTOR_OPERAND(a) __VA_OPT__(DOJIX_VECTORS_7(__VA_ARGS__))
#define DOJIX_VECTORS_7(a, ...) DOJIX_VECTOR_OPERAND(a) __VA_OPT__(DOJIX_VECTOR_OPERAND(__VA_ARGS__))

#define DOJIX_PLACEHOLDER_OF_SUM(text, word, addend, ...)                                              \
  ({                                                                                                   \
    uint32_t dojix_name;                                                                               \
    asm volatile(".insn r CUSTOM_3, 7, 0, zero, zero, zero # sfpi " text                               \
                 : "=r"(dojix_name)                                                                    \
                 : "r"(uint32_t(word)), "r"(uint32_t(addend)) __VA_OPT__(DOJIX_VECTORS_1(__VA_ARGS__))); \
    ::dojix::vector::Value{dojix_name};                                                                \
  })
#define DOJIX_PLACEHOLDER(text, word, ...) DOJIX_PLACEHOLDER_OF_SUM(text, word, 0 __VA_OPT__(, ) __VA_ARGS__)

namespace dojix::vector {

// 32 lanes of 32 bits, or a condition on them.
struct Value {
  uint32_t name;
};

// Gives the vector unit an instruction, whose registers are the caller's to choose.
DOJIX_INLINE void issue(uint32_t instruction) { DOJIX_PLACEHOLDER("raw", instruction); }

}  // namespace dojix::vector
