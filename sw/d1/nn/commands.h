// The firmware of a compiled model. Each thread runs a stream of commands, which sim/nn/d1/codegen/ writes.
//
// A command begins with the address of the routine that runs it, and the routine returns the next command.
// This is direct threaded code. Each is a multiple of 8 bytes long.
#pragma once

#include <d1.h>

#define COMMAND struct __attribute__((aligned(8)))

typedef uint32_t address;
#define AT(type, value) ((type*)(uintptr_t)(value))

enum {
  LANES = 16,
  LINE = 64,
  TERMS = 4,                         // Elements of K in one step of `mma`.
  STEP_BYTES = LANES * TERMS * 2,    // Of a strip of BF16.
  SUM_UNIT = 2 * TERMS,              // Each run of K is padded with zeros to a multiple of this.
};

static inline long least(long a, long b) { return a < b ? a : b; }
