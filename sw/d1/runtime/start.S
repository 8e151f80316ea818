// Every thread starts here, with undefined registers. The loader has zeroed .bss.
.macro constant register, symbol
  lui \register, %hi(\symbol)
  addi \register, \register, %lo(\symbol)
.endm

  .section .text._start, "ax"
  .weak _start
  .type _start, @function
_start:
  csrr a0, D1_CSR_MHARTID
  constant t0, __stack_size
  mul t1, a0, t0  // The least that its sp may be.
  add tp, t1, t0

  // The threads share these bounds. Only one sets them, so that a constructor may lift one for good.
  bnez a0, 1f
  constant t1, __null_end
  csrw D1_CSR_NULL_END, t1
  constant t0, __read_only_start
  csrw D1_CSR_READ_ONLY_START, t0
  constant t0, __read_only_end
  csrw D1_CSR_READ_ONLY_END, t0
1:
  csrw D1_CSR_STACK_LIMIT, t1

  // The thread's own variables go at the top of its stack.
  constant t0, __tls_size
  sub tp, tp, t0
  constant t0, __tls_alignment
  neg t0, t0
  and tp, tp, t0
  mv sp, tp
  tail __run_thread
  .size _start, . - _start
