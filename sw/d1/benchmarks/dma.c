// The kernels of `dojix bench dma`. Each leaves in `took` the cycles at which this node began and ended.
#include <d1.h>

enum { ARRIVED };

// Node (0, 0) sends `count` blocks to its neighbour, or fetches them. The receiver waits for them all.
void blocks(const uint8_t* from, uint8_t* to, long count, long bytes, int pull, d1_descriptor* list, long* took) {
  const d1_node other = d1_at(1, 0);
  for (long n = 0; list && n < count; n++) {
    list[n] = d1_push(other, to + n * bytes, from + n * bytes, bytes, ARRIVED, D1_NO_SEMAPHORE);
  }
  const d1_descriptor* first = list ? d1_chain(list, count) : NULL;
  mesh_barrier();
  const uint64_t began = cycles();
  if (node_x() == 0 && first) dma_list(first);
  for (long n = 0; node_x() == 0 && !first && n < count; n++) {
    if (pull) dma_pull(other, to + n * bytes, from + n * bytes, bytes, ARRIVED);
    else dma_push(other, to + n * bytes, from + n * bytes, bytes, ARRIVED, D1_NO_SEMAPHORE);
  }
  if (node_x() == !pull) semaphore_wait(ARRIVED, count);
  took[0] = began;
  took[1] = cycles();
}

// Node (0, 0) fetches `count` blocks from DRAM, or writes them there, and waits for them all.
void dram_blocks(uint8_t* near, d1_dram_address far, long count, long bytes, int push, long* took) {
  took[0] = cycles();
  for (long n = 0; node_x() == 0 && n < count; n++) {
    if (push) dma_dram_push(far + n * bytes, near + n * bytes, bytes, ARRIVED, D1_NO_SEMAPHORE);
    else dma_dram_pull(near + n * bytes, far + n * bytes, bytes, ARRIVED);
  }
  if (node_x() == 0) semaphore_wait(ARRIVED, count);
  took[1] = cycles();
}

// Two neighbours send a line to and fro, and each sleeps until it comes.
void ping_pong(uint8_t* line, long rounds, long* took) {
  const int x = node_x();
  took[0] = cycles();
  for (long round = 0; round < rounds; round++) {
    if (x) semaphore_wait(ARRIVED, 1);
    dma_push(d1_at(1 - x, 0), line, line, 64, ARRIVED, D1_NO_SEMAPHORE);
    if (!x) semaphore_wait(ARRIVED, 1);
  }
  took[1] = cycles();
}

void barriers(long rounds, long* took) {
  mesh_barrier();
  took[0] = cycles();
  for (long round = 0; round < rounds; round++) mesh_barrier();
  took[1] = cycles();
}
