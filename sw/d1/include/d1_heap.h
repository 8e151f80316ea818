// The functions that fault on a wrong pointer or a damaged heap, for <stdlib.h> and <malloc.h>.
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
