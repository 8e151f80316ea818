// The rest of <stdlib.h>: integers from text, random numbers, sorting and searching.
#include <ctype.h>
#include <errno.h>
#include <limits.h>

#include "library.h"

typedef int (*Comparison)(const void*, const void*);

static _Thread_local int error_number;
static _Thread_local uint64_t random_state = 1;

REPLACEABLE int* __errno_location(void) { return &error_number; }

REPLACEABLE int abs(int n) { return n < 0 ? -n : n; }
REPLACEABLE long labs(long n) { return n < 0 ? -n : n; }
REPLACEABLE long long llabs(long long n) { return labs(n); }
REPLACEABLE div_t div(int a, int b) { return (div_t){a / b, a % b}; }
REPLACEABLE ldiv_t ldiv(long a, long b) { return (ldiv_t){a / b, a % b}; }

REPLACEABLE void srand(unsigned seed) { random_state = seed; }

REPLACEABLE int rand(void) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return random_state >> 33;
}

static int digit_value(char c) { return isdigit(c) ? c - '0' : isalpha(c) ? (c | 32) - 'a' + 10 : INT_MAX; }

// A number out of range gives the limit on its side.
static unsigned long parse(const char* text, char** end, int base, bool is_signed) {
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
REPLACEABLE int atoi(const char* text) { return strtol(text, NULL, 10); }
REPLACEABLE long atol(const char* text) { return strtol(text, NULL, 10); }
REPLACEABLE long long atoll(const char* text) { return strtol(text, NULL, 10); }

static void swap(char* a, char* b, size_t size) {
  while (size--) {
    const char kept = *a;
    *a++ = *b;
    *b++ = kept;
  }
}

static void sift_down(char* items, size_t root, size_t count, size_t size, Comparison compare) {
  for (size_t child; (child = 2 * root + 1) < count; root = child) {
    if (child + 1 < count && compare(items + child * size, items + (child + 1) * size) < 0) child++;
    if (compare(items + root * size, items + child * size) >= 0) return;
    swap(items + root * size, items + child * size, size);
  }
}

// Heapsort, which needs no stack and has no bad case.
REPLACEABLE void qsort(void* items, size_t count, size_t size, Comparison compare) {
  for (size_t root = count / 2; root--;) sift_down(items, root, count, size, compare);
  while (count-- > 1) {
    swap(items, (char*)items + count * size, size);
    sift_down(items, 0, count, size, compare);
  }
}

REPLACEABLE void* bsearch(const void* key, const void* items, size_t count, size_t size, Comparison compare) {
  for (size_t low = 0, high = count; low < high;) {
    const size_t middle = low + (high - low) / 2;
    char* item = (char*)items + middle * size;
    const int order = compare(key, item);
    if (order == 0) return item;
    if (order < 0) high = middle;
    else low = middle + 1;
  }
  return NULL;
}
