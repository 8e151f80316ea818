// Output. Both stdout and stderr are the node's console, which one call holds from its first byte to its last.
#include "library.h"

typedef struct {
  Sink sink;
  bool locked;
  char buffer[96];
} Printer;

static d1_mutex console;
static char streams[2];
FILE* const stdout = (FILE*)&streams[0];
FILE* const stderr = (FILE*)&streams[1];

static void drain(Sink* sink) {
  Printer* printer = (Printer*)sink;
  if (!printer->locked) d1_lock(&console);
  printer->locked = true;
  for (const char *c = printer->buffer, *end = sink->next; c < end; c++) D1_WRITE_CSR(D1_CSR_CONSOLE, *c);
  sink->next = printer->buffer;
  sink->room = sizeof printer->buffer;
}

static Sink* begin(Printer* printer) {
  printer->sink = (Sink){printer->buffer, sizeof printer->buffer, 0, drain};
  printer->locked = false;
  return &printer->sink;
}

static int finish(Sink* sink) {
  drain(sink);
  d1_unlock(&console);
  return sink->total;
}

static int print(const char* text, size_t length, bool newline) {
  Printer printer;
  Sink* sink = begin(&printer);
  put_text(sink, text, length);
  put_many(sink, '\n', newline);
  return finish(sink);
}

REPLACEABLE int fputc(int c, FILE* stream) {
  d1_lock(&console);
  D1_WRITE_CSR(D1_CSR_CONSOLE, c);
  d1_unlock(&console);
  return (unsigned char)c;
}

REPLACEABLE int putc(int c, FILE* stream) { return fputc(c, stream); }
REPLACEABLE int putchar(int c) { return fputc(c, stdout); }
REPLACEABLE int puts(const char* text) { return print(text, strlen(text), true); }
REPLACEABLE int fputs(const char* text, FILE* stream) { return print(text, strlen(text), false); }
REPLACEABLE int fflush(FILE* stream) { return 0; }

REPLACEABLE size_t fwrite(const void* items, size_t size, size_t count, FILE* stream) {
  return print(items, size * count, false) ? count : 0;
}

REPLACEABLE int vfprintf(FILE* stream, const char* format, va_list arguments) {
  Printer printer;
  Sink* sink = begin(&printer);
  __format(sink, format, arguments);
  return finish(sink);
}

REPLACEABLE int vsnprintf(char* text, size_t size, const char* format, va_list arguments) {
  Sink sink = {text, size ? size - 1 : 0};
  __format(&sink, format, arguments);
  if (size) *sink.next = '\0';
  return sink.total;
}

REPLACEABLE int vprintf(const char* format, va_list arguments) { return vfprintf(stdout, format, arguments); }

REPLACEABLE int vsprintf(char* text, const char* format, va_list arguments) {
  return vsnprintf(text, SIZE_MAX, format, arguments);
}

#define FORWARD(function, ...)                        \
  va_list arguments;                                  \
  va_start(arguments, format);                        \
  const int count = function(__VA_ARGS__, arguments); \
  va_end(arguments);                                  \
  return count

REPLACEABLE int printf(const char* format, ...) { FORWARD(vfprintf, stdout, format); }
REPLACEABLE int fprintf(FILE* stream, const char* format, ...) { FORWARD(vfprintf, stream, format); }
REPLACEABLE int sprintf(char* text, const char* format, ...) { FORWARD(vsnprintf, text, SIZE_MAX, format); }
REPLACEABLE int snprintf(char* text, size_t size, const char* format, ...) { FORWARD(vsnprintf, text, size, format); }
