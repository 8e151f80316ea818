// The layer below Metalium's data-movement API, whose calls name a NoC and a command buffer.
#pragma once

#include <dojix/dataflow/inline_writes.h>
#include <dojix/dataflow/stateful.h>

namespace dojix {

template <uint32_t flags, bool loopback = false>
DOJIX_INLINE void write_through(uint32_t noc, uint32_t buffer, uint32_t from, uint64_t to, uint32_t size, uint32_t vc,
                                bool to_many, bool linked, uint32_t num_dests) {
  if (to_many) return multicast<NocOp::WRITE, loopback, flags>(noc, to, from, size, num_dests, linked, vc, buffer);
  unicast<NocOp::WRITE, flags>(noc, to, from, size, vc, buffer);
}

[[gnu::error("an atomic increment wraps only at 32 bits: `wrap` must be the constant 31")]] void no_such_wrap();
[[gnu::error("of the NoC's registers, a kernel may only set NOC_CTRL, to choose the reads' virtual channel")]]
void no_such_noc_register();

}  // namespace dojix

// A call holds its processor until the NoC has taken it.
DOJIX_INLINE bool noc_cmd_buf_ready(uint32_t /*noc*/, uint32_t /*cmd_buf*/) { return true; }

// On a card these only ask. Here they wait, so the answer is always yes.
DOJIX_INLINE bool ncrisc_noc_reads_flushed(uint32_t noc) { return noc_async_read_barrier(noc), true; }
DOJIX_INLINE bool ncrisc_noc_nonposted_writes_sent(uint32_t noc) { return noc_async_writes_flushed(noc), true; }
DOJIX_INLINE bool ncrisc_noc_posted_writes_sent(uint32_t noc) { return noc_async_posted_writes_flushed(noc), true; }
DOJIX_INLINE bool ncrisc_noc_nonposted_writes_flushed(uint32_t noc) { return noc_async_write_barrier(noc), true; }
DOJIX_INLINE bool ncrisc_noc_nonposted_atomics_flushed(uint32_t noc) { return noc_async_atomic_barrier(noc), true; }

DOJIX_INLINE bool ncrisc_noc_read_with_transaction_id_flushed(uint32_t noc, uint32_t trid) {
  return noc_async_read_barrier_with_trid(trid, noc), true;
}

DOJIX_INLINE bool ncrisc_noc_nonposted_write_with_transaction_id_sent(uint32_t noc, uint32_t trid) {
  return noc_async_write_flushed_with_trid(trid, noc), true;
}

DOJIX_INLINE bool ncrisc_noc_nonposted_write_with_transaction_id_flushed(uint32_t noc, uint32_t trid) {
  return noc_async_write_barrier_with_trid(trid, noc), true;
}

DOJIX_INLINE uint32_t noc_available_transactions(uint32_t noc, uint32_t trid) {
  noc_async_read_barrier_with_trid(trid, noc);
  noc_async_write_barrier_with_trid(trid, noc);
  return NOC_MAX_TRANSACTION_ID_COUNT;
}

DOJIX_INLINE void ncrisc_noc_full_sync() { noc_async_full_barrier(NOC_0), noc_async_full_barrier(NOC_1); }

DOJIX_INLINE void ncrisc_noc_set_transaction_id(uint32_t noc, uint32_t cmd_buf, uint32_t trid) {
  dojix::set_transaction_id(noc, cmd_buf, trid);
}

template <uint8_t mode = DM_DEDICATED_NOC>
DOJIX_INLINE void ncrisc_noc_fast_read(uint32_t noc, uint32_t cmd_buf, uint64_t from, uint32_t to, uint32_t size,
                                       uint32_t vc = 1) {
  dojix::unicast<dojix::NocOp::READ, dojix::one_packet_if(true)>(noc, from, to, size, vc, cmd_buf);
}

template <uint8_t mode = DM_DEDICATED_NOC>
DOJIX_INLINE void ncrisc_noc_fast_read_any_len(uint32_t noc, uint32_t cmd_buf, uint64_t from, uint32_t to, uint32_t size,
                                               uint32_t vc = 1) {
  dojix::unicast<dojix::NocOp::READ>(noc, from, to, size, vc, cmd_buf);
}

template <uint8_t mode = DM_DEDICATED_NOC, bool use_trid = false, bool one_packet = false>
DOJIX_INLINE void ncrisc_noc_fast_write_any_len(uint32_t noc, uint32_t cmd_buf, uint32_t from, uint64_t to, uint32_t size,
                                                uint32_t vc, bool mcast, bool linked, uint32_t num_dests,
                                                bool /*reserve_path*/, bool posted = false, uint32_t trid = 0) {
  using namespace dojix;
  if constexpr (use_trid) set_transaction_id(noc, cmd_buf, trid);
  constexpr uint32_t flags = one_packet_if(one_packet);
  if (posted) return write_through<flags | posted_if(true)>(noc, cmd_buf, from, to, size, vc, mcast, linked, num_dests);
  write_through<flags>(noc, cmd_buf, from, to, size, vc, mcast, linked, num_dests);
}

template <uint8_t mode = DM_DEDICATED_NOC, bool use_trid = false, bool counted = true>
DOJIX_INLINE void ncrisc_noc_fast_write(uint32_t noc, uint32_t cmd_buf, uint32_t from, uint64_t to, uint32_t size, uint32_t vc,
                                        bool mcast, bool linked, uint32_t num_dests, bool reserve_path, bool posted = false,
                                        uint32_t trid = 0) {
  ncrisc_noc_fast_write_any_len<mode, use_trid, true>(noc, cmd_buf, from, to, size, vc, mcast, linked, num_dests,
                                                      reserve_path, posted, trid);
}

template <uint8_t mode = DM_DEDICATED_NOC>
DOJIX_INLINE void ncrisc_noc_fast_write_any_len_loopback_src(uint32_t noc, uint32_t cmd_buf, uint32_t from, uint64_t to,
                                                             uint32_t size, uint32_t vc, bool mcast, bool linked,
                                                             uint32_t num_dests, bool /*reserve_path*/) {
  dojix::write_through<0, true>(noc, cmd_buf, from, to, size, vc, mcast, linked, num_dests);
}

template <uint8_t mode = DM_DEDICATED_NOC, bool one_packet = false, bool use_vc = false>
DOJIX_INLINE void ncrisc_noc_read_set_state(uint32_t noc, uint32_t cmd_buf, uint64_t from, uint32_t size = 0,
                                            uint32_t /*vc*/ = 0) {
  dojix::set_state<one_packet>(noc, cmd_buf, dojix::Prepared::READ, from, size);
}

// It never splits a transfer: `one_packet` only says that the size is the state's. So too for the write.
template <uint8_t mode = DM_DEDICATED_NOC, bool counted = true, bool one_packet = false, bool known_ready = false>
DOJIX_INLINE void ncrisc_noc_read_with_state(uint32_t noc, uint32_t cmd_buf, uint32_t from, uint32_t to, uint32_t size = 0) {
  dojix::send_with_state<dojix::NocOp::READ, one_packet, dojix::one_packet_if(true)>(noc, cmd_buf, from, to, size);
}

template <uint8_t mode = DM_DEDICATED_NOC, bool counted = true, bool known_ready = false>
DOJIX_INLINE void ncrisc_noc_read_any_len_with_state(uint32_t noc, uint32_t cmd_buf, uint32_t from, uint32_t to,
                                                     uint32_t size) {
  dojix::send_with_state<dojix::NocOp::READ, false>(noc, cmd_buf, from, to, size);
}

template <bool posted = false, bool one_packet = false>
DOJIX_INLINE void ncrisc_noc_write_set_state(uint32_t noc, uint32_t cmd_buf, uint64_t to, uint32_t size = 0,
                                             uint32_t /*vc*/ = 0) {
  dojix::set_write_state<posted, one_packet>(noc, cmd_buf, to, size);
}

template <uint8_t mode = DM_DEDICATED_NOC, bool posted = false, bool counted = true, bool one_packet = false,
          bool known_ready = false>
DOJIX_INLINE void ncrisc_noc_write_with_state(uint32_t noc, uint32_t cmd_buf, uint32_t from, uint32_t to, uint32_t size = 0) {
  using namespace dojix;
  send_with_state<NocOp::WRITE, one_packet, one_packet_if(true) | posted_if(posted)>(noc, cmd_buf, to, from, size);
}

template <uint8_t mode = DM_DEDICATED_NOC, bool posted = false, bool counted = true, bool known_ready = false>
DOJIX_INLINE void ncrisc_noc_write_any_len_with_state(uint32_t noc, uint32_t cmd_buf, uint32_t from, uint32_t to,
                                                      uint32_t size) {
  dojix::send_with_state<dojix::NocOp::WRITE, false, dojix::posted_if(posted)>(noc, cmd_buf, to, from, size);
}

// With `returns`, the word's old value goes to `returned_to` in this core's L1.
template <uint8_t mode = DM_DEDICATED_NOC, bool returns = false>
DOJIX_INLINE void noc_fast_atomic_increment(uint32_t noc, uint32_t cmd_buf, uint64_t to, uint32_t vc, uint32_t amount,
                                            uint32_t wrap, bool /*linked*/, bool /*posted*/ = false,
                                            uint32_t returned_to = 0) {
  using namespace dojix;
  if (wrap != 31) no_such_wrap();
  if constexpr (!returns) return unicast<NocOp::INCREMENT>(noc, to, 0, amount, vc, cmd_buf);
  if (!check_mark(to, Cause::WRITE_PAST_TENSOR)) check_l1_write(to, sizeof(uint32_t));
  overwrite_state(noc, cmd_buf, Prepared::ATOMIC, to, amount);
  constexpr uint32_t function = NocFunction{.op = NocOp::INCREMENT, .fetch = true}.bits();
  compiler_fence();
  hold(to);
  *reinterpret_cast<volatile uint32_t*>(returned_to) =
      noc == 0 ? query<Group::NOC_0, function>(0, amount) : query<Group::NOC_1, function>(0, amount);
}

template <uint8_t mode = DM_DEDICATED_NOC>
DOJIX_INLINE void noc_fast_multicast_atomic_increment(uint32_t noc, uint32_t cmd_buf, uint64_t to, uint32_t vc,
                                                      uint32_t amount, uint32_t wrap, bool linked, uint32_t num_dests,
                                                      bool /*reserve_path*/, bool /*posted*/ = false,
                                                      uint32_t /*returned_to*/ = 0) {
  if (wrap != 31) dojix::no_such_wrap();
  dojix::multicast<dojix::NocOp::INCREMENT>(noc, to, 0, amount, num_dests, linked, vc, cmd_buf);
}

// Kernels that have read on another virtual channel write this register to go back to the usual one.
#define NOC_CTRL 0xFFB2001C
#define NOC_CMD_CPY 0
#define NOC_CMD_RD 0
#define NOC_CMD_RESP_MARKED (1 << 4)
#define NOC_CMD_VC_STATIC (1 << 7)
#define NOC_CMD_STATIC_VC(vc) (uint32_t(vc) << 13)

DOJIX_INLINE void NOC_CMD_BUF_WRITE_REG(uint32_t /*noc*/, uint32_t cmd_buf, uint32_t address, uint32_t value) {
  const bool plain_read = (value & ~(NOC_CMD_VC_STATIC | NOC_CMD_STATIC_VC(7))) == NOC_CMD_RESP_MARKED;
  if (cmd_buf != read_cmd_buf || address != NOC_CTRL || !plain_read) dojix::no_such_noc_register();
}
