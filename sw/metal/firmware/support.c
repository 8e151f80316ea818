// What compiled kernels call unasked.
#define REPLACEABLE __attribute__((weak))

#include "../../common/memory.h"
