// What a processor runs before and after its kernel.
#pragma once

#include <dojix/calls.h>
#ifdef COMPILE_FOR_TRISC
#include <dojix/sfpi/parameters.h>
#endif

// Older compute kernels enter at `void MAIN` in `namespace NAMESPACE`. Either name is the same symbol.
#define NAMESPACE dojix_kernel
#define MAIN kernel_main()
[[gnu::noinline]] void kernel_main() asm("kernel_main");
namespace NAMESPACE {
[[gnu::noinline]] void kernel_main() asm("kernel_main");
}

asm(R"(
  .pushsection .boot, "ax"
  j _start
  .section .start, "ax"
  .globl _start
_start:
  .option push
  .option norelax
  lui gp, %hi(__global_pointer$)
  addi gp, gp, %lo(__global_pointer$)
  .option pop
  lui sp, %hi(__stack_top)
  addi sp, sp, %lo(__stack_top)
  j __run
  .popsection
)");

namespace dojix {

extern "C" uint32_t __data_image[], __stack_top[], __data_end[], __bss_end[];
extern "C" void (*__init_array_start[])(), (*__init_array_end[])();

template <NocOp... barriers>
DOJIX_INLINE void on_both_nocs() {
  ((command<Group::NOC_0, barriers>(), command<Group::NOC_1, barriers>()), ...);
}

// The host knows this function by name: a barrier that sleeps here shows what the kernel left in flight.
extern "C" [[noreturn, gnu::noinline]] void __exit() {
#ifdef COMPILE_FOR_TRISC
  command<Group::CONTROL, Control::FINISH>();
#else
  on_both_nocs<NocOp::ATOMIC_BARRIER, NocOp::WRITE_BARRIER, NocOp::READ_BARRIER>();
#endif
  for (;;) asm volatile("wfi");
}

extern "C" [[noreturn]] void __run() {
  volatile uint32_t* word = __stack_top;
  for (const uint32_t* image = __data_image; word < __data_end;) *word++ = *image++;
  while (word < __bss_end) *word++ = 0;
#ifdef TRISC_MATH
  command<Group::MATH, MathOp::CONFIGURE>(DstMode{DST_ACCUM_MODE, DST_SYNC_MODE == DstSync::SyncFull, floats_are_fp16}.bits());
  vector::reset_lanes();
#endif
#if defined(TRISC_MATH) || defined(TRISC_PACK)
  vector::reset_thread();
#endif
  for (auto constructor = __init_array_start; constructor < __init_array_end; constructor++) (*constructor)();
  ::kernel_main();
  __exit();
}

}  // namespace dojix
