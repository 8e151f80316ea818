// An array as spans of `width` registers, which the threads take in turn.
#pragma once

#include <d1.h>

enum { LANES = 16 };

// Both count FP32 elements: where this thread's first span starts, and how far on its next one does.
static inline long first_span(long width) { return thread_id() * width * LANES; }
static inline long span_stride(long width) { return thread_count() * width * LANES; }

// Loads or stores the registers from `v` up, but no more than `left` elements. `access` is vload_32 or vstore_32,
// and `width` is a constant from 1 to 8. A short span overwrites the mask.
#define ACCESS_SPAN(access, v, width, address, left)                                      \
  do {                                                                                    \
    if ((left) >= (width) * LANES) D1_EACH(i, width, access((v) + i, address, i));        \
    else D1_EACH(i, width, vlength((left) - i * LANES); access##_m((v) + i, address, i)); \
  } while (0)
