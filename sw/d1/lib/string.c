// <string.h>. The core faults on a misaligned access, so words move only where both sides are aligned.
#include "library.h"

typedef uint64_t __attribute__((may_alias)) Word;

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
  for (const Word word = (uint8_t)value * (UINT64_MAX / 255); to + sizeof word <= end; to += sizeof word) *(Word*)to = word;
  while (to < end) *to++ = value;
  return start;
}

REPLACEABLE int memcmp(const void* first, const void* second, size_t count) {
  for (const uint8_t *a = first, *b = second, *end = a + count; a < end; a++, b++) {
    if (*a != *b) return *a - *b;
  }
  return 0;
}

REPLACEABLE void* memchr(const void* start, int value, size_t count) {
  for (const uint8_t* byte = start; count--; byte++) {
    if (*byte == (uint8_t)value) return (void*)byte;
  }
  return NULL;
}

REPLACEABLE size_t strlen(const char* text) {
  const char* end = text;
  while (*end) end++;
  return end - text;
}

REPLACEABLE size_t strnlen(const char* text, size_t limit) {
  const char* end = memchr(text, 0, limit);
  return end ? end - text : limit;
}

REPLACEABLE int strcmp(const char* a, const char* b) {
  while (*a && *a == *b) a++, b++;
  return (uint8_t)*a - (uint8_t)*b;
}

REPLACEABLE int strncmp(const char* a, const char* b, size_t limit) {
  for (; limit && *a && *a == *b; limit--) a++, b++;
  return limit ? (uint8_t)*a - (uint8_t)*b : 0;
}

REPLACEABLE char* stpcpy(char* to, const char* from) {
  while ((*to = *from++)) to++;
  return to;
}

REPLACEABLE char* strcpy(char* to, const char* from) { return stpcpy(to, from), to; }
REPLACEABLE char* strcat(char* to, const char* from) { return stpcpy(to + strlen(to), from), to; }

REPLACEABLE char* strncpy(char* to, const char* from, size_t size) {
  const size_t length = strnlen(from, size);
  memset(to + length, 0, size - length);
  return memcpy(to, from, length);
}

REPLACEABLE char* strncat(char* to, const char* from, size_t limit) {
  const size_t length = strnlen(from, limit);
  ((char*)memcpy(to + strlen(to), from, length))[length] = '\0';
  return to;
}

REPLACEABLE char* strchr(const char* text, int c) {
  while (*text && *text != (char)c) text++;
  return *text == (char)c ? (char*)text : NULL;
}

REPLACEABLE char* strrchr(const char* text, int c) {
  for (size_t n = strlen(text) + 1; n--;) {
    if (text[n] == (char)c) return (char*)text + n;
  }
  return NULL;
}

REPLACEABLE char* strstr(const char* text, const char* part) {
  for (const size_t length = strlen(part); strncmp(text, part, length); text++) {
    if (!*text) return NULL;
  }
  return (char*)text;
}

REPLACEABLE size_t strspn(const char* text, const char* set) {
  size_t n = 0;
  while (text[n] && strchr(set, text[n])) n++;
  return n;
}

REPLACEABLE size_t strcspn(const char* text, const char* set) {
  size_t n = 0;
  while (!strchr(set, text[n])) n++;
  return n;
}

REPLACEABLE char* strpbrk(const char* text, const char* set) {
  text += strcspn(text, set);
  return *text ? (char*)text : NULL;
}

REPLACEABLE char* strtok_r(char* text, const char* separators, char** rest) {
  if (!text) text = *rest;
  text += strspn(text, separators);
  *rest = text + strcspn(text, separators);
  if (**rest) *(*rest)++ = '\0';
  return *text ? text : NULL;
}

REPLACEABLE char* strtok(char* text, const char* separators) {
  static _Thread_local char* rest;
  return strtok_r(text, separators, &rest);
}

REPLACEABLE char* strndup(const char* text, size_t limit) {
  const size_t length = strnlen(text, limit);
  char* copy = calloc(length + 1, 1);
  return copy ? memcpy(copy, text, length) : NULL;
}

REPLACEABLE char* strdup(const char* text) { return strndup(text, SIZE_MAX); }
