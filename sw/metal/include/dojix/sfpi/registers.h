// Dst, the general registers by number, and the constant registers.
#pragma once

#include <dojix/sfpi/conversions.h>

namespace sfpi {

enum class LRegs : uint8_t { LReg0, LReg1, LReg2, LReg3, LReg4, LReg5, LReg6, LReg7, LRegCount };

namespace impl_ {

consteval uint32_t format_of(DataLayout layout) {
  switch (layout) {
    case DataLayout::FSrcB: return SFPLOAD_MOD0_FMT_SRCB;
    case DataLayout::F32: return SFPLOAD_MOD0_FMT_FP32;
    case DataLayout::F16a: return SFPLOAD_MOD0_FMT_FP16A;
    case DataLayout::F16b: return SFPLOAD_MOD0_FMT_FP16B;
    case DataLayout::U16: return SFPLOAD_MOD0_FMT_UINT16;
    case DataLayout::SM16: return SFPLOAD_MOD0_FMT_INT16;
    case DataLayout::LO16: return SFPLOAD_MOD0_FMT_LO16;
    case DataLayout::HI16: return SFPLOAD_MOD0_FMT_HI16;
    default: return SFPLOAD_MOD0_FMT_INT32;
  }
}

// 32 elements of Dst: the even or the odd columns of four rows of a face.
template <DataLayout chosen = DataLayout::Default>
class DstVector {
 public:
  using Read = void;

  sfpi_inline constexpr DstVector(uint32_t address, int modifier) : address_(address), modifier_(modifier) {}
  DstVector(const DstVector&) = default;

  template <DataLayout layout = chosen>
  sfpi_inline constexpr DstVector<layout> mode(int modifier = -1) const {
    return {address_, modifier < 0 ? modifier_ : modifier};
  }

  template <Vector T>
  sfpi_inline T read() const {
    const uint32_t word = TT_OP_SFPLOAD(0, format_of(layout<T>), modifier_, address_ & ROW);
    const Value value = moves_counter() ? DOJIX_PLACEHOLDER_OF_SUM("ordered l:", word, address_ & TILE)
                                        : DOJIX_PLACEHOLDER_OF_SUM("load l:", word, address_ & TILE);
    if constexpr (std::same_as<T, vInt> && chosen == DataLayout::SM32) return smag_to_int(value);
    else if constexpr (std::same_as<T, vSMag> && chosen == DataLayout::I32) return int_to_smag(value);
    else return T(value);
  }

  template <Vector T>
  sfpi_inline operator T() const { return read<T>(); }

  template <Vector T>
  sfpi_inline void operator=(const T& vector) const {
    Value value = vector.get();
    if constexpr (std::same_as<T, vInt> && chosen == DataLayout::SM32) value = int_to_smag(vector).get();
    if constexpr (std::same_as<T, vSMag> && chosen == DataLayout::I32) value = smag_to_int(vector).get();
    const uint32_t word = TT_OP_SFPSTORE(0, format_of(layout<T>), modifier_, address_ & ROW);
    if (moves_counter()) DOJIX_PLACEHOLDER_OF_SUM("ordered :l", word, address_ & TILE, value);
    else DOJIX_PLACEHOLDER_OF_SUM("store :l", word, address_ & TILE, value);
  }

  sfpi_inline void operator=(const DstVector& other) const { *this = vector_from(other); }

  template <typename T>
    requires(!Vector<T>)
  sfpi_inline void operator=(const T& other) const {
    if constexpr (Reference<T>) *this = vector_from(other);
    else if constexpr (Integer<T> && DOJIX_RELEASE == 67) *this = vInt(other);
    else *this = vFloat(other);
  }

 private:
  // They are given apart, so that two rows of a tile that is known only at run time are still known to differ.
  static constexpr uint32_t ROW = 0x3F, TILE = 0x3C0;

  template <Vector T>
  static constexpr DataLayout layout = chosen == DataLayout::Default ? T::layout : chosen;

  sfpi_inline bool moves_counter() const { return modifier_ != SFPLOAD_ADDR_MODE_NOINC; }

  uint32_t address_;
  int modifier_;
};

struct DstRegFile {
  sfpi_inline constexpr DstVector<> operator[](int index) const { return {index * SFP_DESTREG_STRIDE, SFPLOAD_ADDR_MODE_NOINC}; }
  sfpi_inline void operator++() const { *this += 1; }
  sfpi_inline void operator++(int) const { *this += 1; }

  sfpi_inline void operator+=(int vectors) const {
    if (__builtin_constant_p(vectors)) DOJIX_PLACEHOLDER("step", vectors * SFP_DESTREG_STRIDE % 1024);
    else for (uint32_t n = vectors % SFP_DESTREG_COUNT; n; n--) DOJIX_PLACEHOLDER("step", SFP_DESTREG_STRIDE);
  }
};

// `Type` is void for a general register.
template <typename Type>
struct Register {
  using Read = Type;

  sfpi_inline constexpr explicit Register(uint32_t number) : number(number) {}
  Register(const Register&) = default;

  template <Vector T>
  sfpi_inline T read() const { return T(DOJIX_PLACEHOLDER("read", number)); }

  template <Vector T>
    requires std::is_void_v<Type> || std::convertible_to<Type, T>
  sfpi_inline operator T() const { return read<T>(); }

  sfpi_inline void operator=(const Register& other) const { *this = vector_from(other); }

  template <typename T>
  sfpi_inline void operator=(const T& value) const {
    if constexpr (std::is_void_v<Type>) DOJIX_PLACEHOLDER("write", number, vector_from(value).get());
    else DOJIX_PLACEHOLDER("configure :0", TT_OP_SFPCONFIG(0, number, 0), Type(value).get());
  }

  // Keeps other variables out of it, from the last instruction that names registers up to the next.
  sfpi_inline void in_use() const { *this = *this; }

  uint32_t number;
};

struct LRegFile {
  sfpi_inline constexpr Register<void> operator[](LRegs number) const { return Register<void>(uint32_t(number)); }
};

// A constant that needs no register of its own.
struct FixedFloat {
  using Read = vFloat;
  template <Vector T>
  sfpi_inline T read() const { return vFloat(number); }
  sfpi_inline operator vFloat() const { return number; }
  float number;
};

}  // namespace impl_

inline namespace names {

inline constexpr impl_::DstRegFile dst_reg;
inline constexpr impl_::LRegFile l_reg;

inline constexpr impl_::FixedFloat vConst0{0}, vConst1{1}, vConstNeg1{-1};
inline constexpr impl_::Register<vFloat> vConst0p8373(CREG_IDX_0P837300003);
// Each float and integer pair is one register.
inline constexpr impl_::Register<vFloat> vConstFloatPrgm0(CREG_IDX_PRGM1), vConstFloatPrgm1(CREG_IDX_PRGM2), vConstFloatPrgm2(CREG_IDX_PRGM3);
inline constexpr impl_::Register<vInt> vConstIntPrgm0(CREG_IDX_PRGM1), vConstIntPrgm1(CREG_IDX_PRGM2), vConstIntPrgm2(CREG_IDX_PRGM3);
// Twice the lane's number.
inline constexpr impl_::Register<vInt> vConstTileId(CREG_IDX_TILEID);

}  // namespace names
}  // namespace sfpi
