// As many ALU instructions as loads and stores, on each thread's own stack, with a branch in every 49.
  .text
  .globl main
main:
  addi sp, sp, -256
  li t0, 1000
  li a0, 0
  li a1, 0
  li a2, 0
  li a3, 0
1:
  .set offset, 0
  .rept 6
  ld t1, offset(sp)
  addi a0, a0, 1
  ld t2, offset + 8(sp)
  xor a1, a1, t0
  sd a2, offset + 16(sp)
  add a2, a2, t1
  sd a3, offset + 24(sp)
  .if offset < 160
  sub a3, a3, t2
  .else
  addi t0, t0, -1
  .endif
  .set offset, offset + 32
  .endr
  bnez t0, 1b
  addi sp, sp, 256
  li a0, 0
  ret
