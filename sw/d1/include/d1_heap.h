// Declares, for <stdlib.h> and <malloc.h>, the functions that fault on a wrong pointer or a damaged heap.
// D1_MAY_FAULT lets the fault name the caller's line. It is from d1_prelude.h, which every source file is given.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

D1_MAY_FAULT void* malloc(__SIZE_TYPE__);
D1_MAY_FAULT void* realloc(void*, __SIZE_TYPE__);
D1_MAY_FAULT void free(void*);

#ifdef __cplusplus
}
#endif
