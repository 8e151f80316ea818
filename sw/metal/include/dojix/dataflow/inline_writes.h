// Writes of one word that the caller gives by value. The word is staged in L1, and sent from there.
// A core has no registers that the NoC can write, so `target` changes nothing, and a register's address faults.
#pragma once

#include <dojix/dataflow/transfers.h>

namespace dojix {

// Each processor has 16 bytes for each NoC, because a write's two ends must be congruent.
DOJIX_INLINE uint32_t staging_word(uint8_t noc, uint64_t to) {
  return SCRATCH_BASE + uint32_t(processor) * LINE_BYTES + noc * L1_ALIGNMENT + (uint32_t(to) % L1_ALIGNMENT & ~3u);
}

// Blackhole does the same: it flushes all earlier writes to free its staging word, or else takes the caller's. What
// it then sends is an ordinary write of four bytes, so the byte enables do nothing and the write state is lost.
template <bool flush>
DOJIX_INLINE uint32_t stage(uint8_t noc, uint64_t to, uint32_t value, uint32_t callers_word) {
  if constexpr (flush) noc_async_writes_flushed(noc), noc_async_posted_writes_flushed(noc);
  const uint32_t staged = flush ? staging_word(noc, to) : callers_word;
  *reinterpret_cast<volatile uint32_t*>(staged) = value;
  return staged;
}

constexpr uint32_t staged_flags(bool posted, bool flush) { return posted_if(posted) | flag(TransferFlag::INTERNAL, flush); }

// What a command buffer holds for an inline write, beside its remote core.
static struct {
  uint32_t address, value;
  uint8_t byte_enables;
} inline_states[NUM_NOCS][NUM_NOC_CMD_BUFS];

constexpr Prepared inline_kind(bool posted) { return posted ? Prepared::POSTED_INLINE_WRITE : Prepared::INLINE_WRITE; }

}  // namespace dojix

template <InlineWriteDst target = InlineWriteDst::DEFAULT, bool posted = false, bool flush = true>
DOJIX_INLINE void noc_inline_dw_write(uint64_t to, uint32_t value, uint8_t /*byte_enables*/ = 0xF, uint8_t noc = noc_index,
                                      uint8_t vc = NOC_UNICAST_WRITE_VC, uint32_t staged_at = 0) {
  using namespace dojix;
  unicast<NocOp::WRITE, staged_flags(posted, flush)>(noc, to, stage<flush>(noc, to, value, staged_at), 4, vc);
}

// For a word of L1, a card expects one acknowledgement whatever `num_dests` is. So more receivers are a mistake.
template <InlineWriteDst target = InlineWriteDst::DEFAULT, bool posted = false, bool flush = true>
DOJIX_INLINE void noc_inline_mcast_dw_write(uint64_t to, uint32_t value, uint8_t /*byte_enables*/ = 0xF,
                                            uint8_t noc = noc_index, uint8_t vc = NOC_MULTICAST_WRITE_VC,
                                            uint32_t staged_at = 0, uint32_t num_dests = 1) {
  using namespace dojix;
  const uint32_t staged = stage<flush>(noc, to, value, staged_at);
  multicast<NocOp::WRITE, false, staged_flags(posted, flush)>(noc, to, staged, 4, posted ? num_dests : 1, false, vc);
}

template <bool posted = false, bool set_value = false>
DOJIX_INLINE void noc_inline_dw_write_set_state(uint64_t to, uint32_t value = 0, uint8_t byte_enables = 0xF,
                                                uint8_t buffer = write_at_cmd_buf, uint8_t noc = noc_index,
                                                uint8_t /*vc*/ = 0) {
  using namespace dojix;
  set_state<false>(noc, buffer, inline_kind(posted), to);
  auto& state = DOJIX_OF(inline_states);
  state.address = to;
  state.byte_enables = byte_enables;
  if (set_value) state.value = value;
}

template <bool new_address = false, bool counted = true, bool posted = false, bool new_place = false,
          bool new_value = false, InlineWriteDst target = InlineWriteDst::DEFAULT>
DOJIX_INLINE void noc_inline_dw_write_with_state(uint32_t value, uint32_t address = 0, uint8_t buffer = write_at_cmd_buf,
                                                 uint8_t noc = noc_index) {
  static_assert(!(new_address && new_place), "an inline write with state takes a new address or a new core, not both");
  using namespace dojix;
  uint32_t& place = use_state(noc, buffer, inline_kind(posted), false).place;
  auto& state = DOJIX_OF(inline_states);
  if (new_address) state.address = address, state.byte_enables = 0xF;
  if (new_place) place = get_noc_addr_helper(address, 0) >> 32;
  if (new_value) state.value = value;

  // A card carries this word in the packet, so it has nothing to flush.
  const uint64_t to = join(place, state.address);
  const uint32_t staged = staging_word(noc, to);
  local_call<NocOp::WRITES_FLUSHED, flag(TransferFlag::INTERNAL)>(noc);
  *reinterpret_cast<volatile uint32_t*>(staged) = state.value;
  constexpr uint32_t flags = staged_flags(posted, true) | flag(TransferFlag::WITH_STATE);
  const uint32_t enables = state.byte_enables, step = enables == 0xF ? 4 : 1;
#pragma nounroll
  for (uint32_t byte = 0; byte < 4; byte += step) {
    if (enables >> byte & 1) unicast<NocOp::WRITE, flags>(noc, to + byte, staged + byte, step, NOC_UNICAST_WRITE_VC, buffer);
  }
}
