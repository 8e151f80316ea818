// What a compiled model offers the engine. Each model is a shared library of its own.
#pragma once

#include <cerrno>
#include <cstdint>
#include <exception>
#include <type_traits>

#define DOJIX_EXPORT extern "C" __attribute__((visibility("default")))

// Runs one cycle on the inputs as they stand, and leaves the outputs as they are in the next.
// Returns false if memory ran out.
using TickFunction = bool (*)(void* copy, uint64_t cycle);

// No exception may cross the C interface, so whatever allocates runs in this. It sets errno to 0, or to
// ENOMEM and then returns zero. Nothing here throws for any other reason.
template <typename Body>
auto guarded(Body body) noexcept -> decltype(body()) {
  // A thread's record of its exceptions is allocated at its first use, which must not be when memory is gone.
  [[maybe_unused]] volatile int in_flight = std::uncaught_exceptions();
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      errno = 0;
    } else {
      const auto result = body();
      errno = 0;
      return result;
    }
  } catch (const std::exception&) {
    errno = ENOMEM;
    return decltype(body())();
  }
}
