// <string.h>.
#include "library.h"

#include "../../common/memory.h"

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
