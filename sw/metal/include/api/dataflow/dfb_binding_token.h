// The type of the `dfb::` names that the host generates. One serves wherever a buffer's index does.
#pragma once

#include <internal/llk_metadata.h>

namespace dfb {
// How several threads share a buffer's entries. On Blackhole each end of a buffer has one thread.
enum AccessPattern : uint8_t { STRIDED, ALL, BLOCKED, UNKNOWN };
}  // namespace dfb

template <dfb::AccessPattern producer = dfb::UNKNOWN, dfb::AccessPattern consumer = dfb::UNKNOWN>
struct DFBBindingToken {
  constexpr explicit DFBBindingToken(uint16_t id) : id_(id) {}
  constexpr DFBBindingToken(uint16_t id, binding_details::LLKMetadata tiles) : id_(id), llk_metadata_(tiles) {}
  [[gnu::always_inline]] constexpr operator uint32_t() const { return id_; }

  uint16_t id_;
  binding_details::LLKMetadata llk_metadata_{};
};
