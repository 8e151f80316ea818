// Replaces each element with a polynomial of it, by Horner's rule. The highest power's coefficient comes first.
#include "spans.h"

enum { WIDTH = 8, X = 0, TOTAL = WIDTH, EVEN = 2 * WIDTH, ODD };

#define HORNER(coefficient) D1_EACH(i, WIDTH, vfhorner(TOTAL + i, X + i, coefficient))

void kernel(float* x, const long* own_count, const float* coefficients, long terms) {
  const long count = *own_count, stride = span_stride(WIDTH);
  const float* last = coefficients + terms - 1;
  for (long at = first_span(WIDTH); at < count; at += stride) {
    ACCESS_SPAN(vload_32, X, WIDTH, x + at, count - at);
    D1_EACH(i, WIDTH, vbroadcast_32(TOTAL + i, coefficients, 0));
    // Each coefficient is loaded a step before its use.
    const float* next = coefficients + 1;
    if (next <= last) vbroadcast_32(ODD, next, 0);
    for (; next + 1 < last; next += 2) {
      vbroadcast_32(EVEN, next + 1, 0);
      HORNER(ODD);
      vbroadcast_32(ODD, next + 2, 0);
      HORNER(EVEN);
    }
    if (next < last) vbroadcast_32(EVEN, last, 0);
    if (next <= last) HORNER(ODD);
    if (next < last) HORNER(EVEN);
    ACCESS_SPAN(vstore_32, TOTAL, WIDTH, x + at, count - at);
  }
}
