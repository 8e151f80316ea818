// musl's <malloc.h>, with a mark on the functions that may fault.
#pragma once

#include_next <malloc.h>

#include <d1_heap.h>
