// The replay buffer, which holds 32 instructions for each processor.
#pragma once

#include <dojix/sfpi/placeholders.h>

namespace lltt {

enum ExecBool : bool { NoExec, Exec };

// Keeps the next `count` instructions, from place `start`. They should be TTI_ macros, as SFPI's number is not fixed.
template <ExecBool executes = NoExec>
DOJIX_INLINE void record(unsigned start, unsigned count) {
  TT_REPLAY(start, count, executes, 1);
}

DOJIX_INLINE constexpr uint32_t replay_insn(unsigned start, unsigned count) { return TT_OP_REPLAY(start, count, 0, 0); }
DOJIX_INLINE void replay(unsigned start, unsigned count) { dojix::vector::issue(replay_insn(start, count)); }

}  // namespace lltt

namespace ckernel {

using lltt::ExecBool, lltt::NoExec, lltt::Exec;

template <ExecBool executes = NoExec>
DOJIX_INLINE void load_replay_buf(uint32_t start, uint32_t count, auto&& instructions, auto&&... arguments) {
  lltt::record<executes>(start, count);
  instructions(arguments...);
}

}  // namespace ckernel
