// v0.67's names for the classes of <api/dataflow/noc.h>.
#pragma once

#include <api/dataflow/noc.h>

namespace experimental {
using ::Noc, ::noc_traits_t;
}  // namespace experimental
