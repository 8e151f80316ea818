// The main of a program that dojix.sim.d1.Device runs. It calls the function that the host has named.
  .section .text.__launch, "ax"
  .globl __launch, __launch_call, __launch_block
  .type __launch, @function
  .balign 64
__launch:
  lla t0, __launch_block
  addi sp, sp, -64
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  ld a\n, 8 * \n(t0)
  ld t1, 64 + 8 * \n(t0)
  sd t1, 8 * \n(sp)
  .endr
  ld t1, 128(t0)

  // The cycles count from this call, with the instruction cache emptied. It is through a register, so that the
  // kernel is not fetched sooner. It shares a line with the exit, which waits for the last store.
  .balign 32
  fence.i
__launch_call:
  jalr t1
  csrw D1_CSR_EXIT, zero
  .size __launch, . - __launch
  .balign 64

  // The host writes 16 arguments and the function's address here.
  .section .bss.__launch_block, "aw", @nobits
  .balign 8
__launch_block:
  .zero 8 * 17
