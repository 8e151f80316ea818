// Scales an array in DRAM, however large. The nodes take its blocks in turn, and each fetches its next block
// while it works on the last. docs/guides/device.md runs it.
#include <d1.h>

enum { BLOCK = 2048 };    // Floats.
enum { FETCHED };         // A semaphore.
enum { FACTOR, VALUES };  // Vector registers.

static float blocks[2][BLOCK] __attribute__((aligned(64)));

static long bytes_from(long first, long count) {
  return sizeof(float) * (count - first < BLOCK ? count - first : BLOCK);
}

static void fetch(float* block, d1_dram_address x, long first, long count) {
  if (first < count) dma_dram_pull(block, x + sizeof(float) * first, bytes_from(first, count), FETCHED);
}

void kernel(d1_dram_address x, long count, float factor) {
  const long step = (long)BLOCK * worker_count();
  vsplatf(FACTOR, factor);
  fetch(blocks[0], x, BLOCK * worker_index(), count);
  for (long first = BLOCK * worker_index(), turn = 0; first < count; first += step, turn ^= 1) {
    fetch(blocks[!turn], x, first + step, count);  // It is queued behind the push that reads that block.
    semaphore_wait(FETCHED, 1);
    for (float* part = blocks[turn]; part < blocks[turn] + BLOCK; part += 16) {
      vload_32(VALUES, part, 0);
      vfmul(VALUES, VALUES, FACTOR);
      vstore_32(VALUES, part, 0);
    }
    const long bytes = bytes_from(first, count);
    dma_dram_push(x + sizeof(float) * first, blocks[turn], bytes, D1_NO_SEMAPHORE, D1_NO_SEMAPHORE);
  }
}
