// Integers from text. The strtol that comes with the compiler stops short of the end of a number too large.
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>

#include "../runtime/library.h"

static int digit_value(char c) { return isdigit(c) ? c - '0' : isalpha(c) ? (c | 32) - 'a' + 10 : INT_MAX; }

// A number out of range gives the limit on its side.
static unsigned long parse(const char* text, char** end, int base, bool is_signed) {
  if (base < 0 || base == 1 || base > 36) {
    if (end) *end = (char*)text;
    return errno = EINVAL, 0;
  }
  const char* next = text;
  while (isspace(*next)) next++;
  const bool negative = *next == '-';
  next += negative || *next == '+';
  if ((base == 0 || base == 16) && next[0] == '0' && (next[1] | 32) == 'x' && isxdigit(next[2])) next += 2, base = 16;
  if (base == 0) base = *next == '0' ? 8 : 10;

  const unsigned long limit = is_signed ? (unsigned long)LONG_MAX + negative : ULONG_MAX;
  const char* first = next;
  unsigned __int128 value = 0;
  for (; digit_value(*next) < base; next++) {
    if (value <= limit) value = value * base + digit_value(*next);
  }
  if (end) *end = (char*)(next == first ? text : next);
  if (value > limit) return errno = ERANGE, limit;
  return negative ? -value : value;
}

REPLACEABLE long strtol(const char* text, char** end, int base) { return parse(text, end, base, true); }
REPLACEABLE long long strtoll(const char* text, char** end, int base) { return parse(text, end, base, true); }
REPLACEABLE unsigned long strtoul(const char* text, char** end, int base) { return parse(text, end, base, false); }
REPLACEABLE unsigned long long strtoull(const char* text, char** end, int base) { return parse(text, end, base, false); }
REPLACEABLE intmax_t strtoimax(const char* text, char** end, int base) { return parse(text, end, base, true); }
REPLACEABLE uintmax_t strtoumax(const char* text, char** end, int base) { return parse(text, end, base, false); }
