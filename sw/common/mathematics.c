// The functions of <math.h> that the compiler's library has wrong. sim/programs/libraries.py renames its own to __shipped_….
#define _GNU_SOURCE
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define REPLACEABLE __attribute__((weak))

double __shipped_log2(double), __shipped_log10(double), __shipped_acosh(double);
float __shipped_acoshf(float);
long double __shipped_sinl(long double), __shipped_cosl(long double), __shipped_tanl(long double);
double __shipped_fma(double, double, double);
int __rem_pio2l(long double x, long double* rest);

// They scale a subnormal wrongly.
static bool is_positive_subnormal(double x) { return (union { double x; uint64_t bits; }){x}.bits - 1 < (1ull << 52) - 1; }

REPLACEABLE double log2(double x) { return is_positive_subnormal(x) ? __shipped_log2(x * 0x1p64) - 64 : __shipped_log2(x); }

REPLACEABLE double log10(double x) {
  return is_positive_subnormal(x) ? __shipped_log10(x * 1e22) - 22 : __shipped_log10(x);
}

// They give a number for some negative arguments.
REPLACEABLE double acosh(double x) { return x < 1 ? NAN : __shipped_acosh(x); }
REPLACEABLE float acoshf(float x) { return x < 1 ? NAN : __shipped_acoshf(x); }

// They multiply again and again, and the errors add up.
REPLACEABLE double exp10(double x) { return pow(10, x); }
REPLACEABLE float exp10f(float x) { return powf(10, x); }
REPLACEABLE double pow10(double x) { return exp10(x); }
REPLACEABLE float pow10f(float x) { return exp10f(x); }

// It adds a zero to a product that has underflowed, and so may lose the sign.
REPLACEABLE double fma(double x, double y, double z) { return z == 0 && x != 0 && y != 0 ? x * y : __shipped_fma(x, y, z); }

// It rounds a subnormal twice. Here the product is exact, and the sum is first rounded to odd, which does no harm.
REPLACEABLE float fmaf(float x, float y, float z) {
  const double product = (double)x * y;
  union { double value; uint64_t bits; } sum = {product + z};
  if (sum.bits & 1 || !isfinite(sum.value)) return sum.value;
  const double z_part = sum.value - product, error = (product - (sum.value - z_part)) + (z - z_part);  // Knuth's two-sum.
  if (error != 0) sum.bits += (error < 0) == (sum.value < 0) ? 1 : -1;
  return sum.value;
}

// They reduce a large angle with only a double's precision. musl's reduction gives a head and a tail.
static bool is_large(long double angle) { return fabsl(angle) > 0x1p44L && isfinite(angle); }

static long double large_sine(long double angle, int quarter_turns) {
  long double rest[2];
  quarter_turns += __rem_pio2l(angle, rest);
  const long double sine = __shipped_sinl(rest[0]), cosine = __shipped_cosl(rest[0]);
  const long double value = quarter_turns & 1 ? cosine - rest[1] * sine : sine + rest[1] * cosine;
  return quarter_turns & 2 ? -value : value;
}

static long double large_tangent(long double angle) {
  long double rest[2];
  const int quarter_turns = __rem_pio2l(angle, rest);
  const long double head = __shipped_tanl(rest[0]), tangent = head + rest[1] * (1 + head * head);
  return quarter_turns & 1 ? -1 / tangent : tangent;
}

REPLACEABLE long double sinl(long double x) { return is_large(x) ? large_sine(x, 0) : __shipped_sinl(x); }
REPLACEABLE long double cosl(long double x) { return is_large(x) ? large_sine(x, 1) : __shipped_cosl(x); }
REPLACEABLE long double tanl(long double x) { return is_large(x) ? large_tangent(x) : __shipped_tanl(x); }
REPLACEABLE void sincosl(long double x, long double* sine, long double* cosine) { *sine = sinl(x), *cosine = cosl(x); }

// It takes the low half of y from x. Every step here is exact, and gives one of the quotient's last three bits.
REPLACEABLE long double remquol(long double x, long double y, int* quotient) {
  const long double divisor = fabsl(y);
  long double rest = fmodl(fabsl(x), 8 * divisor);
  int count = 0;
  for (int bit = 4; bit; bit /= 2) {
    if (rest >= bit * divisor) rest -= bit * divisor, count += bit;
  }
  if (2 * rest > divisor || (2 * rest == divisor && count % 2)) rest -= divisor, count++;
  *quotient = !signbit(x) == !signbit(y) ? count : -count;
  return signbit(x) ? -rest : rest;
}
