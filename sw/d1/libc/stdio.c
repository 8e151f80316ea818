// Unformatted output. Both stdout and stderr are the node's console. musl/printf.c has the formatted kind.
#include <errno.h>

#include "../runtime/library.h"

d1_mutex __console;

extern FILE __stdout_FILE, __stderr_FILE;
FILE* const stdout = &__stdout_FILE;
FILE* const stderr = &__stderr_FILE;

void __write_console(const char* text, size_t length) {
  while (length--) D1_WRITE_CSR(D1_CSR_CONSOLE, *text++);
}

static size_t print(const char* text, size_t length, bool newline) {
  d1_lock(&__console);
  __write_console(text, length);
  __write_console("\n", newline);
  d1_unlock(&__console);
  return length + newline;
}

void __complain(const char* subject, const char* reason) {
  const char* parts[] = {subject, *subject ? ": " : "", reason, "\n"};
  d1_lock(&__console);
  for (int n = 0; n < 4; n++) {
    for (const char* c = parts[n]; *c; c++) __write_console(c, 1);
  }
  d1_unlock(&__console);
}

REPLACEABLE int fputc(int c, FILE* stream) {
  d1_lock(&__console);
  D1_WRITE_CSR(D1_CSR_CONSOLE, c);
  d1_unlock(&__console);
  return (unsigned char)c;
}

REPLACEABLE int putc(int c, FILE* stream) { return fputc(c, stream); }
REPLACEABLE int putchar(int c) { return fputc(c, stdout); }
REPLACEABLE int puts(const char* text) { return print(text, strlen(text), true); }
REPLACEABLE int fputs(const char* text, FILE* stream) { return print(text, strlen(text), false); }
REPLACEABLE int fflush(FILE* stream) { return 0; }
REPLACEABLE void perror(const char* subject) { __complain(subject ? subject : "", strerror(errno)); }

REPLACEABLE size_t fwrite(const void* items, size_t size, size_t count, FILE* stream) {
  return print(items, size * count, false) ? count : 0;
}
