// vfprintf, which all of printf's family calls: musl's formatter, with a small stack and the console behind it.
#include <errno.h>
#include <float.h>
#include <math.h>

#include "../../runtime/library.h"
#include "stdio_impl.h"

// musl expands a number `y` in an array that is sized by LDBL_MAX_EXP, and takes 7 KiB: more than a small stack has.
// This makes it a variable-length array, of about 650 bytes unless the number is beyond a double's range.
static int exponent_range(long double y) {
  enum { BIAS = LDBL_MAX_EXP - 1, SPECIAL = 2 * BIAS + 1, DOUBLE_RANGE = DBL_MAX_EXP + DBL_MANT_DIG };
  enum { MARGIN = 200 };  // musl keeps LDBL_MANT_DIG words free for the fraction, which its formula does not count.
  const int field = (union { long double y; unsigned __int128 bits; }){y}.bits >> (LDBL_MANT_DIG - 1) & SPECIAL;
  const bool is_extreme = abs(field - BIAS) > DOUBLE_RANGE && field != SPECIAL && y != 0;
  return is_extreme ? LDBL_MAX_EXP : DOUBLE_RANGE + MARGIN;
}
#undef LDBL_MAX_EXP
#define LDBL_MAX_EXP exponent_range(y)

#define vfprintf __musl_vfprintf
#include "stdio/vfprintf.c"
#undef vfprintf

// Threads format at the same time, and take the console only when they have something to write.
typedef struct {
  FILE file;
  bool locked;
  unsigned char buffer[96];
} Printer;

// Writes what is buffered, and then `text`.
static size_t drain(FILE* file, const unsigned char* text, size_t length) {
  Printer* printer = (Printer*)file;
  if (!printer->locked) d1_lock(&__console);
  printer->locked = true;
  __write_console((const char*)file->wbase, file->wpos - file->wbase);
  __write_console((const char*)text, length);
  file->wpos = file->wbase;
  return length;
}

static int print(const char* format, va_list arguments) {
  Printer printer;
  FILE* file = &printer.file;
  printer.locked = false;
  file->flags = 0;
  file->lock = -1;
  file->write = drain;
  file->buf = file->wbase = file->wpos = printer.buffer;
  file->buf_size = sizeof printer.buffer;
  file->wend = file->buf + file->buf_size;
  const int count = __musl_vfprintf(file, format, arguments);
  drain(file, NULL, 0);
  d1_unlock(&__console);
  return count;
}

REPLACEABLE int vfprintf(FILE* file, const char* format, va_list arguments) {
  const int count = file == stdout || file == stderr ? print(format, arguments) : __musl_vfprintf(file, format, arguments);
  // musl would drop the rest of the text without a word.
  if (count < 0 && errno == EINVAL) FAULT("printf: a conversion in this format is not valid", format);
  return count;
}

// The formatter writes each piece through this. No FILE here is buffered by lines.
size_t __fwritex(const unsigned char* text, size_t length, FILE* file) {
  if (length > file->wend - file->wpos) return file->write(file, text, length);
  unsigned char* next = file->wpos;
  for (size_t n = 0; n < length; n++) *next++ = text[n];
  file->wpos = next;
  return length;
}
