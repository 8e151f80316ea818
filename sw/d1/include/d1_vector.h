// The D1's own instructions for C, C++ and assembly, and their packed operands. docs/reference/isa.md is the manual.
#pragma once

#include <d1_intrinsics.h>

// A constant that goes into an instruction is checked by D1_CHECK and put in its place by D1_PLACE.
// D1_CUSTOM_n then gives the word n scalar registers.

#ifdef __ASSEMBLER__

#define D1_CHECK(value, most, message) .if ((value) < 0) || ((value) > most); .error message; .endif;
#define D1_PLACE(value, low) ((value) << low)
#define D1_X(name, low) (.Ld1_##name << low)
#define D1_CUSTOM_0(checks, word) checks .insn 4, word
#define D1_CUSTOM_1(checks, word, clobber, rs1) D1_CUSTOM_0(checks, word | D1_X(rs1, 15))
#define D1_CUSTOM_2(checks, word, clobber, rs1, rs2) D1_CUSTOM_1(checks, word | D1_X(rs2, 20), , rs1)
#define D1_CUSTOM_3(checks, word, rd, rs1) D1_CUSTOM_1(checks, word | D1_X(rd, 7), , rs1)
#define D1_CUSTOM_3_RS2(checks, word, rd, rs1, rs2) D1_CUSTOM_2(checks, word | D1_X(rd, 7), , rs1, rs2)

#else

#include <stdint.h>

#define D1_CONSTANT(value, otherwise) (__builtin_constant_p(value) ? (long)(value) : otherwise)
#define D1_CHECK(value, most, message) _Static_assert((unsigned long)D1_CONSTANT(value, -1) <= most, message);
#define D1_PLACE(value, low) ((uint32_t)D1_CONSTANT(value, 0) << low)

// A cast would take a float's whole part, where its bits were most likely meant.
#define D1_NOT_FLOAT(value)                                                       \
  _Static_assert(__builtin_classify_type(value) != __builtin_classify_type(1.0f), \
                 "this operand is an integer or a pointer: for a float, use vsplatf or d1_float_bits");
#define D1_SCALAR(value) "rJ"((uint64_t)(value))

// `.insn r` takes the word in pieces, so that the compiler can choose the scalar registers.
#define D1_INSN(rd, rs1, rs2) ".insn r %[opcode], %[funct3], %[funct7], " rd ", " rs1 ", " rs2
#ifdef __cplusplus
#define D1_WORD(word) constexpr uint32_t d1_word_ = word;
#else
#define D1_WORD(word) enum : uint32_t { d1_word_ = word };
#endif
#define D1_PIECES                                                                             \
  [opcode] "i"(d1_word_ & 127), [d] "i"(d1_word_ >> 7 & 31), [funct3] "i"(d1_word_ >> 12 & 7), \
      [a] "i"(d1_word_ >> 15 & 31), [b] "i"(d1_word_ >> 20 & 31), [funct7] "i"(d1_word_ >> 25)

#define D1_CUSTOM_0(checks, word)                                     \
  __extension__({                                                     \
    checks D1_WORD(word)                                              \
    __asm__ volatile(D1_INSN("x%[d]", "x%[a]", "x%[b]") : : D1_PIECES); \
  })
#define D1_CUSTOM_1(checks, word, clobber, rs1)                                                \
  __extension__({                                                                              \
    checks D1_NOT_FLOAT(rs1) D1_WORD(word)                                                     \
    __asm__ volatile(D1_INSN("x%[d]", "%z0", "x%[b]") : : D1_SCALAR(rs1), D1_PIECES : clobber); \
  })
#define D1_CUSTOM_2(checks, word, clobber, rs1, rs2)                                                         \
  __extension__({                                                                                            \
    checks D1_NOT_FLOAT(rs1) D1_NOT_FLOAT(rs2) D1_WORD(word)                                                 \
    __asm__ volatile(D1_INSN("x%[d]", "%z0", "%z1") : : D1_SCALAR(rs1), D1_SCALAR(rs2), D1_PIECES : clobber); \
  })

// One with a result waits for the thread's vector stores, so memory may have changed.
#define D1_RESULT(checks, word, rs2, ...)                                                              \
  __extension__({                                                                                      \
    checks D1_WORD(word)                                                                               \
    uint64_t d1_result_;                                                                               \
    __asm__ volatile(D1_INSN("%0", "%z1", rs2) : "=r"(d1_result_) : __VA_ARGS__, D1_PIECES : "memory"); \
    d1_result_;                                                                                        \
  })
#define D1_CUSTOM_3(checks, word, rs1) D1_RESULT(checks D1_NOT_FLOAT(rs1), word, "x%[b]", D1_SCALAR(rs1))
#define D1_CUSTOM_3_RS2(checks, word, rs1, rs2) \
  D1_RESULT(checks D1_NOT_FLOAT(rs1) D1_NOT_FLOAT(rs2), word, "%z2", D1_SCALAR(rs1), D1_SCALAR(rs2))

// For vformat. Only CFloat8 and SHP heed the bias.
static inline uint64_t d1_format(int type, int bias, int rounding) { return type | rounding << 4 | (bias & 63) << 6; }

// For mstore: the bytes from one row to the next, and how many rows and columns to store, clamped to 0-16.
static inline uint64_t d1_shape(long stride, long rows, long columns) {
  const uint64_t height = rows < 0 ? 0 : rows > 16 ? 16 : rows;
  const uint64_t width = columns < 0 ? 0 : columns > 16 ? 16 : columns;
  return (uint32_t)stride | height << 32 | width << 48;
}

// For vwindow and vpadded.
static inline uint64_t d1_pair(long x, long y) { return (uint32_t)x | (uint64_t)y << 32; }

static inline uint32_t d1_float_bits(float value) { return __builtin_bit_cast(uint32_t, value); }
static inline float d1_bits_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }

#define vsplatf(vd, value) vsplat_32(vd, d1_float_bits(value))

// Waits for this thread's vector instructions, as before a plain store that tells another thread of their results.
static inline void d1_fence(void) { __asm__ volatile("fence" : : : "memory"); }

#endif
