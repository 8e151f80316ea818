// What a compiled model offers the engine. Each model is a shared library of its own.
#pragma once

#include <cstdint>

#define DOJIX_EXPORT extern "C" __attribute__((visibility("default")))

// Runs one cycle on the inputs as they stand, and leaves the outputs as they are in the next.
using TickFunction = void (*)(void* copy, uint64_t cycle);
