// The barrier and the all-reduce of a system of dies, over the binary tree of workers that the host describes.
#include "../runtime/library.h"

enum { LANES = 16, WIDTH = 8, TOTAL = 0, TERM = WIDTH, SIDES = 2, STAGES = 2 };
enum { FROM_CHILD, STAGE_FREE = FROM_CHILD + SIDES, FROM_PARENT, SENT };  // Counted from `semaphores`.

d1_worker __worker;

void __tree_barrier(int gathered, int released) {
  const d1_worker self = __worker;
  if (self.children) semaphore_wait(gathered, self.children);
  if (self.index != self.count / 2) {
    semaphore_signal(self.parent, gathered);
    semaphore_wait(released, 1);
  }
  for (int side = 0; side < self.children; side++) semaphore_signal(self.child[side], released);
}

static void add(float* total, const float* term, long count) {
  for (; count >= WIDTH * LANES; count -= WIDTH * LANES, total += WIDTH * LANES, term += WIDTH * LANES) {
    D1_EACH(i, WIDTH, vload_32(TOTAL + i, total, i); vload_32(TERM + i, term, i));
    D1_EACH(i, WIDTH, vfadd(TOTAL + i, TOTAL + i, TERM + i));
    D1_EACH(i, WIDTH, vstore_32(TOTAL + i, total, i));
  }
  for (; count > 0; count -= LANES, total += LANES, term += LANES) {
    vlength(count);
    vload_32_m(TOTAL, total, 0);
    vload_32_m(TERM, term, 0);
    vfadd(TOTAL, TOTAL, TERM);
    vstore_32_m(TOTAL, total, 0);
  }
}

// The array goes up the tree and back down in chunks, so that all levels work at once. A parent has two stages for
// each child, which are free at the start: no child gets here until its parent has finished with them.
void __tree_all_reduce(float* data, long count, int semaphores, float* stages, long stage_floats) {
  const d1_worker self = __worker;
  const bool is_root = self.index == self.count / 2;
  const long chunk = stage_floats / (SIDES * STAGES);
  for (long at = 0, turn = 0; at < count; at += chunk, turn ^= 1) {
    const long floats = least(chunk, count - at);
    for (int side = 0; side < self.children; side++) {
      semaphore_wait(semaphores + FROM_CHILD + side, 1);
      add(data + at, stages + (side * STAGES + turn) * chunk, floats);
      if (at + STAGES * chunk < count) semaphore_signal(self.child[side], semaphores + STAGE_FREE);
    }
    if (is_root) continue;
    if (at >= STAGES * chunk) semaphore_wait(semaphores + STAGE_FREE, 1);
    dma_push(self.parent, stages + (self.side * STAGES + turn) * chunk, data + at, floats * sizeof(float),
             semaphores + FROM_CHILD + self.side, D1_NO_SEMAPHORE);
  }
  for (long at = 0; at < count; at += chunk) {
    const long bytes = least(chunk, count - at) * sizeof(float);
    if (!is_root) semaphore_wait(semaphores + FROM_PARENT, 1);
    for (int side = 0; side < self.children; side++) {
      dma_push(self.child[side], data + at, data + at, bytes, semaphores + FROM_PARENT,
               at + chunk < count ? D1_NO_SEMAPHORE : semaphores + SENT);
    }
  }
  if (count > 0) semaphore_wait(semaphores + SENT, self.children);
}
