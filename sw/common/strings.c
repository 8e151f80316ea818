// The functions of <ctype.h>, <string.h> and <wchar.h> that the compiler's library has wrong.
#define _GNU_SOURCE
#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <wchar.h>

#define REPLACEABLE __attribute__((weak))

// Only a core with atomics has threads.
#ifdef __riscv_atomic
#define PER_THREAD _Thread_local
#else
#define PER_THREAD
#endif

// They turn EOF into 255.
REPLACEABLE int tolower(int c) { return isupper(c) ? c - 'A' + 'a' : c; }
REPLACEABLE int toupper(int c) { return islower(c) ? c - 'a' + 'A' : c; }
REPLACEABLE int tolower_l(int c, locale_t locale) { return tolower(c); }
REPLACEABLE int toupper_l(int c, locale_t locale) { return toupper(c); }

// It leaves out the byte that it stops at, and never returns NULL.
REPLACEABLE void* memccpy(void* to, const void* from, int last, size_t limit) {
  const char* found = memchr(from, last, limit);
  const size_t count = found ? found + 1 - (const char*)from : limit;
  memcpy(to, from, count);
  return found ? (char*)to + count : NULL;
}

// They do not find the terminator.
REPLACEABLE char* index(const char* text, int c) { return strchr(text, c); }
REPLACEABLE char* rindex(const char* text, int c) { return strrchr(text, c); }

// They measure the whole text before they search it, so a loop of them takes quadratic time.
REPLACEABLE char* strchrnul(const char* text, int c) {
  while (*text && *text != (char)c) text++;
  return (char*)text;
}

REPLACEABLE char* strchr(const char* text, int c) {
  while (*text && *text != (char)c) text++;
  return *text == (char)c ? (char*)text : NULL;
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

REPLACEABLE char* strsep(char** rest, const char* separators) {
  char* field = *rest;
  if (field && (*rest = strpbrk(field, separators))) *(*rest)++ = '\0';
  return field;
}

// After a text with no token, they go on with the text before it.
REPLACEABLE char* strtok_r(char* text, const char* separators, char** rest) {
  if (!text && !(text = *rest)) return NULL;
  text += strspn(text, separators);
  *rest = text + strcspn(text, separators);
  if (**rest) *(*rest)++ = '\0';
  return *text ? text : NULL;
}

REPLACEABLE char* strtok(char* text, const char* separators) {
  static PER_THREAD char* rest;
  return strtok_r(text, separators, &rest);
}

REPLACEABLE wchar_t* wcstok(wchar_t* text, const wchar_t* separators, wchar_t** rest) {
  if (!text && !(text = *rest)) return NULL;
  text += wcsspn(text, separators);
  *rest = text + wcscspn(text, separators);
  if (**rest) *(*rest)++ = L'\0';
  return *text ? text : NULL;
}
