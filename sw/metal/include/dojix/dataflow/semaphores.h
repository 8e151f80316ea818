// A semaphore is any aligned word of L1. A processor that waits for one sleeps.
#pragma once

#include <dojix/dataflow/transfers.h>

enum class ProgrammableCoreType : uint8_t { TENSIX };

template <ProgrammableCoreType = ProgrammableCoreType::TENSIX>
DOJIX_INLINE constexpr uint32_t get_semaphore(uint32_t id) {
  return dojix::SEMAPHORE_BASE + id * L1_ALIGNMENT;
}

DOJIX_INLINE void noc_semaphore_wait(volatile uint32_t* semaphore, uint32_t value) {
  dojix::local_call<dojix::NocOp::SEMAPHORE_WAIT>(noc_index, uintptr_t(semaphore), value);
}

DOJIX_INLINE void noc_semaphore_wait_min(volatile uint32_t* semaphore, uint32_t value) {
  dojix::local_call<dojix::NocOp::SEMAPHORE_WAIT_MIN>(noc_index, uintptr_t(semaphore), value);
}

DOJIX_INLINE void noc_semaphore_set(volatile uint32_t* semaphore, uint32_t value) {
  dojix::local_call<dojix::NocOp::SEMAPHORE_SET>(noc_index, uintptr_t(semaphore), value);
}

// Blackhole acknowledges every atomic, even one that is asked to be posted.
template <bool posted = false>
DOJIX_INLINE void noc_semaphore_inc(uint64_t to, uint32_t amount, uint8_t noc = noc_index, uint8_t vc = NOC_UNICAST_WRITE_VC) {
  dojix::unicast<dojix::NocOp::INCREMENT>(noc, to, 0, amount, vc);
}

template <bool posted = false>
DOJIX_INLINE void noc_semaphore_inc_multicast(uint64_t to, uint32_t amount, uint32_t num_dests, uint8_t noc = noc_index,
                                              uint8_t vc = NOC_MULTICAST_WRITE_VC) {
  dojix::multicast<dojix::NocOp::INCREMENT>(noc, to, 0, amount, num_dests, false, vc);
}

// These three are writes of the word at `from`. They have their own command buffer, so they spare the write state.
DOJIX_INLINE void noc_semaphore_set_remote(uint32_t from, uint64_t to, uint8_t noc = noc_index) {
  dojix::unicast<dojix::NocOp::WRITE>(noc, to, from, 4, NOC_UNICAST_WRITE_VC, write_reg_cmd_buf);
}

DOJIX_INLINE void noc_semaphore_set_multicast(uint32_t from, uint64_t to, uint32_t num_dests, bool linked = false,
                                              uint8_t noc = noc_index, uint8_t vc = NOC_MULTICAST_WRITE_VC) {
  dojix::multicast<dojix::NocOp::WRITE>(noc, to, from, 4, num_dests, linked, vc, write_reg_cmd_buf);
}

DOJIX_INLINE void noc_semaphore_set_multicast_loopback_src(uint32_t from, uint64_t to, uint32_t num_dests,
                                                           bool linked = false, uint8_t noc = noc_index) {
  dojix::multicast<dojix::NocOp::WRITE, true>(noc, to, from, 4, num_dests, linked, NOC_MULTICAST_WRITE_VC, write_reg_cmd_buf);
}
