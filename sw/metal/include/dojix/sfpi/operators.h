// SFPI's arithmetic and bitwise operators. An operand may be a vector, a scalar, a constant register or `dst_reg[i]`.
#pragma once

#include <dojix/sfpi/types.h>

namespace sfpi {
namespace impl_ {

template <typename T>
consteval auto own_type() {
  if constexpr (Vector<T>) return std::type_identity<T>{};
  else if constexpr (Reference<T>) return std::type_identity<typename T::Read>{};
  else return std::type_identity<void>{};
}

// The type in which two operands meet. One that has no type of its own takes the other's.
template <typename A, typename B>
consteval auto common_type() {
  using First = decltype(own_type<A>())::type;
  using Second = decltype(own_type<B>())::type;
  constexpr auto either = []<typename T>(T*) { return std::derived_from<First, T> || std::derived_from<Second, T>; };
  if constexpr (either((vFloat*)nullptr)) return std::type_identity<vFloat>{};
  else if constexpr (either((vSMag*)nullptr)) return std::type_identity<vSMag>{};
  else if constexpr (std::same_as<First, vUInt>) return std::type_identity<vUInt>{};
  else if constexpr (either((vInt*)nullptr)) return std::type_identity<vInt>{};
  else if constexpr (either((vUInt*)nullptr)) return std::type_identity<vUInt>{};
  else return std::type_identity<vFloat>{};
}

template <typename A, typename B>
using Common = decltype(common_type<A, B>())::type;

template <typename A, typename B, typename T>
concept MeetAs = (Operand<A> || Operand<B>) && std::same_as<Common<A, B>, T> && std::is_constructible_v<T, const A&> &&
                 std::is_constructible_v<T, const B&>;
template <typename A, typename B>
concept Floats = MeetAs<A, B, vFloat>;
template <typename A, typename B>
concept Integers = MeetAs<A, B, vInt> || MeetAs<A, B, vUInt>;
template <typename A, typename B>
concept Words = Integers<A, B> || MeetAs<A, B, vSMag>;

template <typename T>
concept FloatOperand = Floats<T, T>;
template <typename T>
concept IntegerOperand = Integers<T, T>;

template <typename A, typename B>
using Bitwise = std::conditional_t<std::same_as<Common<A, B>, vInt> && !std::same_as<B, vUInt>, vInt, vUInt>;

// A magnitude has no sign bit, and neither has what is masked by one.
template <typename A, typename B>
using Masked = std::conditional_t<std::derived_from<A, vMag> && (Integer<B> || std::derived_from<B, vMag>), vMag, Bitwise<A, B>>;

// Left for a positive amount, and right for a negative one.
template <typename Amount>
sfpi_inline Value shifted(Value value, const Amount& amount, bool is_arithmetic) {
  const uint32_t mod = is_arithmetic ? SFPSHFT_MOD1_ARITHMETIC : SFPSHFT_MOD1_LOGICAL;
  constexpr uint32_t C_BY_IMMEDIATE = 5;
  if constexpr (Integer<Amount>) {
    return DOJIX_PLACEHOLDER("pure d:c", TT_OP_SFPSHFT(amount & 0xFFF, 0, 0, mod | C_BY_IMMEDIATE), value);
  } else {
    return DOJIX_PLACEHOLDER("pure d:dc", TT_OP_SFPSHFT(0, 0, 0, mod), value, vInt(amount).get());
  }
}

}  // namespace impl_

#define DOJIX_OPERATOR(op, Kind, Result, text, word)                                    \
  template <typename A, typename B>                                                     \
    requires impl_::Kind<A, B>                                                          \
  sfpi_inline auto operator op(const A& a, const B& b) {                                \
    const impl_::Common<A, B> first(a), second(b);                                      \
    return impl_::Result<A, B>(DOJIX_PLACEHOLDER(text, word, first.get(), second.get())); \
  }
// A product that has no other use is fused into a sum, and is then not rounded.
DOJIX_OPERATOR(+, Floats, Common, "add", 0)
DOJIX_OPERATOR(*, Floats, Common, "multiply", 0)
DOJIX_OPERATOR(+, Integers, Common, "iadd", 0)
DOJIX_OPERATOR(-, Integers, Common, "isub", 0)
DOJIX_OPERATOR(&, Words, Masked, "pure d:bc", TT_OP_SFPAND(0, 0, 0, 1))
DOJIX_OPERATOR(|, Words, Bitwise, "pure d:bc", TT_OP_SFPOR(0, 0, 0, 1))
DOJIX_OPERATOR(^, Words, Bitwise, "xor", 0)
#undef DOJIX_OPERATOR

sfpi_inline auto operator+(const impl_::Operand auto& a) { return impl_::vector_from(a); }
sfpi_inline vFloat operator-(const impl_::FloatOperand auto& a) { return DOJIX_PLACEHOLDER("negate", 0, vFloat(a).get()); }
sfpi_inline auto operator-(const impl_::IntegerOperand auto& a) { return 0 - a; }

template <typename A, typename B>
  requires impl_::Floats<A, B>
sfpi_inline vFloat operator-(const A& a, const B& b) {
  const vFloat first(a);
  if constexpr (std::is_arithmetic_v<B>) return first + -float(b);
  else return first + -vFloat(b);
}

template <impl_::IntegerOperand T>
sfpi_inline auto operator~(const T& a) {
  return instruction(TT_OP_SFPNOT(0, 0, 0, 0), impl_::Common<T, T>(a));
}

template <impl_::IntegerOperand T, std::convertible_to<vInt> Amount>
sfpi_inline auto operator<<(const T& a, const Amount& amount) {
  return impl_::Common<T, T>(impl_::shifted(impl_::vector_from(a).get(), amount, false));
}

template <impl_::IntegerOperand T, std::convertible_to<vInt> Amount>
sfpi_inline auto operator>>(const T& a, const Amount& amount) {
  using Result = std::conditional_t<std::derived_from<T, vMag>, vMag, impl_::Common<T, T>>;
  return Result(impl_::shifted(impl_::vector_from(a).get(), -amount, std::same_as<Result, vInt>));
}

#define DOJIX_COMPOUND(op)                                              \
  template <impl_::Vector T, typename B>                                \
    requires requires(T a, B b) { a op b; }                             \
  sfpi_inline T& operator op##=(T& a, const B& b) {                     \
    return a = as<T>(a op b);                                           \
  }
DOJIX_COMPOUND(+) DOJIX_COMPOUND(-) DOJIX_COMPOUND(*) DOJIX_COMPOUND(&) DOJIX_COMPOUND(|) DOJIX_COMPOUND(^)
DOJIX_COMPOUND(<<) DOJIX_COMPOUND(>>)
#undef DOJIX_COMPOUND

#define DOJIX_STEP(op, compound)             \
  template <impl_::Vector T>                 \
  sfpi_inline T& operator op(T& a) {         \
    return a compound 1;                     \
  }                                          \
  template <impl_::Vector T>                 \
  sfpi_inline T operator op(T& a, int) {     \
    const T before = a;                      \
    a compound 1;                            \
    return before;                           \
  }
DOJIX_STEP(++, +=) DOJIX_STEP(--, -=)
#undef DOJIX_STEP

// Dojix's own: a × b + c, always fused, and a × b, never fused.
sfpi_inline vFloat mad(vFloat a, vFloat b, vFloat c) { return DOJIX_PLACEHOLDER("mad", 0, a.get(), b.get(), c.get()); }
sfpi_inline vFloat product(vFloat a, vFloat b) { return mad(a, b, 0.0f); }

namespace impl_ {
[[gnu::error("the mode of __builtin_rvtt_sfpmad must be a constant that only negates")]] void no_such_mad();
}

}  // namespace sfpi

// The built-in of Tenstorrent's compiler with which its routines ask for a fused product.
sfpi_inline sfpi::impl_::Value __builtin_rvtt_sfpmad(sfpi::vFloat a, sfpi::vFloat b, sfpi::vFloat c, unsigned mode) {
  using namespace sfpi;
  if (mode & ~(SFPMAD_MOD1_COMPL_A | SFPMAD_MOD1_COMPL_C)) impl_::no_such_mad();
  return mad(mode & SFPMAD_MOD1_COMPL_A ? -a : a, b, mode & SFPMAD_MOD1_COMPL_C ? -c : c).get();
}
