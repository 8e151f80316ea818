// Replaces each element with a function of it. ROUTINE is one of d1_math.h's, and WIDTH the registers that it takes.
#include "spans.h"

void kernel(float* x, const long* own_count) {
  const long count = *own_count, stride = span_stride(WIDTH);
  for (long at = first_span(WIDTH); at < count; at += stride) {
    ACCESS_SPAN(vload_32, 0, WIDTH, x + at, count - at);
    ROUTINE(0, WIDTH, WIDTH);
    ACCESS_SPAN(vstore_32, 0, WIDTH, x + at, count - at);
  }
}
