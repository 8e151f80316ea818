// The state that a card keeps in each NoC's four command buffers. This NoC has none, so the processor keeps it.
//
// On a card every transfer goes through a command buffer, and leaves its remote core and its size there for a later
// `_with_state` call to find. In a kernel that makes no such call, nothing reads these variables, and the compiler
// removes the stores to them.
#pragma once

#include <dojix/dataflow/parameters.h>
#include <dojix/notes.h>

namespace dojix {

struct CommandBuffer {
  Prepared prepared;  // What the last `_set_state` made it ready for, or NOTHING if an ordinary transfer came since.
  Prepared holds;     // What it would send now.
  uint32_t place, size;
  uint32_t chosen_place, chosen_size;  // As that `_set_state` left them.
  bool chosen;
};

static CommandBuffer command_buffers[NUM_NOCS][NUM_NOC_CMD_BUFS];
static uint8_t transaction_ids[NUM_NOCS][NUM_NOC_CMD_BUFS];

// A macro, because a function that returned the reference would hide from the compiler that it is only stored to.
#define DOJIX_OF(table) table[noc % NUM_NOCS][buffer % NUM_NOC_CMD_BUFS]

// A card splits a long transfer, and is left with the size of the last packet.
DOJIX_INLINE constexpr uint32_t last_packet(uint32_t size) {
  return size > NOC_MAX_BURST_SIZE ? (size - 1) % NOC_MAX_BURST_SIZE + 1 : size;
}

DOJIX_INLINE void overwrite_state(uint8_t noc, uint32_t buffer, Prepared kind, uint64_t remote, uint32_t size) {
  DOJIX_OF(command_buffers).prepared = Prepared::NOTHING;
  DOJIX_OF(command_buffers).holds = kind;
  DOJIX_OF(command_buffers).place = remote >> 32;
  DOJIX_OF(command_buffers).size = last_packet(size);
}

// Only the one-packet forms set a size.
template <bool one_packet>
DOJIX_INLINE void set_state(uint8_t noc, uint32_t buffer, Prepared kind, uint64_t remote, uint32_t size = 0) {
  CommandBuffer& state = DOJIX_OF(command_buffers);
  state.prepared = state.holds = kind;
  state.place = state.chosen_place = remote >> 32;
  state.chosen = true;
  state.chosen_size = one_packet ? size : 0;
  if (one_packet) state.size = size;
}

// The detail of a SPOILT_STATE note, or 0. An ordinary transfer since the `_set_state` does no harm if it left the
// same values, and one may also stand in for a `_set_state`. A copy is passed, so that the state's address stays private.
[[gnu::noinline]] static uint32_t fault_in(CommandBuffer state, Prepared kind, bool sized) {
  const bool lacks_size = sized && !state.size, resized = sized && state.chosen_size && state.size != state.chosen_size;
  const bool moved = state.chosen && state.place != state.chosen_place;
  if (state.holds == kind && !lacks_size && !resized && !moved) return 0;
  return lacks_size << 1 | (state.prepared == Prepared::NOTHING) << 2 | uint32_t(kind) << 8 | uint32_t(state.holds) << 16;
}

// The state, for a call that sends a transfer of this kind, and takes its size from there too if `sized`.
// The host names a mistake: see sim/metal/checks/command_buffers.py.
DOJIX_INLINE CommandBuffer& use_state(uint8_t noc, uint32_t buffer, Prepared kind, bool sized) {
  CommandBuffer& state = DOJIX_OF(command_buffers);
  if (state.prepared != kind || (sized && !state.size)) [[unlikely]] {
    if (const uint32_t detail = fault_in(state, kind, sized)) note(Note::SPOILT_STATE, state.place, noc | detail);
  }
  return state;
}

DOJIX_INLINE uint32_t transaction_id(uint8_t noc, uint32_t buffer) { return DOJIX_OF(transaction_ids); }

DOJIX_INLINE void note_transaction_id(uint8_t noc, bool of_writes, uint32_t id) {
  note(Note::TRANSACTION, id, noc | of_writes << 1);
}

// The host follows one id for reads and one for writes. It is told of another buffer's at each write through it.
DOJIX_INLINE void set_transaction_id(uint8_t noc, uint32_t buffer, uint32_t id) {
  id &= NOC_MAX_TRANSACTION_ID;
  DOJIX_OF(transaction_ids) = id;
  if (buffer == read_cmd_buf || buffer == write_cmd_buf) note_transaction_id(noc, buffer == write_cmd_buf, id);
}

// A barrier's operand. Only the host reads it: the NoC waits for the transfers of all ids.
DOJIX_INLINE constexpr uint32_t transaction_mask(uint32_t id) { return 1u << (id & NOC_MAX_TRANSACTION_ID); }

}  // namespace dojix
