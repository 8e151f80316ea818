// Circular buffers. The unpack processor is their consumer, and the pack processor their producer.
#pragma once

#include <api/compute/common_globals.h>

namespace dojix::compute {

// Gives all three processors the unpack processor's `word`.
DOJIX_INLINE uint32_t shared(uint32_t word) {
  if constexpr (!on_unpack) return mailbox_read(UnpackThreadId);
  mailbox_write(MathThreadId, word);
  mailbox_write(PackThreadId, word);
  return word;
}

DOJIX_INLINE uint32_t page_address(uint32_t cb, uint32_t index) {
  if constexpr (!on_unpack) return 0;
  const uint32_t address = read_pointer(cb) + index * buffer(cb).page_size;
  if (index >= buffer(cb).pages || address >= buffer(cb).end()) raise_outside(cb, index);
  return address;
}

}  // namespace dojix::compute

namespace ckernel {

ALWI void cb_wait_front(uint32_t cb, uint32_t pages) { UNPACK(dojix::wait(cb, pages)); }
ALWI void cb_pop_front(uint32_t cb, uint32_t pages) { UNPACK(dojix::pop(cb, pages)); }
ALWI void cb_reserve_back(uint32_t cb, uint32_t pages) { PACK(dojix::reserve(cb, pages)); }

ALWI void cb_push_back(uint32_t cb, uint32_t pages) {
  PACK(dojix::push(cb, pages));
  PACK(dojix::compute::pages_packed(cb) = 0);
}

// All three processors must make these calls, because they wait for the unpack processor's answer.
ALWI uint32_t get_tile_address(uint32_t cb, uint32_t index) {
  return dojix::compute::shared(dojix::compute::page_address(cb, index));
}

ALWI uint32_t read_tile_value(uint32_t cb, uint32_t index, uint32_t word) {
  const auto* words = reinterpret_cast<volatile uint32_t*>(dojix::compute::page_address(cb, index));
  return dojix::compute::shared(dojix::compute::on_unpack ? words[word] : 0);
}

// The older form. Its address is that of a 16-byte header, which tiles once had.
ALWI void cb_get_tile(uint32_t cb, uint32_t index, volatile void* address) {
  *static_cast<volatile uint32_t*>(address) = get_tile_address(cb, index) - 16;
}

ALWI void cb_release_tile(uint32_t) {
  if constexpr (dojix::compute::on_unpack) {
    mailbox_read(MathThreadId);
    mailbox_read(PackThreadId);
  } else {
    mailbox_write(UnpackThreadId, 0);
  }
}

}  // namespace ckernel
