// The vector functions that have no header of their own.
#pragma once

#include <api/compute/common.h>

#if __has_include(<dojix/sfpu_api.h>)
#include <dojix/sfpu_api.h>
#endif
