// %f, %e, %g and %a, correctly rounded: a double is first written out exactly, in decimal.
#include "library.h"

enum { FRACTION_BITS = 52, BIAS = 1023, SPECIAL = 2047, LIMB = 1000000000, LIMB_DIGITS = 9, MOST_LIMBS = 86 };

// The value is 0.digits × 10^point, with no zero at either end of the digits.
typedef struct {
  char* digits;
  int count, point;
  char storage[MOST_LIMBS * LIMB_DIGITS];
} Decimal;

static void trim(Decimal* decimal) {
  while (decimal->count && decimal->digits[decimal->count - 1] == '0') decimal->count--;
}

// Writes out significand × 2^exponent. Halving is multiplying by 5 and moving the point.
static void expand(Decimal* decimal, uint64_t significand, int exponent) {
  if (!significand) exponent = 0;
  for (; exponent < 0 && !(significand & 1); exponent++) significand >>= 1;
  uint32_t limbs[MOST_LIMBS] = {significand % LIMB, significand / LIMB};
  int used = 2;
  for (int left = abs(exponent); left;) {
    uint64_t factor = 1, carry = 0;
    for (; left && factor < LIMB / 5; left--) factor *= exponent < 0 ? 5 : 2;
    for (int n = 0; n < used; n++) {
      carry += limbs[n] * factor;
      limbs[n] = carry % LIMB;
      carry /= LIMB;
    }
    if (carry) limbs[used++] = carry;
  }
  char *end = decimal->storage + sizeof decimal->storage, *first = end;
  for (int n = 0; n < used; n++) {
    for (int place = 0; place < LIMB_DIGITS; place++, limbs[n] /= 10) *--first = '0' + limbs[n] % 10;
  }
  while (first < end && *first == '0') first++;
  decimal->digits = first;
  decimal->count = end - first;
  decimal->point = significand ? decimal->count + (exponent < 0 ? exponent : 0) : 1;
  trim(decimal);
}

static char digit(const Decimal* decimal, long place) {
  return place >= 0 && place < decimal->count ? decimal->digits[place] : '0';
}

// To nearest, with ties to even.
static void round_to(Decimal* decimal, long count) {
  if (count >= decimal->count) return;
  const char next = digit(decimal, count);
  const bool up = next > '5' || (next == '5' && (count + 1 < decimal->count || digit(decimal, count - 1) & 1));
  decimal->count = count < 0 ? 0 : count;
  if (up) {
    while (decimal->count && decimal->digits[decimal->count - 1] == '9') decimal->count--;
    if (decimal->count) decimal->digits[decimal->count - 1]++;
    else decimal->digits[decimal->count++] = '1', decimal->point++;
  }
  trim(decimal);
}

static void format_decimal(Sink* sink, const Conversion* conversion, Decimal* decimal) {
  char style = conversion->letter | 32, suffix[8] = "";
  long places = conversion->precision < 0 ? 6 : conversion->precision;
  if (style == 'g') {
    const long significant = places ? places : 1;
    round_to(decimal, significant);
    style = decimal->point > significant || decimal->point < -3 ? 'e' : 'f';
    places = (conversion->alternate ? significant : decimal->count) - (style == 'e' ? 1 : decimal->point);
    if (places < 0) places = 0;
  }
  round_to(decimal, places + (style == 'e' ? 1 : decimal->point));
  if (style == 'e') snprintf(suffix, sizeof suffix, "%c%+03d", conversion->letter & 32 ? 'e' : 'E', decimal->point - 1);

  const long point = style == 'e' ? 1 : decimal->point, whole = point > 0 ? point : 1;
  const bool dot = places || conversion->alternate;
  const long after = __begin_field(sink, conversion, (char[]){conversion->sign, 0}, whole + dot + places + strlen(suffix));
  for (long place = point - whole; place < point; place++) put(sink, digit(decimal, place));
  put_many(sink, '.', dot);
  for (long place = point; place < point + places; place++) put(sink, digit(decimal, place));
  put_text(sink, suffix, strlen(suffix));
  put_many(sink, ' ', after);
}

static void format_hexadecimal(Sink* sink, const Conversion* conversion, uint64_t significand, int exponent) {
  const bool lower = conversion->letter & 32;
  int places = FRACTION_BITS / 4;
  if (conversion->precision < 0) {
    for (; places && !(significand & 15); places--) significand >>= 4;
  } else if (conversion->precision < places) {
    const int dropped = 4 * (places - conversion->precision);
    significand = (significand + (1ull << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
    places = conversion->precision;
  }
  char digits[16], suffix[8];
  snprintf(digits, sizeof digits, lower ? "%0*lx" : "%0*lX", places + 1, significand);
  const int suffix_length = snprintf(suffix, sizeof suffix, lower ? "p%+d" : "P%+d", exponent);
  const long zeros = conversion->precision > places ? conversion->precision - places : 0;
  const bool dot = places || conversion->alternate;
  const char prefix[] = {conversion->sign, '0', lower ? 'x' : 'X', 0};
  const long after = __begin_field(sink, conversion, prefix + !conversion->sign, 1 + dot + places + zeros + suffix_length);
  put(sink, digits[0]);
  put_many(sink, '.', dot);
  put_text(sink, digits + 1, places);
  put_many(sink, '0', zeros);
  put_text(sink, suffix, suffix_length);
  put_many(sink, ' ', after);
}

void __format_double(Sink* sink, Conversion conversion, double value) {
  const uint64_t bits = (union { double value; uint64_t bits; }){value}.bits;
  const uint64_t fraction = bits & ((1ull << FRACTION_BITS) - 1), field = bits >> FRACTION_BITS & SPECIAL;
  const uint64_t significand = fraction | (uint64_t)(field != 0) << FRACTION_BITS;
  const int exponent = significand ? (int)(field ? field : 1) - BIAS : 0;
  if (bits >> 63) conversion.sign = '-';
  if (field == SPECIAL) {
    const bool lower = conversion.letter & 32;
    conversion.zeros = false;
    const long after = __begin_field(sink, &conversion, (char[]){conversion.sign, 0}, 3);
    put_text(sink, fraction ? (lower ? "nan" : "NAN") : (lower ? "inf" : "INF"), 3);
    put_many(sink, ' ', after);
  } else if ((conversion.letter | 32) == 'a') {
    format_hexadecimal(sink, &conversion, significand, exponent);
  } else {
    Decimal decimal;
    expand(&decimal, significand, exponent - FRACTION_BITS);
    format_decimal(sink, &conversion, &decimal);
  }
}
