// Numbers from text, for strtod and sscanf. musl's scanner takes 8 KiB of stack to serve a long double of 128 bits, so
// it gets only those. floatscan_double.c has the rest.
#include <math.h>

// It would lose the sign of a number that rounds to zero. `sign` is its own variable.
#define scalbnl(x, exponent) copysignl(scalbnl(x, exponent), sign)
#define __floatscan __floatscan_quad
#include "internal/floatscan.c"
#undef __floatscan

enum { FLOAT, DOUBLE, LONG_DOUBLE };
double __floatscan_double(FILE* file, int type, int may_push_back);

long double __floatscan(FILE* file, int type, int may_push_back) {
  return type == LONG_DOUBLE ? __floatscan_quad(file, type, may_push_back) : __floatscan_double(file, type, may_push_back);
}
