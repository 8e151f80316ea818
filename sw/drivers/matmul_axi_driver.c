// A bare-metal driver for matmul_axi. Its header describes each function.
#include "matmul_axi_driver.h"

#include "dojix_io.h"

static void write64(uintptr_t low, uintptr_t high, uint64_t value) {
  dojix_write32(low, (uint32_t)value);
  dojix_write32(high, (uint32_t)(value >> 32));
}

static int wait_for_result(uintptr_t base) {
  int result;
  do result = matmul_axi_poll(base);
  while (result == MATMUL_AXI_BUSY);
  return result;
}

bool matmul_axi_is_present(uintptr_t base) { return dojix_read32(base + MATMUL_AXI_ID) == MATMUL_AXI_IDENTITY; }

int matmul_axi_start(uintptr_t base, const matmul_axi_job* job) {
  if (matmul_axi_poll(base) == MATMUL_AXI_BUSY) return MATMUL_AXI_BUSY;
  if (!DOJIX_FITS(MATMUL_AXI_MODE_A_FORMAT, job->a_format) || !DOJIX_FITS(MATMUL_AXI_MODE_A_BIAS, job->a_bias) ||
      !DOJIX_FITS(MATMUL_AXI_MODE_B_FORMAT, job->b_format) || !DOJIX_FITS(MATMUL_AXI_MODE_B_BIAS, job->b_bias)) {
    return MATMUL_AXI_RESULT_BAD_FORMAT;
  }
  const uint32_t mode =
      DOJIX_PUT(MATMUL_AXI_MODE_A_FORMAT, job->a_format) | DOJIX_PUT(MATMUL_AXI_MODE_A_BIAS, job->a_bias) |
      DOJIX_PUT(MATMUL_AXI_MODE_B_FORMAT, job->b_format) | DOJIX_PUT(MATMUL_AXI_MODE_B_BIAS, job->b_bias) |
      DOJIX_PUT(MATMUL_AXI_MODE_ACCUMULATE, job->accumulate);
  dojix_write32(base + MATMUL_AXI_MODE, mode);
  dojix_write32(base + MATMUL_AXI_M, job->m);
  dojix_write32(base + MATMUL_AXI_K, job->k);
  dojix_write32(base + MATMUL_AXI_N, job->n);
  write64(base + MATMUL_AXI_A_LOW, base + MATMUL_AXI_A_HIGH, job->a);
  write64(base + MATMUL_AXI_B_LOW, base + MATMUL_AXI_B_HIGH, job->b);
  write64(base + MATMUL_AXI_C_LOW, base + MATMUL_AXI_C_HIGH, job->c);
  dojix_write32(base + MATMUL_AXI_A_STRIDE, job->a_stride);
  dojix_write32(base + MATMUL_AXI_B_STRIDE, job->b_stride);
  dojix_write32(base + MATMUL_AXI_C_STRIDE, job->c_stride);
  matmul_axi_acknowledge(base);
  dojix_write32(base + MATMUL_AXI_CONTROL, MATMUL_AXI_CONTROL_START_MASK);
  return MATMUL_AXI_RESULT_OK;
}

int matmul_axi_poll(uintptr_t base) {
  const uint32_t status = dojix_read32(base + MATMUL_AXI_STATUS);
  return status & MATMUL_AXI_STATUS_BUSY_MASK ? MATMUL_AXI_BUSY : (int)DOJIX_GET(MATMUL_AXI_STATUS_RESULT, status);
}

int matmul_axi_run(uintptr_t base, const matmul_axi_job* job) {
  const int refusal = matmul_axi_start(base, job);
  return refusal ? refusal : wait_for_result(base);
}

int matmul_axi_abort(uintptr_t base) {
  dojix_write32(base + MATMUL_AXI_CONTROL, MATMUL_AXI_CONTROL_ABORT_MASK);
  return wait_for_result(base);
}

uint64_t matmul_axi_fault_address(uintptr_t base) {
  const uint64_t high = dojix_read32(base + MATMUL_AXI_FAULT_HIGH);
  return high << 32 | dojix_read32(base + MATMUL_AXI_FAULT_LOW);
}

void matmul_axi_enable_irq(uintptr_t base, uint32_t events) { dojix_write32(base + MATMUL_AXI_IRQ_ENABLE, events); }

uint32_t matmul_axi_acknowledge(uintptr_t base) { return dojix_acknowledge(base + MATMUL_AXI_IRQ_STATUS); }
