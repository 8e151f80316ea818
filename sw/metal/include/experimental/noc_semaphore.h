// v0.67's names for the classes of <api/semaphore.h>.
#pragma once

#include <api/semaphore.h>
#include <experimental/noc.h>

namespace experimental {
using ::Semaphore;
}  // namespace experimental
