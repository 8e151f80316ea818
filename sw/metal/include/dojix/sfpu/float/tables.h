// The approximate GELU, tanh and sigmoid: six straight lines in |x|, which the unit looks up in one instruction.
#pragma once

#include <dojix/sfpu/float/by_hand.h>

namespace dojix::vector {

// The lines start at 0, ½, 1, 1½, 2, and 3 or 4. Each has the least greatest error, but the first passes through 0 and
// the last is level.
struct Table {
  struct {
    float slope, intercept;
  } lines[6];
  bool reaches_four;
  // Whether the result takes the sign of x. An odd table is added to `offset`, and an even one to relu(x).
  bool is_odd;
  float offset;
};

constexpr Table GELU_TABLE{
    {{-0.34033f, 0}, {-0.0087891f, -0.15662f}, {0.1167f, -0.27661f}, {0.10938f, -0.26294f}, {0.041504f, -0.1239f}, {0, 0}}};
constexpr Table TANH_TABLE{
    {{0.94287f, 0}, {0.59912f, 0.17419f}, {0.28711f, 0.48193f}, {0.11774f, 0.73193f}, {0.031021f, 0.90576f}, {0, 1}},
    false, true};
constexpr Table SIGMOID_TABLE{
    {{0.24622f, 0}, {0.21716f, 0.015091f}, {0.17297f, 0.05957f}, {0.12646f, 0.12927f}, {0.050598f, 0.29028f}, {0, 0.5f}},
    true, true, 0.5f};

// The nearest FP16. In a table, the greatest exponent stands for zero.
consteval uint32_t table_entry(float value) {
  if (value == 0) return 0x7C00;
  const uint32_t bits = __builtin_bit_cast(uint32_t, value);
  return bits >> 31 << 15 | ((bits & 0x7FFFFFFF) + 0x1000 >> 13) - ((127 - 15) << 10);
}

// The table takes six of the eight registers, and its input must be in a seventh. So each vector's sum is stored while
// the next is being looked up.
template <const Table& table, int vectors>
DOJIX_INLINE void look_up() {
  constexpr uint32_t INPUT = p_sfpu::LREG3, SUM = p_sfpu::LREG7, INTERCEPTS = p_sfpu::LREG4, ZERO = p_sfpu::LCONST_0;
  constexpr uint32_t VD_GETS_MAX = 9;
  constexpr uint32_t kind = (table.reaches_four ? SFPLUTFP32_MOD0_FP16_6ENTRY_TABLE2 : SFPLUTFP32_MOD0_FP16_6ENTRY_TABLE1) |
                            (table.is_odd ? SFPLUTFP32_MOD0_SGN_RETAIN : 0);
  unrolled<6>([]<int line> {
    constexpr uint32_t half = line % 2 ? SFPLOADI_MOD0_UPPER : SFPLOADI_MOD0_LOWER;
    TTI_SFPLOADI(line / 2, half, table_entry(table.lines[line].slope));
    TTI_SFPLOADI(INTERCEPTS + line / 2, half, table_entry(table.lines[line].intercept));
  });
  unrolled<vectors>([]<int n> {
    TTI_SFPLOAD(INPUT, 0, ADDR_MOD_7, 2 * n);
    TTI_SFPLUTFP32(INPUT, kind);
    if constexpr (n > 0) TTI_SFPSTORE(SUM, 0, ADDR_MOD_7, 2 * (n - 1));
    if constexpr (table.is_odd) {
      TTI_SFPLOADI(SUM, SFPLOADI_MOD0_FLOATB, __builtin_bit_cast(uint32_t, table.offset) >> 16);
    } else {
      TTI_SFPLOAD(SUM, 0, ADDR_MOD_7, 2 * n);
      TTI_SFPSWAP(0, ZERO, SUM, VD_GETS_MAX);
    }
    TTI_SFPADD(p_sfpu::LCONST_1, SUM, INPUT, SUM, 0);
  });
  TTI_SFPSTORE(SUM, 0, ADDR_MOD_7, 2 * (vectors - 1));
}

template <const Table& table, Init setup, Processor on>
DOJIX_INLINE void look_up_tile(uint32_t dst, int mode = ckernel::VectorMode::RC) {
  if (mode == ckernel::VectorMode::RC) return launch<needing(setup), on>(dst, [] { look_up<table, TILE_VECTORS>(); });
  each_face<needing(setup), on>(dst, [] { look_up<table, FACE_VECTORS>(); }, mode);
}

}  // namespace dojix::vector
