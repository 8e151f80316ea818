// Defines the four functions that compiled code may call unasked, for a library that says what REPLACEABLE is.
// The cores fault on a misaligned access, so words move only where both sides are aligned.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t __attribute__((may_alias)) Word;

static bool aligned(const void* a, const void* b) { return ((uintptr_t)a | (uintptr_t)b) % sizeof(Word) == 0; }

static void* copy_upwards(char* to, const char* from, size_t count) {
  size_t n = 0;
  if (aligned(to, from)) {
    for (; n + sizeof(Word) <= count; n += sizeof(Word)) *(Word*)(to + n) = *(const Word*)(from + n);
  }
  for (; n < count; n++) to[n] = from[n];
  return to;
}

REPLACEABLE void* memcpy(void* to, const void* from, size_t count) { return copy_upwards(to, from, count); }

REPLACEABLE void* memmove(void* to, const void* from, size_t count) {
  if ((uintptr_t)to - (uintptr_t)from >= count) return copy_upwards(to, from, count);
  while (count--) ((char*)to)[count] = ((const char*)from)[count];
  return to;
}

REPLACEABLE void* memset(void* start, int value, size_t count) {
  char *to = start, *end = to + count;
  while (to < end && !aligned(to, NULL)) *to++ = value;
  for (const Word word = (uint8_t)value * (UINTPTR_MAX / 255); to + sizeof word <= end; to += sizeof word) *(Word*)to = word;
  while (to < end) *to++ = value;
  return start;
}

REPLACEABLE int memcmp(const void* first, const void* second, size_t count) {
  for (const uint8_t *a = first, *b = second, *end = a + count; a < end; a++, b++) {
    if (*a != *b) return *a - *b;
  }
  return 0;
}
