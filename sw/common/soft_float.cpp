// Division, and the product and fused multiply-add of long doubles, rounded as IEEE 754 says. The compiler's own round
// a subnormal result wrongly, and lose a carry in a product of 128 bits.
#include <stdint.h>

#define REPLACEABLE extern "C" __attribute__((weak))

extern "C" float __shipped___divsf3(float, float);
extern "C" double __shipped___divdf3(double, double);

namespace {

using Uint128 = unsigned _BitInt(128);

template <typename Real, typename Bits, int FRACTION_BITS>
struct Format {
  static constexpr int WIDTH = 8 * sizeof(Bits), SPECIAL = (1 << (WIDTH - 1 - FRACTION_BITS)) - 1, BIAS = SPECIAL / 2;
  static constexpr Bits ONE = Bits(1) << FRACTION_BITS, SIGN = Bits(1) << (WIDTH - 1);
  static constexpr Bits INFINITE = SPECIAL * ONE, QUIET_NAN = INFINITE | ONE / 2;

  // The exponent is biased. The significand's top bit is ONE, even for a subnormal.
  struct Parts {
    int exponent;
    Bits significand;
  };

  static Bits bits(Real x) { return __builtin_bit_cast(Bits, x); }
  static Real real(Bits x) { return __builtin_bit_cast(Real, x); }
  static int exponent_field(Real x) { return int(bits(x) >> FRACTION_BITS) & SPECIAL; }
  static Bits magnitude(Real x) { return bits(x) & ~SIGN; }

  static Parts unpack(Real x) {
    Parts parts = {exponent_field(x), bits(x) & (ONE - 1)};
    if (parts.exponent) return {parts.exponent, parts.significand | ONE};
    for (parts.exponent = 1; parts.significand < ONE; parts.significand <<= 1) parts.exponent--;
    return parts;
  }

  // Rounds to nearest, with ties to even. The significand has two more bits: a half, and a sticky bit.
  static Real pack(Bits sign, int exponent, Bits significand) {
    if (exponent >= SPECIAL) return real(sign | INFINITE);
    if (exponent < -FRACTION_BITS) return real(sign);
    for (; exponent < 1; exponent++) significand = significand >> 1 | (significand & 1);
    const Bits rounded = (significand + 1 + (significand >> 2 & 1)) >> 2;
    return real(sign | ((Bits(exponent - 1) << FRACTION_BITS) + rounded));
  }

  // Restoring division, a bit at a time.
  __attribute__((noinline)) static Real divide(Real a, Real b) {
    const Bits sign = (bits(a) ^ bits(b)) & SIGN, top = magnitude(a), bottom = magnitude(b);
    if (top > INFINITE || bottom > INFINITE || (top == bottom && (top == 0 || top == INFINITE))) return real(QUIET_NAN);
    if (top == INFINITE || bottom == 0) return real(sign | INFINITE);
    if (top == 0 || bottom == INFINITE) return real(sign);
    auto [exponent, rest] = unpack(a);
    const Parts divisor = unpack(b);
    if (rest < divisor.significand) rest <<= 1, exponent--;
    Bits quotient = 0;
    for (; quotient < 4 * ONE; rest <<= 1) {
      const bool fits = rest >= divisor.significand;
      if (fits) rest -= divisor.significand;
      quotient = quotient << 1 | Bits(fits);
    }
    return pack(sign, exponent - divisor.exponent + BIAS, quotient | Bits(rest != 0));
  }

  static bool may_underflow(Real a, Real b) { return !exponent_field(a) || exponent_field(a) + BIAS <= exponent_field(b) + 1; }
};

using Single = Format<float, uint32_t, 23>;
using Double = Format<double, uint64_t, 52>;
using Quad = Format<long double, Uint128, 112>;

// A number with no sign: (high × 2^128 + low) × 2^(exponent − BIAS − 254). Its last bit may be sticky.
struct Wide {
  int exponent;
  Uint128 high, low;

  static constexpr Uint128 ONE = Uint128(1) << 126;

  void halve() {
    low = high << 127 | low >> 1 | (low & 1);
    high >>= 1;
    exponent++;
  }

  // Moves the top bit to ONE. There must be one.
  void normalise() {
    if (high >= 2 * ONE) halve();
    for (; high < ONE; low <<= 1, exponent--) high = high << 1 | low >> 127;
  }

  bool is_below(const Wide& other) const {
    return exponent != other.exponent ? exponent < other.exponent : high != other.high ? high < other.high : low < other.low;
  }

  long double round(Uint128 sign) const { return Quad::pack(sign, exponent, high >> 12 | Uint128(high << 116 || low)); }
};

Wide exact_product(long double a, long double b) {
  const Quad::Parts x = Quad::unpack(a), y = Quad::unpack(b);
  const Uint128 x_high = x.significand >> 49, x_low = uint64_t(x.significand << 15);
  const Uint128 y_high = y.significand >> 50, y_low = uint64_t(y.significand << 14);
  const Uint128 low = x_low * y_low, first = x_high * y_low + (low >> 64), second = x_low * y_high + uint64_t(first);
  Wide product = {x.exponent + y.exponent - Quad::BIAS + 1, x_high * y_high + (first >> 64) + (second >> 64),
                  second << 64 | uint64_t(low)};
  product.normalise();
  return product;
}

bool is_ordinary(long double x) { return Quad::magnitude(x) && Quad::magnitude(x) < Quad::INFINITE; }

}  // namespace

// The compiler's own are quicker, so they keep the quotients that cannot be subnormal.
REPLACEABLE float __divsf3(float a, float b) {
  return Single::may_underflow(a, b) ? Single::divide(a, b) : __shipped___divsf3(a, b);
}

REPLACEABLE double __divdf3(double a, double b) {
  return Double::may_underflow(a, b) ? Double::divide(a, b) : __shipped___divdf3(a, b);
}

REPLACEABLE long double __divtf3(long double a, long double b) { return Quad::divide(a, b); }

REPLACEABLE long double __multf3(long double a, long double b) {
  const Uint128 sign = (Quad::bits(a) ^ Quad::bits(b)) & Quad::SIGN, left = Quad::magnitude(a), right = Quad::magnitude(b);
  const bool has_zero = left == 0 || right == 0, has_infinity = left == Quad::INFINITE || right == Quad::INFINITE;
  if (left > Quad::INFINITE || right > Quad::INFINITE || (has_zero && has_infinity)) return Quad::real(Quad::QUIET_NAN);
  if (has_zero || has_infinity) return Quad::real(has_zero ? sign : sign | Quad::INFINITE);
  return exact_product(a, b).round(sign);
}

REPLACEABLE long double fmal(long double a, long double b, long double c) {
  if (!is_ordinary(a) || !is_ordinary(b)) return __multf3(a, b) + c;
  if (!is_ordinary(c)) return Quad::magnitude(c) ? c : __multf3(a, b);

  const Quad::Parts addend = Quad::unpack(c);
  const Wide terms[] = {exact_product(a, b), {addend.exponent, addend.significand << 14, 0}};
  const Uint128 signs[] = {(Quad::bits(a) ^ Quad::bits(b)) & Quad::SIGN, Quad::bits(c) & Quad::SIGN};
  const int larger = terms[0].is_below(terms[1]);
  Wide sum = terms[larger], other = terms[!larger];
  while (other.exponent < sum.exponent && (other.high || other.low > 1)) other.halve();
  if (signs[0] == signs[1]) {
    sum.low += other.low;
    sum.high += other.high + Uint128(sum.low < other.low);
  } else {
    sum.high -= other.high + Uint128(sum.low < other.low);
    sum.low -= other.low;
    if (!sum.high && !sum.low) return 0;
  }
  sum.normalise();
  return sum.round(signs[larger]);
}
