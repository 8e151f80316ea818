// The programs' input: a stream of numbers that differs for each thread and is the same on every machine.
#pragma once

#include <d1.h>

typedef struct {
  uint32_t state;
} Random;

static inline Random random_for_thread(void) { return (Random){2463534242u + 7919u * thread_id()}; }

static inline uint32_t next_random(Random* random) {
  uint32_t x = random->state;
  x ^= x << 13;
  x ^= x >> 17;
  x ^= x << 5;
  return random->state = x;
}

static inline uint32_t mix(uint32_t hash, uint32_t value) { return hash * 31 + value; }
