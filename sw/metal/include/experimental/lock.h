// v0.67's names for the classes of <api/lock.h>.
#pragma once

#include <api/lock.h>

namespace experimental {
using ::Lock;
}  // namespace experimental
