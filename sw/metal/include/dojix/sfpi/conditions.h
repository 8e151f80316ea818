// Comparisons, and `v_if`, which enables only some lanes. Every arm of one runs, whichever lanes those are.
#pragma once

#include <dojix/sfpi/operators.h>

namespace sfpi {

class vBool {
 public:
  sfpi_inline explicit vBool(impl_::Value exact) : exact_(exact), near_(exact) {}
  sfpi_inline vBool(impl_::Value exact, impl_::Value near) : exact_(exact), near_(near) {}
  // Where it is not zero.
  template <impl_::Operand T>
    requires impl_::Words<T, T>
  sfpi_inline vBool(const T& word)
      : vBool(DOJIX_PLACEHOLDER("not", 0, DOJIX_PLACEHOLDER("equal", 0, as<vInt>(word).get(), impl_::constant(0)))) {}

  sfpi_inline impl_::Value get() const { return exact_; }
  sfpi_inline impl_::Value if_near() const { return near_; }
  sfpi_inline operator vInt() const;

 private:
  impl_::Value exact_, near_;
};

sfpi_inline vBool operator!(vBool a) {
  return {DOJIX_PLACEHOLDER("not", 0, a.get()), DOJIX_PLACEHOLDER("not", 0, a.if_near())};
}
sfpi_inline vBool operator&&(vBool a, vBool b) { return vBool(DOJIX_PLACEHOLDER("and", 0, a.get(), b.get())); }
sfpi_inline vBool operator||(vBool a, vBool b) { return !(!a && !b); }

// Promises that two integers' difference does not overflow, so that its sign can stand for their order.
sfpi_inline vBool nearby(vBool comparison) { return vBool(comparison.if_near()); }

namespace impl_ {

// The unit orders words as sign-magnitude integers, which is also the total order of floats.
sfpi_inline vBool above(const vVal& a, const vVal& b) { return vBool(DOJIX_PLACEHOLDER("greater", 0, a.get(), b.get())); }
sfpi_inline vBool has_sign(const vVal& a) { return above(vInt(0), a); }

template <Vector T>
sfpi_inline vBool greater_integer(T a, T b) {
  // That order is reversed between two negative integers, and between unsigned ones of which either has its top bit.
  const vUInt flip = std::same_as<T, vInt> ? vUInt(vInt(a) >> 31) >> 1 : vUInt(a | b) >> 31 << 31;
  return {above(a ^ flip, b ^ flip).get(), has_sign(b - a).get()};
}

// a > b if `is_greater`, and otherwise a < b. The sign of a constant makes it cheaper.
template <bool is_greater, Vector T>
sfpi_inline vBool beyond_scalar(T a, int32_t b) {
  const T bound = b;
  if (!__builtin_constant_p(b)) return is_greater ? greater_integer(a, bound) : greater_integer(bound, a);
  const auto ordered = [&] [[gnu::always_inline]] (bool is_above) { return is_above ? above(a, bound) : above(bound, a); };
  if (b >= 0 && std::same_as<T, vInt>) return ordered(is_greater);
  if (b >= 0) return is_greater ? has_sign(a) || ordered(true) : !has_sign(a) && ordered(false);
  if (std::same_as<T, vInt>) return is_greater ? !has_sign(a) || ordered(false) : has_sign(a) && ordered(true);
  return ordered(!is_greater);
}

template <typename T, typename From>
sfpi_inline T comparable(const From& operand) {
  if constexpr (std::same_as<T, vSMag> && std::is_signed_v<From>) return T(operand < 0 ? 1u << 31 | -operand : operand);
  else return T(operand);
}

template <typename A, typename B>
sfpi_inline vBool greater(const A& a, const B& b) {
  using T = Common<A, B>;
  if constexpr (!Integers<A, B>) return above(comparable<T>(a), comparable<T>(b));
  else if constexpr (Integer<B>) return beyond_scalar<true>(T(a), b);
  else if constexpr (Integer<A>) return beyond_scalar<false>(T(b), a);
  else if constexpr (std::derived_from<A, vMag> && std::derived_from<B, vMag>) return above(a, b);
  else return greater_integer(T(a), T(b));
}

template <typename A, typename B>
sfpi_inline vBool equal(const A& a, const B& b) {
  using T = Common<A, B>;
  if constexpr (!Operand<A>) return equal(b, a);
  else return vBool(DOJIX_PLACEHOLDER("equal", 0, comparable<T>(a).get(), comparable<T>(b).get()));
}

// One `v_if` or `v_block`, until the end of its scope.
class CC {
 public:
  sfpi_inline CC() { DOJIX_PLACEHOLDER("if", 0); }
  sfpi_inline ~CC() { DOJIX_PLACEHOLDER("end", 0); }
  CC(const CC&) = delete;

  sfpi_inline void test(vBool condition) { DOJIX_PLACEHOLDER("test", 0, condition.get()); }
  sfpi_inline void otherwise() { DOJIX_PLACEHOLDER("else", 0); }
  sfpi_inline void chain() { DOJIX_PLACEHOLDER("chain", 0); }
};

}  // namespace impl_

#define DOJIX_COMPARISON(op, ...)                          \
  template <typename A, typename B>                        \
    requires impl_::Floats<A, B> || impl_::Words<A, B>     \
  sfpi_inline vBool operator op(const A& a, const B& b) {  \
    return __VA_ARGS__;                                    \
  }
DOJIX_COMPARISON(==, impl_::equal(a, b))
DOJIX_COMPARISON(!=, !impl_::equal(a, b))
DOJIX_COMPARISON(>, impl_::greater(a, b))
DOJIX_COMPARISON(<, impl_::greater(b, a))
DOJIX_COMPARISON(>=, !impl_::greater(b, a))
DOJIX_COMPARISON(<=, !impl_::greater(a, b))
#undef DOJIX_COMPARISON

}  // namespace sfpi

#define v_block { ::sfpi::impl_::CC dojix_lanes;
#define v_and(...) dojix_lanes.test(__VA_ARGS__)
#define v_endblock }

#define v_if(...) v_block v_and(__VA_ARGS__); {
#define v_elseif(...) } dojix_lanes.otherwise(); dojix_lanes.chain(); v_and(__VA_ARGS__); {
#define v_else } dojix_lanes.otherwise(); {
#define v_endif } v_endblock

sfpi_inline sfpi::vBool::operator vInt() const {
  vInt truth = 0;
  v_if(*this) { truth = 1; } v_endif;
  return truth;
}
