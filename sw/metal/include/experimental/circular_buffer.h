// v0.67's names for the classes of <api/dataflow/circular_buffer.h>.
#pragma once

#include <api/dataflow/circular_buffer.h>
#include <experimental/lock.h>
#ifndef COMPILE_FOR_TRISC
#include <experimental/noc.h>
#endif

namespace experimental {
using ::CircularBuffer;
#ifndef COMPILE_FOR_TRISC
using ::CircularBufferView, ::use;
#endif
}  // namespace experimental
