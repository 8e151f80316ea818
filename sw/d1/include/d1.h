// What a program sees of a D1 node, and the usual parts of the C library. docs/guides/programs.md is the manual.
#pragma once

#include <d1_vector.h>

#ifndef __ASSEMBLER__
#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

// The compiler's command line defines each D1_CSR_... from the table that the RTL is built from.
#define D1_READ_CSR(csr)                                                  \
  __extension__({                                                         \
    uint64_t value_;                                                      \
    __asm__ volatile("csrr %0, %1" : "=r"(value_) : "i"(csr) : "memory"); \
    value_;                                                               \
  })
#define D1_WRITE_CSR(csr, value) __asm__ volatile("csrw %0, %1" : : "i"(csr), "r"((uint64_t)(value)) : "memory")

static inline int thread_id(void) { return (int)D1_READ_CSR(D1_CSR_MHARTID); }
static inline int thread_count(void) { return __builtin_popcount(D1_READ_CSR(D1_CSR_THREADS) & 15); }
static inline int node_x(void) { return (int)D1_READ_CSR(D1_CSR_NODE_X); }
static inline int node_y(void) { return (int)D1_READ_CSR(D1_CSR_NODE_Y); }
static inline uint64_t cycles(void) { return D1_READ_CSR(D1_CSR_CYCLE); }
static inline uint64_t instructions_retired(void) { return D1_READ_CSR(D1_CSR_INSTRET); }

// Sleeps until woken. A wake that came earlier counts too, so call it in a loop that tests a condition.
static inline void thread_sleep(void) { __asm__ volatile("wfi" : : : "memory"); }
// Wakes the threads whose bits are set.
static inline void thread_wake(unsigned threads) { D1_WRITE_CSR(D1_CSR_WAKE, threads); }

// Lets all of this node's threads and transfers write to code and constants. New code needs a `fence.i` to run.
static inline void d1_allow_code_writes(void) { D1_WRITE_CSR(D1_CSR_READ_ONLY_END, 0); }

// For a function that may sleep: each call stays a call of its own, so that a deadlock can be traced to its line.
#define D1_WAITS __attribute__((not_tail_called, nomerge))

// Sleeps until every thread of this node has called it.
D1_WAITS void barrier(void);

// A lock that sleeps while it waits. All zeros is free.
typedef struct {
  unsigned held, waiting;
} d1_mutex;

D1_WAITS void d1_lock(d1_mutex* mutex);
void d1_unlock(d1_mutex* mutex);

#ifdef __cplusplus
}
#endif

#include <d1_math.h>
#include <d1_mesh.h>
#endif  // __ASSEMBLER__
