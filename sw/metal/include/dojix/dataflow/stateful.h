// The transfers that reuse a remote core and a size, and those that carry a transaction id.
#pragma once

#include <dojix/dataflow/transfers.h>

namespace dojix {

// What silicon keeps in a command buffer, for each NoC.
struct TransferState {
  uint32_t place, size;

  DOJIX_INLINE uint64_t at(uint32_t address) const { return join(place, address); }
};
static TransferState read_state[NUM_NOCS], write_state[NUM_NOCS];

static struct {
  uint64_t to;
  uint32_t value;
  uint8_t byte_enables;
} inline_state[NUM_NOCS];

}  // namespace dojix

template <auto...>
DOJIX_INLINE void noc_async_read_one_packet_set_state(uint64_t from, uint32_t size, uint32_t /*vc*/ = 0,
                                                      uint8_t noc = noc_index) {
  dojix::read_state[noc] = {uint32_t(from >> 32), size};
}

DOJIX_INLINE void noc_async_read_set_state(uint64_t from, uint8_t noc = noc_index) {
  dojix::read_state[noc].place = from >> 32;
}

template <auto...>
DOJIX_INLINE void noc_async_read_with_state(uint32_t from, uint32_t to, uint32_t size, uint8_t noc = noc_index) {
  noc_async_read(dojix::read_state[noc].at(from), to, size, noc);
}

template <auto...>
DOJIX_INLINE void noc_async_read_one_packet_with_state(uint32_t from, uint32_t to, uint32_t /*vc*/ = 0,
                                                       uint8_t noc = noc_index) {
  noc_async_read_with_state(from, to, dojix::read_state[noc].size, noc);
}

// The NoC counts every read itself.
DOJIX_INLINE void noc_async_read_inc_num_issued(uint32_t, uint8_t = noc_index) {}

template <auto...>
DOJIX_INLINE void noc_async_write_one_packet_set_state(uint64_t to, uint32_t size, uint8_t noc = noc_index,
                                                       uint8_t /*vc*/ = 0) {
  dojix::write_state[noc] = {uint32_t(to >> 32), size};
}

template <auto...>
DOJIX_INLINE void noc_async_write_one_packet_with_state(uint32_t from, uint32_t to, uint8_t noc = noc_index) {
  noc_async_write(from, dojix::write_state[noc].at(to), dojix::write_state[noc].size, noc);
}

template <auto...>
DOJIX_INLINE void noc_inline_dw_write_set_state(uint64_t to, uint32_t value = 0, uint8_t byte_enables = 0xF,
                                                uint8_t /*cmd_buf*/ = 0, uint8_t noc = noc_index, uint8_t /*vc*/ = 0) {
  dojix::inline_state[noc] = {to, value, byte_enables};
}

template <bool new_address = false, bool counted = true, bool posted = false, bool new_place = false,
          bool new_value = false, auto...>
DOJIX_INLINE void noc_inline_dw_write_with_state(uint32_t value, uint32_t address = 0, uint8_t /*cmd_buf*/ = 0,
                                                 uint8_t noc = noc_index) {
  auto& state = dojix::inline_state[noc];
  if (new_address) state.to = dojix::join(state.to >> 32, address);
  if (new_place) state.to = get_noc_addr_helper(address, state.to);
  if (new_value) state.value = value;
  noc_inline_dw_write(state.to, state.value, state.byte_enables, noc);
}

// A barrier for one transaction id waits for all of them, so the ids themselves are not kept.
DOJIX_INLINE void noc_async_read_set_trid(uint32_t = 0, uint8_t = noc_index) {}
DOJIX_INLINE void noc_async_write_set_trid(uint32_t = 0, uint8_t = noc_index) {}
DOJIX_INLINE void reset_noc_trid_barrier_counter(uint32_t = 0, uint32_t = noc_index) {}
#define NOC_CLEAR_OUTSTANDING_REQ_MASK 0xFFFF

DOJIX_INLINE void noc_async_read_barrier_with_trid(uint32_t, uint8_t noc = noc_index) { noc_async_read_barrier(noc); }
DOJIX_INLINE void noc_async_write_barrier_with_trid(uint32_t, uint8_t noc = noc_index) { noc_async_write_barrier(noc); }
DOJIX_INLINE void noc_async_write_flushed_with_trid(uint32_t, uint8_t noc = noc_index) { noc_async_writes_flushed(noc); }

// On silicon it only asks. Here it waits, so the answer is always yes.
DOJIX_INLINE bool ncrisc_noc_read_with_transaction_id_flushed(uint32_t noc, uint32_t) {
  return noc_async_read_barrier(noc), true;
}

template <auto...>
DOJIX_INLINE void noc_async_read_one_packet_with_state_with_trid(uint32_t base, uint32_t offset, uint32_t to,
                                                                 uint32_t /*trid*/ = 0, uint8_t noc = noc_index) {
  noc_async_read_one_packet_with_state(base + offset, to, 0, noc);
}

template <auto...>
DOJIX_INLINE void noc_async_write_one_packet_with_trid(uint32_t from, uint64_t to, uint32_t size, uint32_t /*trid*/,
                                                       uint8_t /*cmd_buf*/ = 0, uint8_t noc = noc_index,
                                                       uint8_t /*vc*/ = 0) {
  noc_async_write(from, to, size, noc);
}

template <auto...>
DOJIX_INLINE void noc_async_write_one_packet_with_trid_set_state(uint64_t to, uint8_t /*cmd_buf*/ = 0,
                                                                 uint8_t noc = noc_index, uint8_t /*vc*/ = 0) {
  dojix::write_state[noc].place = to >> 32;
}

template <auto...>
DOJIX_INLINE void noc_async_write_one_packet_with_trid_with_state(uint32_t from, uint32_t to, uint32_t size,
                                                                  uint32_t /*trid*/, uint8_t /*cmd_buf*/ = 0,
                                                                  uint8_t noc = noc_index) {
  noc_async_write(from, dojix::write_state[noc].at(to), size, noc);
}

// The older names for reading from one DRAM bank.
template <auto...>
DOJIX_INLINE uint32_t noc_async_read_tile_dram_sharded_set_state(uint32_t base, uint32_t page_size, uint32_t bank = 0,
                                                                 uint32_t vc = 0, uint8_t noc = noc_index) {
  noc_async_read_one_packet_set_state(get_noc_addr_from_bank_id<true>(bank, base), page_size, vc, noc);
  return base;
}

DOJIX_INLINE void noc_async_read_tile_dram_sharded_with_state(uint32_t base, uint32_t offset, uint32_t to,
                                                              uint8_t noc = noc_index) {
  noc_async_read_one_packet_with_state(base + offset, to, 0, noc);
}

DOJIX_SAME_AS(noc_async_read_tile_dram_sharded_with_state_with_trid, noc_async_read_one_packet_with_state_with_trid)
DOJIX_SAME_AS(noc_async_read_tile_dram_sharded_set_trid, noc_async_read_set_trid)
