// Comes before every kernel, and before its defines.
#pragma once

#include <dojix/arguments.h>
#include <dojix/names.h>
#include <dojix/start.h>

#include <api/debug/assert.h>

#if defined(COMPILE_FOR_TRISC) && __has_include(<api/compute/common.h>)
#include <api/compute/common.h>
#endif
