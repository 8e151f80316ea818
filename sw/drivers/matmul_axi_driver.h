// A bare-metal driver for matmul_axi, which multiplies row-major matrices in memory. It needs no C library.
// Each function's `base` is the address of the block's registers. Use a block from one thread at a time.
#ifndef MATMUL_AXI_DRIVER_H
#define MATMUL_AXI_DRIVER_H

#include <stdbool.h>
#include <stdint.h>

#include "matmul_axi_regs.h"

#ifdef __cplusplus
extern "C" {
#endif

// C = AB, or C += AB. A is m by k, B is k by n, and C is m by n, in FP32.
typedef struct {
  uint64_t a, b, c;                       // Addresses, as the block's AXI4 master sees them.
  uint32_t a_stride, b_stride, c_stride;  // Bytes from one row to the next.
  uint32_t m, k, n;
  uint32_t a_format, b_format;  // MATMUL_AXI_FORMAT_BFLOAT16, _CFLOAT8_143 or _CFLOAT8_152.
  uint32_t a_bias, b_bias;      // The exponent bias of a CFloat8 operand, 0 to 63.
  bool accumulate;
} matmul_axi_job;

// The functions that return an int give a matmul_axi_result, or this while a job is running.
#define MATMUL_AXI_BUSY (-1)

// Whether the block is at `base`, with the registers that this driver knows.
bool matmul_axi_is_present(uintptr_t base);

// Clears the last job's events, and starts this one. OK means only that it was handed over: the block checks
// it, and its result says if it was refused. Nothing starts if another job is running (BUSY), or if a format
// or a bias is too large for its field (BAD_FORMAT).
int matmul_axi_start(uintptr_t base, const matmul_axi_job* job);

// The latest job's result, without waiting.
int matmul_axi_poll(uintptr_t base);

// Starts a job, and waits for its result.
int matmul_axi_run(uintptr_t base, const matmul_axi_job* job);

// Stops the job if it is running, and waits until no burst is in flight. Returns its result.
int matmul_axi_abort(uintptr_t base);

// After READ_ERROR or WRITE_ERROR, the address of the burst that failed.
uint64_t matmul_axi_fault_address(uintptr_t base);

// Chooses the events that raise `irq`: any of the MATMUL_AXI_IRQ_ENABLE_ masks.
void matmul_axi_enable_irq(uintptr_t base, uint32_t events);

// For the interrupt's handler: returns the events that have come, and clears them.
uint32_t matmul_axi_acknowledge(uintptr_t base);

#ifdef __cplusplus
}
#endif

#endif
