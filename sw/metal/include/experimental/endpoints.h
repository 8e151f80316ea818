// v0.67's names for the classes of <api/dataflow/endpoints.h>.
#pragma once

#include <api/dataflow/endpoints.h>
#include <experimental/noc.h>

namespace experimental {
using ::AllocatorBank, ::AllocatorBankType, ::MulticastEndpoint, ::UnicastEndpoint;
using enum AllocatorBankType;
}  // namespace experimental
