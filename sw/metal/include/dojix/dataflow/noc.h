// Issues NoC commands as the processor's call instructions, below Metalium's data-movement API. `noc` is nearly
// always a constant, so each choice between the two NoCs compiles to one instruction. `NocFunction`, `NocOp`,
// `Group` and `Control` are generated from hw/tensix/isa.py, by sim/metal/build/declarations.py.
#pragma once

#include <dojix/dataflow/bounds.h>
#include <dojix/dataflow/command_buffers.h>

namespace dojix {

// A call's `flags` tell the host what a card would do differently: see sim/metal/build/tags.py.
constexpr uint32_t flag(TransferFlag which, bool present = true) { return present ? uint32_t(which) : 0; }
constexpr uint32_t posted_if(bool posted) { return flag(TransferFlag::POSTED, posted); }
constexpr uint32_t one_packet_if(bool one_packet) { return flag(TransferFlag::ONE_PACKET, one_packet); }
constexpr uint32_t packets_for(uint32_t largest) { return one_packet_if(largest <= NOC_MAX_BURST_SIZE); }

template <NocFunction function, uint32_t flags = 0>
DOJIX_INLINE void noc_call(uint8_t noc, uint32_t local = 0, uint32_t length_or_value = 0) {
  constexpr uint32_t tagged = flags ? tag(Tag::TRANSFER, flags) : 0;
  if (noc == 0) {
    fenced_command<Group::NOC_0, function.bits(), tagged>(local, length_or_value);
  } else {
    fenced_command<Group::NOC_1, function.bits(), tagged>(local, length_or_value);
  }
}

template <NocOp op, uint32_t flags = 0>
DOJIX_INLINE void local_call(uint8_t noc, uint32_t local = 0, uint32_t value = 0) {
  noc_call<NocFunction{.op = op}, flags>(noc, local, value);
}

// A call has only two 32-bit operands, so the 64-bit remote address goes first, and the core holds it for the next.
DOJIX_INLINE void hold(uint64_t remote) { command<Group::CONTROL, Control::HOLD>(remote, remote >> 32); }

// The command buffer that a card takes, unless the caller chooses one.
constexpr uint32_t usual_buffer(NocOp op) {
  return op == NocOp::READ ? read_cmd_buf : op == NocOp::WRITE ? write_cmd_buf : write_at_cmd_buf;
}

constexpr Prepared kind_of(NocFunction function, uint32_t flags) {
  if (function.op != NocOp::WRITE) return function.op == NocOp::READ ? Prepared::READ : Prepared::ATOMIC;
  if (function.multicast) return Prepared::MULTICAST;
  return flags & posted_if(true) ? Prepared::POSTED_WRITE : Prepared::WRITE;
}

// Every transfer comes through here.
template <NocFunction function, uint32_t flags>
DOJIX_INLINE void send(uint8_t noc, uint64_t remote, uint32_t local, uint32_t length_or_value, uint32_t dests,
                       uint32_t vc, uint32_t buffer) {
  constexpr bool writes = function.op == NocOp::WRITE;
  constexpr uint32_t usual_vc = function.multicast ? NOC_MULTICAST_WRITE_VC : NOC_UNICAST_WRITE_VC;
  if constexpr (!(flags & flag(TransferFlag::WITH_STATE))) {
    overwrite_state(noc, buffer, kind_of(function, flags), remote, length_or_value);
  }
  const bool other_id = writes && transaction_id(noc, buffer) != transaction_id(noc, write_cmd_buf);
  if (other_id) note_transaction_id(noc, true, transaction_id(noc, buffer));
  hold(remote);
  // Any second operand but 0 links the multicast, and `dests` is in a register already.
  if constexpr (function.multicast) command<Group::CONTROL, Control::DESTS>(dests, flags & flag(TransferFlag::LINKED) ? dests : 0);
  if (function.op != NocOp::READ && vc != usual_vc) {
    noc_call<function, flags | flag(TransferFlag::OWN_CHANNEL)>(noc, local, length_or_value);
  } else {
    noc_call<function, flags>(noc, local, length_or_value);
  }
  if (other_id) note_transaction_id(noc, true, transaction_id(noc, write_cmd_buf));
}

template <NocOp op, uint32_t flags = 0>
DOJIX_INLINE void unchecked_unicast(uint8_t noc, uint64_t remote, uint32_t local, uint32_t length_or_value,
                                    uint32_t vc = NOC_UNICAST_WRITE_VC, uint32_t buffer = usual_buffer(op)) {
  send<NocFunction{.op = op}, flags>(noc, remote, local, length_or_value, 1, vc, buffer);
}

// The address of a page past a tensor's end carries a mark: see bounds.h. Any other stray read harms nothing at its
// remote end, so the host finds it from the events, and the kernel spends no cycles on it.
template <NocOp op, uint32_t flags = 0>
DOJIX_INLINE void unicast(uint8_t noc, uint64_t remote, uint32_t local, uint32_t length_or_value,
                          uint32_t vc = NOC_UNICAST_WRITE_VC, uint32_t buffer = usual_buffer(op)) {
  if constexpr (op == NocOp::READ) {
    check_mark(remote, Cause::READ_PAST_TENSOR);
    check_l1_write(local, length_or_value);
  } else if (!check_mark(remote, Cause::WRITE_PAST_TENSOR)) {
    if (op == NocOp::WRITE && is_dram(remote)) {
      check_write(true, remote, length_or_value);
    } else {
      check_l1_write(remote, op == NocOp::WRITE ? length_or_value : sizeof(uint32_t));
    }
  }
  unchecked_unicast<op, flags>(noc, remote, local, length_or_value, vc, buffer);
}

template <NocOp op, bool loopback = false, uint32_t flags = 0>
DOJIX_INLINE void multicast(uint8_t noc, uint64_t remote, uint32_t local, uint32_t length_or_value, uint32_t dests,
                            bool linked, uint32_t vc = NOC_MULTICAST_WRITE_VC, uint32_t buffer = usual_buffer(op)) {
  check_l1_write(remote, op == NocOp::WRITE ? length_or_value : sizeof(uint32_t));
  constexpr NocFunction function{.op = op, .multicast = true, .loopback = loopback};
  constexpr uint32_t linked_flags = flags | flag(TransferFlag::LINKED);
  if (linked) return send<function, linked_flags>(noc, remote, local, length_or_value, dests, vc, buffer);
  send<function, flags>(noc, remote, local, length_or_value, dests, vc, buffer);
}

}  // namespace dojix
