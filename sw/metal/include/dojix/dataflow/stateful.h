// The transfers that reuse a command buffer's remote core and size, and those that carry a transaction id.
// The NoC counts every transfer itself, so the template arguments that leave a card's counters alone change nothing.
#pragma once

#include <dojix/dataflow/transfers.h>

namespace dojix {

// One that is not of `one_packet` gives its own size, which the command buffer then keeps.
template <NocOp op, bool one_packet, uint32_t flags = 0>
DOJIX_INLINE void send_with_state(uint8_t noc, uint32_t buffer, uint32_t remote, uint32_t local, uint32_t size) {
  CommandBuffer& state = use_state(noc, buffer, kind_of({.op = op}, flags), one_packet);
  if (!one_packet) state.size = last_packet(size);
  unicast<op, flags | one_packet_if(one_packet) | flag(TransferFlag::WITH_STATE)>(
      noc, join(state.place, remote), local, one_packet ? state.size : size, NOC_UNICAST_WRITE_VC, buffer);
}

template <bool posted, bool one_packet>
DOJIX_INLINE void set_write_state(uint8_t noc, uint32_t buffer, uint64_t to, uint32_t size = 0) {
  set_state<one_packet>(noc, buffer, posted ? Prepared::POSTED_WRITE : Prepared::WRITE, to, size);
}

}  // namespace dojix

template <bool use_vc = false>
DOJIX_INLINE void noc_async_read_one_packet_set_state(uint64_t from, uint32_t size, uint32_t /*vc*/ = 0,
                                                      uint8_t noc = noc_index) {
  dojix::set_state<true>(noc, read_cmd_buf, dojix::Prepared::READ, from, size);
}

template <bool counted = true, bool use_vc = false>
DOJIX_INLINE void noc_async_read_one_packet_with_state(uint32_t from, uint32_t to, uint32_t /*vc*/ = 0,
                                                       uint8_t noc = noc_index) {
  dojix::send_with_state<dojix::NocOp::READ, true>(noc, read_cmd_buf, from, to, 0);
}

DOJIX_INLINE void noc_async_read_set_state(uint64_t from, uint8_t noc = noc_index) {
  dojix::set_state<false>(noc, read_cmd_buf, dojix::Prepared::READ, from);
}

template <bool counted = true, bool known_ready = false>
DOJIX_INLINE void noc_async_read_with_state(uint32_t from, uint32_t to, uint32_t size, uint8_t noc = noc_index) {
  dojix::send_with_state<dojix::NocOp::READ, false>(noc, read_cmd_buf, from, to, size);
}

DOJIX_INLINE void noc_async_read_inc_num_issued(uint32_t, uint8_t = noc_index) {}

template <bool posted = false>
DOJIX_INLINE void noc_async_write_one_packet_set_state(uint64_t to, uint32_t size, uint8_t noc = noc_index,
                                                       uint8_t /*vc*/ = 0) {
  dojix::set_write_state<posted, true>(noc, write_cmd_buf, to, size);
}

template <bool posted = false>
DOJIX_INLINE void noc_async_write_one_packet_with_state(uint32_t from, uint32_t to, uint8_t noc = noc_index) {
  dojix::send_with_state<dojix::NocOp::WRITE, true, dojix::posted_if(posted)>(noc, write_cmd_buf, to, from, 0);
}

template <bool posted = false>
DOJIX_INLINE void noc_async_write_set_state(uint64_t to, uint8_t noc = noc_index, uint8_t /*vc*/ = 0) {
  dojix::set_write_state<posted, false>(noc, write_cmd_buf, to);
}

template <bool posted = false, bool counted = true, bool known_ready = false>
DOJIX_INLINE void noc_async_write_with_state(uint32_t from, uint32_t to, uint32_t size, uint8_t noc = noc_index) {
  dojix::send_with_state<dojix::NocOp::WRITE, false, dojix::posted_if(posted)>(noc, write_cmd_buf, to, from, size);
}

// An id stays in its command buffer, for every later transfer through it.
DOJIX_INLINE void noc_async_read_set_trid(uint32_t trid = 0, uint8_t noc = noc_index) {
  dojix::set_transaction_id(noc, read_cmd_buf, trid);
}

DOJIX_INLINE void noc_async_write_set_trid(uint32_t trid = 0, uint8_t noc = noc_index) {
  dojix::set_transaction_id(noc, write_cmd_buf, trid);
}

// As on a card, this `trid` does not become the read's id: only `noc_async_read_set_trid` sets that.
template <bool uncounted = false, bool known_ready = false>
DOJIX_INLINE void noc_async_read_one_packet_with_state_with_trid(uint32_t base, uint32_t offset, uint32_t to,
                                                                 uint32_t /*trid*/ = 0, uint8_t noc = noc_index) {
  noc_async_read_one_packet_with_state(base + offset, to, 0, noc);
}

template <bool counted = true, bool posted = false>
DOJIX_INLINE void noc_async_write_one_packet_with_trid(uint32_t from, uint64_t to, uint32_t size, uint32_t trid,
                                                       uint8_t cmd_buf = write_cmd_buf, uint8_t noc = noc_index,
                                                       uint8_t vc = NOC_UNICAST_WRITE_VC) {
  using namespace dojix;
  set_transaction_id(noc, cmd_buf, trid);
  unicast<NocOp::WRITE, one_packet_if(true) | posted_if(posted)>(noc, to, from, size, vc, cmd_buf);
}

template <bool posted = false>
DOJIX_INLINE void noc_async_write_one_packet_with_trid_set_state(uint64_t to, uint8_t cmd_buf = write_cmd_buf,
                                                                 uint8_t noc = noc_index, uint8_t /*vc*/ = 0) {
  dojix::set_write_state<posted, false>(noc, cmd_buf, to);
}

template <bool counted = true, bool posted = false>
DOJIX_INLINE void noc_async_write_one_packet_with_trid_with_state(uint32_t from, uint32_t to, uint32_t size, uint32_t trid,
                                                                  uint8_t cmd_buf = write_cmd_buf,
                                                                  uint8_t noc = noc_index) {
  using namespace dojix;
  set_transaction_id(noc, cmd_buf, trid);
  send_with_state<NocOp::WRITE, false, one_packet_if(true) | posted_if(posted)>(noc, cmd_buf, to, from, size);
}

DOJIX_INLINE void noc_async_read_barrier_with_trid(uint32_t trid, uint8_t noc = noc_index) {
  dojix::local_call<dojix::NocOp::READ_BARRIER>(noc, dojix::transaction_mask(trid));
}

DOJIX_INLINE void noc_async_write_barrier_with_trid(uint32_t trid, uint8_t noc = noc_index) {
  dojix::local_call<dojix::NocOp::WRITE_BARRIER>(noc, dojix::transaction_mask(trid));
}

// A card counts the writes that have yet to leave by their id alone, so this covers the posted ones too.
DOJIX_INLINE void noc_async_write_flushed_with_trid(uint32_t trid, uint8_t noc = noc_index) {
  dojix::local_call<dojix::NocOp::WRITES_FLUSHED>(noc, dojix::transaction_mask(trid));
  dojix::local_call<dojix::NocOp::WRITES_FLUSHED, dojix::posted_if(true)>(noc, dojix::transaction_mask(trid));
}

// It clears a card's count of the unfinished transfers of each id. This NoC keeps no such counts.
DOJIX_INLINE void reset_noc_trid_barrier_counter(uint32_t /*mask*/ = 0, uint32_t = noc_index) {}

// The older names for reading from one DRAM bank.
template <bool use_vc = false>
DOJIX_INLINE uint32_t noc_async_read_tile_dram_sharded_set_state(uint32_t base, uint32_t page_size, uint32_t bank = 0,
                                                                 uint32_t vc = 0, uint8_t noc = noc_index) {
  noc_async_read_one_packet_set_state(get_noc_addr_from_bank_id<true>(bank, base), page_size, vc, noc);
  return base;
}

DOJIX_INLINE void noc_async_read_tile_dram_sharded_with_state(uint32_t base, uint32_t offset, uint32_t to,
                                                              uint8_t noc = noc_index) {
  noc_async_read_one_packet_with_state(base + offset, to, 0, noc);
}

template <bool uncounted = false>
DOJIX_INLINE void noc_async_read_tile_dram_sharded_with_state_with_trid(uint32_t base, uint32_t offset, uint32_t to,
                                                                        uint32_t trid = 0, uint8_t noc = noc_index) {
  noc_async_read_one_packet_with_state_with_trid(base, offset, to, trid, noc);
}

DOJIX_INLINE void noc_async_read_tile_dram_sharded_set_trid(uint32_t trid = 0, uint8_t noc = noc_index) {
  noc_async_read_set_trid(trid, noc);
}
