// SFPI's vectors, and the scalars that they are made from.
#pragma once

#include <dojix/sfpi/modifiers.h>
#include <dojix/sfpi/placeholders.h>
#include <dojix/standard.h>

#define sfpi_inline DOJIX_INLINE

namespace sfpi {

// How Dst holds a vector's elements.
enum class DataLayout { Default, FSrcB, F32, F16a, F16b, I32, U32, U16, SM32, SM16, M32, LO16, HI16 };

namespace impl_ {

using Value = dojix::vector::Value;
using sfpu_t = Value;

template <typename T>
concept Integer = std::integral<T> || (std::is_enum_v<T> && std::convertible_to<T, int>);

sfpi_inline constexpr uint32_t float_as_uint(float number) { return __builtin_bit_cast(uint32_t, number); }
sfpi_inline Value constant(uint32_t bits) { return DOJIX_PLACEHOLDER("constant", bits); }

class vVal {
 public:
  sfpi_inline vVal() : value_(DOJIX_PLACEHOLDER("undefined", 0)) {}
  sfpi_inline explicit vVal(Value value) : value_(value) {}
  vVal(const vVal&) = default;

  // Only in the lanes that are enabled.
  sfpi_inline vVal& operator=(const vVal& other) {
    value_ = DOJIX_PLACEHOLDER("assign", 0, value_, other.value_);
    return *this;
  }

  sfpi_inline Value get() const { return value_; }

 private:
  Value value_;
};

template <typename T>
concept Vector = std::derived_from<T, vVal>;

}  // namespace impl_

// The bits of a 16-bit float. One made from a float is truncated.
class sFloat16b {
 public:
  sfpi_inline constexpr explicit sFloat16b(std::floating_point auto number) : bits_(impl_::float_as_uint(number) >> 16) {}
  sfpi_inline constexpr explicit sFloat16b(impl_::Integer auto bits) : bits_(bits) {}
  sfpi_inline constexpr uint32_t get() const { return bits_; }

 private:
  uint16_t bits_;
};

class sFloat16a {
 public:
  sfpi_inline constexpr explicit sFloat16a(float number) : bits_(narrowed(impl_::float_as_uint(number))) {}
  sfpi_inline constexpr explicit sFloat16a(impl_::Integer auto bits) : bits_(bits) {}
  sfpi_inline constexpr uint32_t get() const { return bits_; }

 private:
  sfpi_inline static constexpr uint16_t narrowed(uint32_t bits) {
    return bits >> 31 << 15 | std::clamp(int32_t(bits << 1 >> 14) - (112 << 10), 0, 0x7FFF);
  }

  uint16_t bits_;
};

using s2vFloat16a = sFloat16a;
using s2vFloat16b = sFloat16b;

// Each class's `layout` is how it is loaded and stored, unless `mode` says otherwise.
#define DOJIX_VECTOR_CLASS(Name, Base, format)                   \
  static constexpr DataLayout layout = DataLayout::format;       \
  sfpi_inline Name() = default;                                  \
  Name(const Name&) = default;                                   \
  sfpi_inline Name& operator=(const Name&) = default;            \
  sfpi_inline Name(impl_::Value value) : Base(value) {}

struct vFloat : impl_::vVal {
  DOJIX_VECTOR_CLASS(vFloat, vVal, FSrcB)
  sfpi_inline vFloat(float number) : vVal(impl_::constant(impl_::float_as_uint(number))) {}
  sfpi_inline vFloat(sFloat16b number) : vVal(impl_::constant(number.get() << 16)) {}
  sfpi_inline vFloat(sFloat16a number)
      : vVal(DOJIX_PLACEHOLDER("pure l:", TT_OP_SFPLOADI(0, SFPLOADI_MOD0_FLOATA, number.get()))) {}
};

struct vInt;

struct vUInt : impl_::vVal {
  DOJIX_VECTOR_CLASS(vUInt, vVal, U32)
  sfpi_inline vUInt(impl_::Integer auto number) : vVal(impl_::constant(number)) {}
  sfpi_inline vUInt(const std::same_as<vInt> auto& other) : vVal(other.get()) {}
};

struct vInt : impl_::vVal {
  DOJIX_VECTOR_CLASS(vInt, vVal, I32)
  sfpi_inline vInt(impl_::Integer auto number) : vVal(impl_::constant(number)) {}
  sfpi_inline vInt(const std::derived_from<vUInt> auto& other) : vVal(other.get()) {}
};

// A sign above a magnitude.
struct vSMag : impl_::vVal {
  DOJIX_VECTOR_CLASS(vSMag, vVal, SM32)
  sfpi_inline explicit vSMag(impl_::Integer auto bits) : vVal(impl_::constant(bits)) {}
};

// These promise a narrower range or precision, and are still 32 bits in a register.
#define DOJIX_NARROW_CLASS(Name, Base, format, Scalar)         \
  struct Name : Base {                                         \
    DOJIX_VECTOR_CLASS(Name, Base, format)                     \
    sfpi_inline explicit Name(Scalar number) : Base(number) {} \
  };
DOJIX_NARROW_CLASS(vFloat16a, vFloat, F16a, sFloat16a)
DOJIX_NARROW_CLASS(vFloat16b, vFloat, F16b, sFloat16b)
DOJIX_NARROW_CLASS(vMag, vUInt, M32, uint32_t)
DOJIX_NARROW_CLASS(vUInt16, vMag, U16, uint16_t)
DOJIX_NARROW_CLASS(vUInt8, vUInt16, U16, uint8_t)
DOJIX_NARROW_CLASS(vSMag16, vSMag, SM16, uint32_t)
DOJIX_NARROW_CLASS(vSMag8, vSMag16, SM16, uint32_t)
#undef DOJIX_NARROW_CLASS

namespace impl_ {

// What reads as a vector: a constant register, which has a type, or a place in Dst or `l_reg`, which takes any.
template <typename T>
concept Reference = requires { typename T::Read; };
template <typename T>
concept Operand = Vector<T> || Reference<T>;

template <Operand T>
sfpi_inline auto vector_from(const T& operand) {
  if constexpr (Vector<T>) return operand;
  else return operand.template read<std::conditional_t<std::is_void_v<typename T::Read>, vFloat, typename T::Read>>();
}

template <Operand T>
using VectorOf = decltype(vector_from(std::declval<T>()));

}  // namespace impl_

// The same bits.
template <impl_::Vector To>
sfpi_inline To as(const impl_::Operand auto& vector) {
  return To(impl_::vector_from(vector).get());
}

template <impl_::Vector To>
sfpi_inline To reinterpret(const impl_::Operand auto& vector) {
  return as<To>(vector);
}

// Dojix's own: any instruction whose result is in `vd`, and that changes nothing else. Its registers in `word` are 0.
template <impl_::Operand T>
sfpi_inline auto instruction(uint32_t word, const T& c) {
  return impl_::VectorOf<T>(DOJIX_PLACEHOLDER("pure d:c", word, impl_::vector_from(c).get()));
}

// For one that reads `vd` too.
template <impl_::Operand T>
sfpi_inline auto instruction(uint32_t word, const T& c, const impl_::Operand auto& d) {
  return impl_::VectorOf<T>(DOJIX_PLACEHOLDER("pure d:cd", word, impl_::vector_from(c).get(), impl_::vector_from(d).get()));
}

}  // namespace sfpi
