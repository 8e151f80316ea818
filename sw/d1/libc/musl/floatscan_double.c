// musl's scanner as it is built where a long double is a double. sim/d1/library.py has the flag that makes it so.
#include <math.h>

#define copysignl copysign
#define fabsl fabs
#define fmodl fmod
#define scalbnl(x, exponent) copysign(scalbn(x, exponent), sign)  // As in floatscan.c.
#define __floatscan __floatscan_double
#include "internal/floatscan.c"
