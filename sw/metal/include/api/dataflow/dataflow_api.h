// All that a data-movement kernel may call.
#pragma once

#ifdef COMPILE_FOR_TRISC
#error "a compute kernel cannot use the NoC: give this file to a reader or a writer"
#endif

#include <api/tensor/tensor_accessor.h>
#include <dojix/dataflow/banks.h>
#include <dojix/dataflow/low_level.h>
#include <dojix/dataflow/semaphores.h>

#define DATA_FORMATS_DEFINED

DOJIX_INLINE void cb_reserve_back(int32_t cb, int32_t pages) { dojix::reserve(cb, pages); }
DOJIX_INLINE void cb_push_back(int32_t cb, int32_t pages) { dojix::push(cb, pages); }
DOJIX_INLINE void cb_wait_front(int32_t cb, int32_t pages) { dojix::wait(cb, pages); }
DOJIX_INLINE void cb_pop_front(int32_t cb, int32_t pages) { dojix::pop(cb, pages); }
DOJIX_INLINE bool cb_pages_reservable_at_back(int32_t cb, int32_t pages) { return dojix::reservable(cb, pages); }
DOJIX_INLINE bool cb_pages_available_at_front(int32_t cb, int32_t pages) { return dojix::available(cb, pages); }
DOJIX_INLINE uint32_t get_write_ptr(uint32_t cb) { return dojix::write_pointer(cb); }
DOJIX_INLINE uint32_t get_read_ptr(uint32_t cb) { return dojix::read_pointer(cb); }

DOJIX_INLINE constexpr bool is_l1_address(uint64_t address) { return uint32_t(address) < NOC_REG_SPACE_START_ADDR; }

DOJIX_INLINE void wait_for_sync_register_value(uintptr_t address, int32_t value) {
  noc_semaphore_wait(reinterpret_cast<volatile uint32_t*>(address), value);
}
