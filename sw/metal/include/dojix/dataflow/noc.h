// Issues NoC commands as the processor's call instructions, below Metalium's data-movement API. `noc` is nearly
// always a constant, so each choice between the two NoCs compiles to one instruction. `NocFunction`, `NocOp`,
// `Group` and `Control` are generated from hw/tensix/isa.py, by sim/metal/build/declarations.py.
#pragma once

#include <dojix/dataflow/bounds.h>
#include <dojix/names.h>

constexpr uint8_t noc_index = NOC_INDEX;

// Kernels pass these on, to choose among channels and command buffers that this NoC does not have.
enum : uint8_t { DM_DEDICATED_NOC, DM_DYNAMIC_NOC };
constexpr uint8_t noc_mode = DM_DEDICATED_NOC;
constexpr uint32_t write_cmd_buf = 0, read_cmd_buf = 1, write_reg_cmd_buf = 2, write_at_cmd_buf = 3;
#define NOC_UNICAST_WRITE_VC 1
#define NOC_MULTICAST_WRITE_VC 4
#define NOC_MAX_TRANSACTION_ID 15
#define NUM_NOCS 2
#define NOC_WORD_BYTES 64
#define NOC_MAX_BURST_SIZE 16384

#define NOC_L1_READ_ALIGNMENT_BYTES L1_ALIGNMENT
#define NOC_L1_WRITE_ALIGNMENT_BYTES L1_ALIGNMENT
#define NOC_DRAM_READ_ALIGNMENT_BYTES DRAM_ALIGNMENT
#define NOC_DRAM_WRITE_ALIGNMENT_BYTES L1_ALIGNMENT

namespace dojix {

template <NocFunction function>
DOJIX_INLINE void noc_call(uint8_t noc, uint32_t local = 0, uint32_t length_or_value = 0) {
  if (noc == 0) {
    fenced_command<Group::NOC_0, function.bits()>(local, length_or_value);
  } else {
    fenced_command<Group::NOC_1, function.bits()>(local, length_or_value);
  }
}

template <NocOp op>
DOJIX_INLINE void local_call(uint8_t noc, uint32_t local = 0, uint32_t value = 0) {
  noc_call<NocFunction{.op = op}>(noc, local, value);
}

// A call has only two 32-bit operands, so the 64-bit remote address goes first, and the core holds it for the next.
DOJIX_INLINE void hold(uint64_t remote) { command<Group::CONTROL, Control::HOLD>(remote, remote >> 32); }

template <NocOp op>
DOJIX_INLINE void unchecked_unicast(uint8_t noc, uint64_t remote, uint32_t local, uint32_t length_or_value) {
  hold(remote);
  noc_call<NocFunction{.op = op}>(noc, local, length_or_value);
}

// The address of a page past a tensor's end carries a mark: see bounds.h. Any other stray read harms nothing at its
// remote end, so the host finds it from the events, and the kernel spends no cycles on it.
template <NocOp op>
DOJIX_INLINE void unicast(uint8_t noc, uint64_t remote, uint32_t local, uint32_t length_or_value) {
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
  unchecked_unicast<op>(noc, remote, local, length_or_value);
}

template <NocOp op, bool loopback = false>
DOJIX_INLINE void multicast(uint8_t noc, uint64_t remote, uint32_t local, uint32_t length_or_value, uint32_t dests) {
  check_l1_write(remote, op == NocOp::WRITE ? length_or_value : sizeof(uint32_t));
  hold(remote);
  command<Group::CONTROL, Control::DESTS>(dests);
  noc_call<NocFunction{.op = op, .multicast = true, .loopback = loopback}>(noc, local, length_or_value);
}

}  // namespace dojix
