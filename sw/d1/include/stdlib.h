// musl's <stdlib.h>, with a mark on the functions that may fault.
#pragma once

#include_next <stdlib.h>

#include <d1_heap.h>

#ifdef __cplusplus
extern "C"
#endif
D1_MAY_FAULT void abort(void);
