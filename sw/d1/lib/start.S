// Every thread starts here, with undefined registers. The loader has zeroed .bss.
  .section .text._start, "ax"
  .weak _start
  .type _start, @function
_start:
  csrr a0, D1_CSR_MHARTID
  addi t0, a0, 1
  lui t1, %hi(__stack_size)
  addi t1, t1, %lo(__stack_size)
  mul sp, t0, t1

  // The thread's own variables go at the top of its stack.
  lui t0, %hi(__tls_size)
  addi t0, t0, %lo(__tls_size)
  sub sp, sp, t0
  andi sp, sp, -64
  mv tp, sp
  tail __run_thread
  .size _start, . - _start
