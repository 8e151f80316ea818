// What the library's files share.
#pragma once

#include <d1.h>
#include <stdarg.h>

// A program may define its own.
#define REPLACEABLE __attribute__((weak))

D1_INLINE long least(long a, long b) { return a < b ? a : b; }

// Where formatted text goes. When `room` runs out, `drain` may make more. Otherwise the rest is only counted.
typedef struct Sink {
  char* next;
  size_t room, total;
  void (*drain)(struct Sink*);
} Sink;

static inline void put(Sink* sink, char c) {
  if (!sink->room && sink->drain) sink->drain(sink);
  if (sink->room) {
    *sink->next++ = c;
    sink->room--;
  }
  sink->total++;
}

static inline void put_many(Sink* sink, char c, long count) {
  while (count-- > 0) put(sink, c);
}

static inline void put_text(Sink* sink, const char* text, size_t length) {
  while (length--) put(sink, *text++);
}

// One conversion of a format. `precision` is negative if it was not given.
typedef struct {
  bool left, zeros, alternate;
  char sign, letter;
  int width, precision;
} Conversion;

// Writes the padding and `prefix` that come before `length` characters. Returns the spaces due after them.
long __begin_field(Sink* sink, const Conversion* conversion, const char* prefix, long length);
void __format(Sink* sink, const char* format, va_list arguments);
void __format_double(Sink* sink, Conversion conversion, double value);
