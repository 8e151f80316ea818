// What `scratch::name` is.
#pragma once

#include <stdint.h>

struct ScratchpadBindingToken {
  uint32_t address_index;  // Among the common arguments.
  uint32_t size;
};
