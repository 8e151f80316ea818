// printf's formats.
#include "library.h"

long __begin_field(Sink* sink, const Conversion* conversion, const char* prefix, long length) {
  const long prefix_length = strlen(prefix), padding = conversion->width - prefix_length - length;
  if (!conversion->left && !conversion->zeros) put_many(sink, ' ', padding);
  put_text(sink, prefix, prefix_length);
  if (!conversion->left && conversion->zeros) put_many(sink, '0', padding);
  return conversion->left ? padding : 0;
}

static void format_text(Sink* sink, Conversion conversion, const char* text, size_t length) {
  conversion.zeros = false;
  const long after = __begin_field(sink, &conversion, "", length);
  put_text(sink, text, length);
  put_many(sink, ' ', after);
}

static void format_integer(Sink* sink, Conversion conversion, uint64_t magnitude) {
  const char letter = conversion.letter;
  const char* alphabet = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
  const int bits = letter == 'x' || letter == 'X' ? 4 : letter == 'o' ? 3 : letter == 'b' ? 1 : 0;
  char prefix[3] = {conversion.sign}, digits[64];
  if (conversion.alternate && magnitude && bits && letter != 'o') prefix[0] = '0', prefix[1] = letter;

  char* first = digits + sizeof digits;
  if (bits) {
    for (; magnitude; magnitude >>= bits) *--first = alphabet[magnitude & ((1 << bits) - 1)];
  } else {
    for (; magnitude; magnitude /= 10) *--first = alphabet[magnitude % 10];
  }
  const long count = digits + sizeof digits - first;
  long length = conversion.precision < 0 ? 1 : conversion.precision;
  if (length <= count) length = count + (conversion.alternate && letter == 'o');
  if (conversion.precision >= 0) conversion.zeros = false;

  const long after = __begin_field(sink, &conversion, prefix, length);
  put_many(sink, '0', length - count);
  put_text(sink, first, count);
  put_many(sink, ' ', after);
}

static int parse_number(const char** format, va_list* arguments) {
  if (**format == '*') return ++*format, va_arg(*arguments, int);
  int number = 0;
  while (**format >= '0' && **format <= '9') number = 10 * number + *(*format)++ - '0';
  return number;
}

// Reads from after the % to after the letter. Returns the argument's size in bits.
static int parse(const char** format, va_list* arguments, Conversion* conversion) {
  for (;; ++*format) {
    const char flag = **format;
    if (flag == '-') conversion->left = true;
    else if (flag == '0') conversion->zeros = true;
    else if (flag == '#') conversion->alternate = true;
    else if (flag == '+' || flag == ' ') conversion->sign = conversion->sign == '+' ? '+' : flag;
    else if (flag != '\'') break;
  }
  conversion->width = parse_number(format, arguments);
  if (conversion->width < 0) conversion->left = true, conversion->width = -conversion->width;
  if (**format == '.') ++*format, conversion->precision = parse_number(format, arguments);
  int bits = 32;
  for (;; ++*format) {
    const char size = **format;
    if (size == 'h') bits = bits > 8 ? bits / 2 : 8;
    else if (size == 'l' || size == 'z' || size == 'j' || size == 't') bits = 64;
    else if (size == 'L') bits = 128;
    else break;
  }
  conversion->letter = **format;
  if (**format) ++*format;
  return bits;
}

// Returns false if the letter is unknown.
static bool convert(Sink* sink, Conversion conversion, int bits, va_list* arguments) {
  const int unused = bits < 64 ? 64 - bits : 0;
  switch (conversion.letter) {
    case 'd': case 'i': {
      const int64_t value = (int64_t)(va_arg(*arguments, uint64_t) << unused) >> unused;
      if (value < 0) conversion.sign = '-';
      format_integer(sink, conversion, value < 0 ? -(uint64_t)value : value);
      return true;
    }
    case 'u': case 'x': case 'X': case 'o': case 'b':
      conversion.sign = 0;
      format_integer(sink, conversion, va_arg(*arguments, uint64_t) << unused >> unused);
      return true;
    case 'p': {
      const uintptr_t address = (uintptr_t)va_arg(*arguments, void*);
      conversion.letter = 'x', conversion.alternate = true;
      if (address) format_integer(sink, conversion, address);
      else format_text(sink, conversion, "(nil)", 5);
      return true;
    }
    case 'f': case 'F': case 'e': case 'E': case 'g': case 'G': case 'a': case 'A':
      __format_double(sink, conversion, bits == 128 ? va_arg(*arguments, long double) : va_arg(*arguments, double));
      return true;
    case 'c':
      format_text(sink, conversion, &(char){va_arg(*arguments, int)}, 1);
      return true;
    case 's': {
      const char* text = va_arg(*arguments, const char*) ?: "(null)";
      format_text(sink, conversion, text, strnlen(text, conversion.precision < 0 ? SIZE_MAX : conversion.precision));
      return true;
    }
    case '%':
      put(sink, '%');
      return true;
  }
  return false;
}

void __format(Sink* sink, const char* format, va_list given) {
  va_list arguments;
  va_copy(arguments, given);
  while (*format) {
    const char* start = format++;
    if (*start != '%') {
      put(sink, *start);
      continue;
    }
    Conversion conversion = {.precision = -1};
    const int bits = parse(&format, &arguments, &conversion);
    if (!convert(sink, conversion, bits, &arguments)) put_text(sink, start, format - start);
  }
  va_end(arguments);
}
