// Waits for all of a node's transfers. A pull completes behind every earlier transfer between its two nodes,
// so a pull of no bytes from each node, and each DRAM port, that has had one is enough.
#include "library.h"

enum { ANSWERED = D1_SEMAPHORES - 3 };
enum { FENCE = D1_PULL | ANSWERED << 8 | (uint8_t)D1_NO_SEMAPHORE << 16 };

// Only a system has one. In a plain mesh every node computes.
extern uint8_t __worker_map[] __attribute__((weak));

// Asks each node of a rectangle that can answer, and returns how many that is.
D1_INLINE unsigned ask(uint32_t corners) {
  const unsigned x0 = corners & 255, y0 = corners >> 8 & 255, x1 = corners >> 16 & 255, y1 = corners >> 24;
  if (x0 > x1) return 0;
  const unsigned columns = __worker_map ? mesh_columns() : 0;
  unsigned asked = 0;
  (void)d1_dma_set(0, (uint64_t)FENCE << 32);
  for (unsigned y = y0; y <= y1; y++) {
    for (unsigned x = x0; x <= x1; x++) {
      const unsigned place = y * columns + x;
      if (__worker_map && !(__worker_map[place / 8] >> place % 8 & 1)) continue;
      (void)d1_dma_start(0, (uint64_t)(x | y << 8) << 32);
      asked++;
    }
  }
  return asked;
}

// Asks the DRAM port in each row whose bit is set, and returns how many that is.
static __attribute__((cold, noinline)) unsigned ask_ports(uint32_t rows) {
  unsigned asked = 0;
  for (uint64_t port = 1; rows; port++, rows >>= 1) {
    if (!(rows & 1)) continue;
    (void)d1_dma_set(0, (FENCE | port << 24) << 32);
    (void)d1_dma_start(0, 0);
    asked++;
  }
  return asked;
}

void d1_finish_transfers(void) {
  // Another thread that finds the rectangles empty must still wait for their answers.
  static d1_mutex asking;
  d1_lock(&asking);
  const uint64_t peers = d1_dma_peers();
  const uint32_t ports = d1_dma_ports();
  const unsigned asked = ask(peers) + ask(peers >> 32) + (ports ? ask_ports(ports) : 0);
  if (asked) semaphore_wait(ANSWERED, asked);
  d1_unlock(&asking);
}
