// The tile engine's 8 semaphores, and its stalls, by which a compute kernel's three processors wait for each other.
//
// A card has them in hardware, in the order of each processor's instructions. Here they are words of L1, and a post
// first waits for the processor's part of the engine. MATH_PACK is the handing over of Dst itself.
#pragma once

#include <dojix/compute/dst.h>
#include <dojix/mailbox.h>

namespace ckernel {

struct semaphore {
  enum : uint32_t {
    FPU_SFPU, MATH_PACK, UNPACK_TO_DEST, UNPACK_OPERAND_SYNC, PACK_DONE, UNPACK_SYNC, UNPACK_MATH_DONE, MATH_DONE,
    NUM_SEMAPHORES,
  };
  static constexpr uint16_t t6_sem(uint8_t index) { return 1 << index; }
};

struct p_stall {
  // What to wait for.
  static constexpr uint32_t NONE = 0, THCON = 1, UNPACK0 = 2, UNPACK1 = 4, UNPACK = 6, PACK0 = 8, PACK = 8, MATH = 0x10;
  static constexpr uint32_t XMOV = 0x200, TRISC_CFG = 0x400, SFPU1 = 0x800, WAIT_SFPU = 0x800, CFGEXU = 0x1000;
  static constexpr uint32_t STALL_ON_ZERO = 1, STALL_ON_MAX = 2;
  // What to hold back meanwhile. Here it is always the whole processor.
  static constexpr uint32_t STALL_TDMA = 1, STALL_SYNC = 2, STALL_PACK = 4, STALL_UNPACK = 8, STALL_XMOV = 0x10;
  static constexpr uint32_t STALL_THCON = 0x20, STALL_MATH = 0x40, STALL_CFG = 0x80, STALL_SFPU = 0x100, STALL_THREAD = 0x1FF;
};

}  // namespace ckernel

namespace dojix::compute {

struct EngineSemaphore {
  uint32_t value, most;
};

// They follow the mailboxes, and so start as zeros.
DOJIX_INLINE volatile EngineSemaphore& engine_semaphore(uint32_t index) {
  constexpr uint32_t BASE = MAILBOXES + Mailbox::THREADS * Mailbox::THREADS * sizeof(Mailbox);
  static_assert(BASE + semaphore::NUM_SEMAPHORES * sizeof(EngineSemaphore) <= ARGUMENTS_BASE);
  return reinterpret_cast<volatile EngineSemaphore*>(BASE)[index % semaphore::NUM_SEMAPHORES];
}

DOJIX_INLINE void finish() { fenced_command<Group::CONTROL, Control::FINISH>(); }

// The matrix unit, the vector unit and the reading of Dst already wait for each other.
DOJIX_INLINE void stall_for(uint32_t units) {
  if (units & (p_stall::UNPACK | p_stall::PACK)) finish();
}

// Calls `f` with each semaphore of a mask.
DOJIX_INLINE void each_semaphore(uint32_t mask, auto f) {
#pragma unroll
  for (uint32_t index = 0; index < semaphore::NUM_SEMAPHORES; index++) {
    if (mask >> index & 1) f(index);
  }
}

}  // namespace dojix::compute

namespace ckernel {

DOJIX_INLINE uint8_t semaphore_read(uint8_t index) { return dojix::compute::engine_semaphore(index).value; }

template <uint32_t units = p_stall::NONE>
DOJIX_INLINE void t6_semaphore_init(uint8_t index, uint8_t value, uint8_t most) {
  dojix::compute::stall_for(units);
  dojix::compute::engine_semaphore(index).most = most;
  dojix::compute::engine_semaphore(index).value = value;
}

template <uint32_t = p_stall::NONE>
DOJIX_INLINE void t6_semaphore_post(uint8_t index) {
  using namespace dojix::compute;
  if (index == semaphore::MATH_PACK) return commit();
  finish();
  __atomic_fetch_add(&engine_semaphore(index).value, 1, __ATOMIC_RELAXED);
}

// As on a card, it leaves a semaphore at 0.
template <uint32_t units = p_stall::NONE>
DOJIX_INLINE void t6_semaphore_get(uint8_t index) {
  using namespace dojix::compute;
  if (index == semaphore::MATH_PACK) return release();
  stall_for(units);
  if (semaphore_read(index)) __atomic_fetch_sub(&engine_semaphore(index).value, 1, __ATOMIC_RELAXED);
}

template <uint32_t = p_stall::NONE>
DOJIX_INLINE void t6_semaphore_wait_on_zero(uint8_t index) {
  if (index == semaphore::MATH_PACK) return dojix::compute::await_commit();
  while (dojix::compute::engine_semaphore(index).value == 0) continue;
  dojix::compiler_fence();
}

template <uint32_t = p_stall::NONE>
DOJIX_INLINE void t6_semaphore_wait_on_max(uint8_t index) {
  if (index == semaphore::MATH_PACK) return dojix::compute::acquire();
  // Another processor's init may still be to come.
  volatile auto& each = dojix::compute::engine_semaphore(index);
  while (each.value >= each.most) continue;
  dojix::compiler_fence();
}

DOJIX_INLINE void t6_semaphores_wait(uint32_t mask, uint32_t conditions) {
  dojix::compute::each_semaphore(mask, [&] [[gnu::always_inline]] (uint8_t index) {
    if (conditions & p_stall::STALL_ON_ZERO) t6_semaphore_wait_on_zero(index);
    if (conditions & p_stall::STALL_ON_MAX) t6_semaphore_wait_on_max(index);
  });
}

// Each processor's addresses in Dst already start at the half that it holds.
namespace packer {
DOJIX_INLINE constexpr uint32_t get_packer_dest_offset() { return 0; }
}
DOJIX_INLINE constexpr uint32_t get_dest_buffer_base() { return 0; }

}  // namespace ckernel

#define TTI_STALLWAIT(held, units) ::dojix::compute::stall_for(units)
#define TTI_SEMWAIT(held, mask, conditions) ::ckernel::t6_semaphores_wait(mask, conditions)
#define TTI_SEMPOST(mask) ::dojix::compute::each_semaphore(mask, ::ckernel::t6_semaphore_post<>)
#define TTI_SEMGET(mask) ::dojix::compute::each_semaphore(mask, ::ckernel::t6_semaphore_get<>)
#define TT_STALLWAIT TTI_STALLWAIT
#define TT_SEMWAIT TTI_SEMWAIT
#define TT_SEMPOST TTI_SEMPOST
#define TT_SEMGET TTI_SEMGET
