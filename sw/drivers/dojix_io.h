// Access to a peripheral's registers, for Dojix's bare-metal drivers. Map them as uncached device memory.
#ifndef DOJIX_IO_H
#define DOJIX_IO_H

#include <stdint.h>

// Keeps accesses to memory and to devices in order across it. It does not clean or invalidate a cache.
// Define your own if your system needs another.
#ifndef DOJIX_BARRIER
#if defined(__riscv)
#define DOJIX_BARRIER() __asm__ volatile("fence iorw, iorw" ::: "memory")
#elif defined(__aarch64__) || defined(__arm__)
#define DOJIX_BARRIER() __asm__ volatile("dsb sy" ::: "memory")
#else
#define DOJIX_BARRIER() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#endif
#endif

// A field of a register's value, and the reverse. `field` is the name before _MASK and _SHIFT.
#define DOJIX_GET(field, word) (((word) & field##_MASK) >> field##_SHIFT)
#define DOJIX_PUT(field, value) ((uint32_t)(value) << field##_SHIFT)
#define DOJIX_FITS(field, value) ((uint32_t)(value) <= (field##_MASK >> field##_SHIFT))

static inline uint32_t dojix_read32(uintptr_t address) {
  DOJIX_BARRIER();
  const uint32_t value = *(const volatile uint32_t*)address;
  DOJIX_BARRIER();
  return value;
}

static inline void dojix_write32(uintptr_t address, uint32_t value) {
  DOJIX_BARRIER();
  *(volatile uint32_t*)address = value;
}

// Clears the bits that are set in a write-1-to-clear register, and returns them. The second read waits for a
// posted write, so that a level-sensitive interrupt has fallen before its handler returns.
static inline uint32_t dojix_acknowledge(uintptr_t address) {
  const uint32_t events = dojix_read32(address);
  dojix_write32(address, events);
  (void)dojix_read32(address);
  return events;
}

#endif
