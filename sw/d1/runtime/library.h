// What the library's files share.
#pragma once

#include <d1.h>
#include <stdarg.h>

// A program may define its own.
#define REPLACEABLE __attribute__((__weak__))

D1_INLINE long least(long a, long b) { return a < b ? a : b; }

// The console, which one call of the library holds from its first byte to its last.
extern d1_mutex __console;
void __write_console(const char* text, size_t length);

// Prints "subject: reason" as one line, and faults. It needs no printf, and so little code or stack.
void __complain(const char* subject, const char* reason);
#define FAULT(subject, reason) (__complain(subject, reason), __builtin_debugtrap(), __builtin_unreachable())
