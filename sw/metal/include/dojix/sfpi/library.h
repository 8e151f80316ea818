// SFPI's functions on fields, orders, integers and lanes.
#pragma once

#include <dojix/sfpi/conversions.h>

namespace sfpi {

enum class ExponentMode { Unbiased, Biased, Debias = Unbiased, NoDebias = Biased };
enum class MantissaMode { WithUnitBit, FractionOnly, ImplicitOne = WithUnitBit };
enum class LdexpMode { Correct, Fast };
enum class LZMode { All, IgnoreSign };
enum class ShiftMode { Logical, Arithmetic };
enum class FractionalHalf { Low, High };
enum class RecipMode { All, IfNegative };

// A hint to Tenstorrent's compiler, which this one does not need.
struct lreg_pressure {};

// The fields of a float.

sfpi_inline vInt exexp(vFloat v, ExponentMode mode = ExponentMode::Unbiased) {
  return as<vInt>(instruction(TT_OP_SFPEXEXP(0, 0, 0, mode), v));
}
sfpi_inline vMag exman(vFloat v, MantissaMode mode = MantissaMode::FractionOnly) {
  return as<vMag>(instruction(TT_OP_SFPEXMAN(0, 0, 0, mode), v));
}
sfpi_inline vUInt exsgn(const impl_::Operand auto& v) { return as<vUInt>(v) >> 31; }
sfpi_inline vInt exexp_nodebias(vFloat v) { return exexp(v, ExponentMode::Biased); }
sfpi_inline vInt exman8(vFloat v) { return exman(v, MantissaMode::WithUnitBit); }
sfpi_inline vInt exman9(vFloat v) { return exman(v); }

sfpi_inline vFloat copyexp(vFloat v, vFloat from) { return instruction(TT_OP_SFPSETEXP(0, 0, 0, SFPSETEXP_MOD1_CPY), v, from); }
sfpi_inline vFloat setexp(vFloat v, impl_::Integer auto biased) { return instruction(TT_OP_SFPSETEXP(biased & 0xFF, 0, 0, 1), v); }

template <impl_::Operand T>
sfpi_inline vFloat setexp(vFloat v, const T& biased) {
  if constexpr (std::derived_from<T, vFloat>) return copyexp(v, biased);
  else return instruction(TT_OP_SFPSETEXP(0, 0, 0, 0), v, vInt(biased));
}

sfpi_inline vFloat addexp(vFloat v, int amount) { return instruction(TT_OP_SFPDIVP2(amount & 0xFF, 0, 0, SFPSDIVP2_MOD1_ADD), v); }
sfpi_inline vFloat setman(vFloat v, const impl_::Operand auto& from) { return instruction(TT_OP_SFPSETMAN(0, 0, 0, 0), v, from); }
sfpi_inline vFloat setman(vFloat v, unsigned fraction) { return setman(v, vUInt(fraction)); }
sfpi_inline vFloat copyman(vFloat v, vFloat from) { return setman(v, from); }

sfpi_inline auto copysgn(const impl_::Operand auto& v, const impl_::Operand auto& from) {
  auto result = instruction(TT_OP_SFPSETSGN(0, 0, 0, 0), v, from);
  if constexpr (std::derived_from<decltype(result), vUInt> && DOJIX_RELEASE > 67) return as<vSMag>(result);
  else return result;
}
sfpi_inline auto setsgn(const impl_::Operand auto& v, int sign) {
  auto result = instruction(TT_OP_SFPSETSGN(sign & 1, 0, 0, 1), v);
  if constexpr (std::derived_from<decltype(result), vUInt> && DOJIX_RELEASE > 67) return as<vSMag>(result);
  else return result;
}
sfpi_inline auto setsgn(const impl_::Operand auto& v, const impl_::Operand auto& from) { return copysgn(v, from); }
// From the lowest bit.
sfpi_inline auto setsgn2(const impl_::Operand auto& v, const impl_::Operand auto& bit) { return copysgn(v, as<vUInt>(bit) << 31); }

sfpi_inline vFloat ldexp(vFloat v, int scale, LdexpMode = LdexpMode::Correct) { return addexp(v, scale); }
sfpi_inline vFloat ldexp(vFloat v, vInt scale, LdexpMode mode = LdexpMode::Correct) {
  return mode == LdexpMode::Fast ? setexp(v, exexp_nodebias(v) + scale) : v * setexp(0.0f, scale + 127);
}

template <impl_::Operand T>
sfpi_inline auto abs(const T& v) {
  using Type = impl_::Common<T, T>;
  if constexpr (std::same_as<Type, vFloat>) return instruction(TT_OP_SFPABS(0, 0, 0, SFPABS_MOD1_FLOAT), vFloat(v));
  else if constexpr (std::same_as<Type, vSMag>) return as<vMag>(setsgn(v, 0));
  else if constexpr (DOJIX_RELEASE == 67) return instruction(TT_OP_SFPABS(0, 0, 0, SFPABS_MOD1_INT), vInt(v));
  else return as<vMag>(instruction(TT_OP_SFPABS(0, 0, 0, SFPABS_MOD1_INT), v));
}

// The classes of a float. The bits of its magnitude are in order.

namespace impl_ {
constexpr int32_t INFINITE = 0x7F80'0000, LEAST_NORMAL = 0x0080'0000;
sfpi_inline vInt magnitude(vFloat v) { return as<vInt>(setsgn(v, 0)); }
}  // namespace impl_

sfpi_inline vBool is_nan(vFloat v) { return impl_::magnitude(v) > impl_::INFINITE; }
sfpi_inline vBool is_inf(vFloat v) { return impl_::magnitude(v) == impl_::INFINITE; }
sfpi_inline vBool is_finite(vFloat v) { return impl_::magnitude(v) < impl_::INFINITE; }
sfpi_inline vBool is_zero(vFloat v) { return impl_::magnitude(v) == 0; }
sfpi_inline vBool is_normal(vFloat v) { return is_finite(v) && impl_::magnitude(v) >= impl_::LEAST_NORMAL; }
sfpi_inline vBool is_subnormal(vFloat v) { return !is_zero(v) && impl_::magnitude(v) < impl_::LEAST_NORMAL; }
sfpi_inline vBool is_neg(vFloat v) { return impl_::has_sign(v); }
sfpi_inline vBool is_pos(vFloat v) { return !is_neg(v); }

// Integers.

sfpi_inline vMag lz(const impl_::Operand auto& v, LZMode mode = LZMode::All) {
  return as<vMag>(instruction(TT_OP_SFPLZ(0, 0, 0, mode == LZMode::All ? 0 : SFPLZ_MOD1_NOSGN_MASK), v));
}
sfpi_inline vInt lz_nosgn(const impl_::Operand auto& v) { return lz(v, LZMode::IgnoreSign); }

// Left for a positive amount, and right for a negative one.
template <impl_::IntegerOperand T>
sfpi_inline auto shft(const T& v, const std::convertible_to<vInt> auto& amount,
                      ShiftMode mode = ShiftMode(std::same_as<impl_::Common<T, T>, vInt>)) {
  return impl_::Common<T, T>(impl_::shifted(impl_::vector_from(v).get(), amount, mode == ShiftMode::Arithmetic));
}

// 23 bits of the product of the operands' low 23 bits.
sfpi_inline vMag fractional_mul(const impl_::Operand auto& a, const impl_::Operand auto& b, FractionalHalf half = FractionalHalf::Low) {
  return DOJIX_PLACEHOLDER("pure d:ab", TT_OP_SFPMUL24(0, 0, CREG_IDX_0, 0, half), as<vInt>(a).get(), as<vInt>(b).get());
}

sfpi_inline vInt rand() { return DOJIX_PLACEHOLDER("ordered d:", TT_OP_SFPMOV(0, SFPCONFIG_SRC_RAND, 0, SFPMOV_MOD1_CONFIG)); }

// Orders, of floats and of sign-magnitude integers.

namespace impl_ {

// The first has the lesser, in the rows of lanes that `mode` names.
template <Vector T>
sfpi_inline std::pair<T, T> swapped(const T& a, const T& b, uint32_t mode) {
  const Value first = DOJIX_PLACEHOLDER("pure dc:dc", TT_OP_SFPSWAP(0, 0, 0, mode), a.get(), b.get());
  const Value second = DOJIX_PLACEHOLDER("part", 0, first);
  return {T(first), T(second)};
}

template <typename A, typename B>
concept Ordered = Floats<A, B> || Words<A, B>;

[[gnu::error("min_max cannot order the rows of lanes in that way")]] void no_such_swap();

}  // namespace impl_

// The first has the greater in each row of lanes whose bit, or byte, of `rows` is set.
template <impl_::Vector T>
  requires std::derived_from<T, vFloat> || std::derived_from<T, vSMag>
sfpi_inline std::pair<T, T> min_max(T a, T b, uint32_t rows = 0) {
  if (rows > 0xF) rows = (rows & 1) | (rows >> 7 & 2) | (rows >> 14 & 4) | (rows >> 21 & 8);
  // For each mode of SFPSWAP from 1, a digit with the rows in which the first has the greater.
  constexpr uint32_t ROWS_OF_MODES = 0x7BDE'6AC0;
#pragma unroll
  for (uint32_t n = 0; n < 8; n++) {
    if (rows == (ROWS_OF_MODES >> 4 * n & 0xF)) return impl_::swapped(a, b, n + 1);
    if (rows == (~ROWS_OF_MODES >> 4 * n & 0xF)) {
      const auto [second, first] = impl_::swapped(b, a, n + 1);
      return {first, second};
    }
  }
  impl_::no_such_swap();
  return {a, b};
}

#define DOJIX_EXTREME(name, which, op)                                                        \
  template <typename A, typename B>                                                           \
    requires impl_::Ordered<A, B>                                                             \
  sfpi_inline auto name(const A& a, const B& b) {                                             \
    using T = impl_::Common<A, B>;                                                            \
    if constexpr (impl_::Integers<A, B>) {                                                    \
      T result(a);                                                                            \
      v_if(b op result) { result = T(b); } v_endif;                                           \
      return result;                                                                          \
    } else {                                                                                  \
      return impl_::swapped(T(a), T(b), SFPSWAP_MOD1_VEC_MIN_MAX).which;                      \
    }                                                                                         \
  }
DOJIX_EXTREME(min, first, <)
DOJIX_EXTREME(max, second, >)
#undef DOJIX_EXTREME

sfpi_inline auto clamp(const impl_::Operand auto& v, const auto& lower, const auto& upper) {
  return sfpi::min(sfpi::max(v, lower), upper);
}
sfpi_inline vFloat symmetric_clamp(vFloat v, float bound) { return copysgn(sfpi::min(abs(v), bound), v); }
sfpi_inline vFloat rectified_linear_unit(vFloat v) { return sfpi::max(v, 0.0f); }

template <impl_::Vector T>
sfpi_inline void swap(T& a, T& b) {
  const T first = a;
  a = b;
  b = first;
}

template <impl_::Vector T>
sfpi_inline void vec_swap(T& a, T& b) { sfpi::swap(a, b); }

template <impl_::Vector T>
sfpi_inline void vec_min_max(T& a, T& b) {
  const auto [lesser, greater] = impl_::swapped(a, b, SFPSWAP_MOD1_VEC_MIN_MAX);
  a = lesser;
  b = greater;
}

// Floats.

namespace impl_ {
struct FloatInt : std::pair<vFloat, vInt> {
  sfpi_inline operator vFloat() const { return first; }
  sfpi_inline operator vInt() const { return second; }
};
}  // namespace impl_

// To the nearest integer, ties to even, for magnitudes up to 2^22: a sum with 1.5 × 2^23 has no fraction.
sfpi_inline impl_::FloatInt round(vFloat v) {
  constexpr float WHOLE = 3 << 22;
  const vFloat sum = v + WHOLE;
  return {{sum - WHOLE, as<vInt>(sum) - impl_::float_as_uint(WHOLE)}};
}

sfpi_inline vFloat approx_recip(vFloat v, RecipMode mode) {
  if (mode == RecipMode::All) return instruction(TT_OP_SFPARECIP(0, 0, 0, SFPARECIP_MOD1_RECIP), v);
  return DOJIX_PLACEHOLDER("pure d:bc", TT_OP_SFPARECIP(0, 0, 0, SFPARECIP_MOD1_COND_RECIP), v.get(), v.get());
}

template <bool always = true>
sfpi_inline vFloat approx_recip(vFloat v) { return approx_recip(v, always ? RecipMode::All : RecipMode::IfNegative); }

sfpi_inline vFloat approx_exp(vFloat v) { return instruction(TT_OP_SFPARECIP(0, 0, 0, SFPARECIP_MOD1_EXP), v); }

// c0 + c1 x + c2 x^2 + ..., by Horner's rule.
sfpi_inline vFloat polynomial(vFloat) { return 0.0f; }
sfpi_inline vFloat polynomial(vFloat x, const auto& c0, const auto&... rest) {
  if constexpr (sizeof...(rest) == 0) return c0;
  else return polynomial(x, rest...) * x + c0;
}

// Across lanes, which form 4 rows of 8.

sfpi_inline impl_::Value subvec_shflror1(const impl_::vVal& v) {
  return DOJIX_PLACEHOLDER("ordered d:c", TT_OP_SFPSHFT2(0, 0, 0, SFPSHFT2_MOD1_SUBVEC_SHFLROR1), v.get());
}
sfpi_inline impl_::Value subvec_shflshr1(const impl_::vVal& v) {
  return DOJIX_PLACEHOLDER("ordered d:c", TT_OP_SFPSHFT2(0, 0, 0, SFPSHFT2_MOD1_SUBVEC_SHFLSHR1), v.get());
}

// Row j of the i-th vector and row i of the j-th change places. The instruction overwrites all 8 registers, so no
// other vector can be live across it, unless it is one of a second four.
template <impl_::Vector T, std::same_as<T>... More>
  requires(sizeof...(More) == 3 || sizeof...(More) == 7)
sfpi_inline void subvec_transp(T& first, More&... more) {
  const impl_::Value in[] = {first.get(), more.get()...};
  constexpr uint32_t WORD = TT_OP_SFPTRANSP(0, 0, 0, 0);
  impl_::Value out;
  if constexpr (sizeof...(More) == 3) out = DOJIX_PLACEHOLDER("ordered 01234567:0123", WORD, in[0], in[1], in[2], in[3]);
  else out = DOJIX_PLACEHOLDER("ordered 01234567:01234567", WORD, in[0], in[1], in[2], in[3], in[4], in[5], in[6], in[7]);
  const auto next = [&] [[gnu::always_inline]] (const T&) { return DOJIX_PLACEHOLDER("part", 0, out); };
  first = T(out);
  ((more = T(next(more))), ...);
}

}  // namespace sfpi
