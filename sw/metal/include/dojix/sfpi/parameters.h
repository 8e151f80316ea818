// The low-level library's names for the fields of instructions, and for the Dst counter and its modifiers.
#pragma once

#include <dojix/sfpi/placeholders.h>

// What SETC16 sets.
constexpr uint32_t DEST_TARGET_REG_CFG_MATH_Offset_ADDR32 = uint32_t(dojix::VectorSetting::DST_OFFSET);
constexpr uint32_t ADDR_MOD_DST_SEC0_DestIncr_ADDR32 = uint32_t(dojix::VectorSetting::ADDRESS_MODIFIER);

// Dst's addresses, which are rows of a face.
constexpr uint32_t DEST_REGISTER_FULL_SIZE = 1024, DEST_REGISTER_HALF_SIZE = DEST_REGISTER_FULL_SIZE / 2;

namespace ckernel {

struct p_sfpu {
  static constexpr uint32_t LREG0 = 0, LREG1 = 1, LREG2 = 2, LREG3 = 3, LREG4 = 4, LREG5 = 5, LREG6 = 6, LREG7 = 7;
  static constexpr uint32_t LCONST_0_8373 = 8, LCONST_0 = 9, LCONST_1 = 10, LCONST_neg1 = 11, LTILEID = 15;
  static constexpr uint32_t LREG11 = 11, LREG12 = 12, LREG13 = 13, LREG14 = 14;
  static constexpr uint32_t kCONST_0 = 0, kCONST_1_FP16B = 0x3F80, kCONST_1_FP16A = 0x3C00;
  static constexpr uint32_t kCONST_Exp_8Bit = 0, kCONST_Exp_5Bit = 1;
};

struct p_sfpswap {
  enum : uint32_t { UNCONDITIONALLY, ALL_ROWS_MAX, ROWS_01_MAX, ROWS_02_MAX, ROWS_03_MAX, ROW_0_MAX, ROW_1_MAX, ROW_2_MAX, ROW_3_MAX };
};

// Of the counters A, B, D and F, the vector unit has only D, which is Dst's.
struct p_setrwc {
  enum : uint32_t { CLR_NONE, CLR_A, CLR_B, CLR_AB };
  enum : uint32_t { CR_A = 1, CR_B, CR_AB, CR_D, CR_AD, CR_BD, CR_ABD, C_TO_CR_MODE };
  enum : uint32_t {
    SET_A = 1, SET_B, SET_AB, SET_D, SET_AD, SET_BD, SET_ABD,
    SET_F, SET_A_F, SET_B_F, SET_AB_F, SET_D_F, SET_AD_F, SET_BD_F, SET_ABD_F,
  };
};

// v0.81 scopes it, and v0.67 does not.
namespace formats {
enum InstrModLoadStore {
  DEFAULT, FP16A, FP16B, FP32, INT32, INT8, LO16, HI16, INT32_2S_COMP = 12, INT8_2S_COMP, LO16_ONLY, HI16_ONLY,
};
}
using formats::InstrModLoadStore;

// The modes of SFPCAST.
enum class InstrModCast {
  INT32_TO_FP32_NEAREST_EVEN, INT32_TO_FP32_STOCHASTIC, INT32_2S_COMP_TO_INT_SIGN_MAGN, INT_SIGN_MAGN_TO_INT32_2S_COMP,
};

constexpr uint8_t ADDR_MOD_0 = 0, ADDR_MOD_1 = 1, ADDR_MOD_2 = 2, ADDR_MOD_3 = 3;
constexpr uint8_t ADDR_MOD_4 = 4, ADDR_MOD_5 = 5, ADDR_MOD_6 = 6, ADDR_MOD_7 = 7;

// How a load or a store moves the counters. Only `dest` matters to the vector unit.
struct addr_mod_t {
  struct Counter {
    int16_t incr = 0;
    uint8_t clr = 0, cr = 0, c_to_cr = 0;
  };

  DOJIX_INLINE void set(uint8_t modifier) const {
    const dojix::AddressModifier value{uint32_t(dest.incr) % 1024, bool(dest.cr), bool(dest.clr), bool(dest.c_to_cr)};
    TT_SETC16(ADDR_MOD_DST_SEC0_DestIncr_ADDR32 + modifier, value.bits());
  }

  Counter srca{}, srcb{}, dest{}, fidelity{}, bias{};
};

namespace math {

DOJIX_INLINE void reset_counters(uint32_t counters) { TT_SETRWC(p_setrwc::CLR_NONE, 0, 0, 0, 0, counters); }
DOJIX_INLINE void clear_dst_reg_addr() { reset_counters(p_setrwc::SET_D); }

// From where the counter was last set, whatever `dst_reg++` has added since.
template <uint32_t rows>
DOJIX_INLINE void inc_dst_addr() {
  static_assert(rows < 16, "the counter moves by at most 15 rows");
  TTI_SETRWC(p_setrwc::CLR_NONE, p_setrwc::CR_D, rows, 0, 0, p_setrwc::SET_D);
}

}  // namespace math
}  // namespace ckernel

namespace dojix::vector {

// Brings this processor's thread of the vector unit to the state that SFPI counts on.
DOJIX_INLINE void reset_thread() {
  ckernel::addr_mod_t{}.set(ckernel::ADDR_MOD_7);
  ckernel::math::clear_dst_reg_addr();
}

// The same for what the threads share: every lane is enabled, and register 11 has its default, -1.
DOJIX_INLINE void reset_lanes() {
  TTI_SFPENCC(3, 0, 0, 10);
  TTI_SFPCONFIG(0, 11, 1);
  TTI_SFPCONFIG(0, 15, 1);
}

}  // namespace dojix::vector
