// The type of the `sem::` names that the host generates.
#pragma once

#include <stdint.h>

// A data mover's semaphores on Blackhole are all LOCAL_NONATOMIC.
enum class SemScope : uint8_t { LOCAL_NONATOMIC, DM_LOCAL_CACHED, EXTERNAL, COMPUTE_ATOMIC };

struct SemaphoreBindingToken {
  uint32_t id;
  SemScope scope;
};
