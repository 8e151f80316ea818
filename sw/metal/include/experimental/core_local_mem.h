// v0.67's names for the classes of <api/core_local_mem.h>.
#pragma once

#include <api/core_local_mem.h>
#include <experimental/lock.h>
#ifndef COMPILE_FOR_TRISC
#include <experimental/noc.h>
#endif

namespace experimental {
using ::CoreLocalMem;
}  // namespace experimental
