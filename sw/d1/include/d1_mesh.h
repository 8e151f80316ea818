// Transfers between nodes and with DRAM, semaphores and the mesh's barrier. docs/blocks/d1_node.md is the manual.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The node's `semaphores` parameter. The top eight are the library's, and the top two of those the barrier's.
#ifndef D1_SEMAPHORES
#define D1_SEMAPHORES 64
#endif
#define D1_USER_SEMAPHORES (D1_SEMAPHORES - 8)
#define D1_REDUCE_SEMAPHORE D1_USER_SEMAPHORES  // The first of the all-reduce's five.
#define D1_NO_SEMAPHORE (-1)

typedef struct {
  uint8_t x, y;
} d1_node;

enum { D1_PUSH = 1, D1_PULL, D1_MULTICAST };

// `rows` runs of `bytes`, a stride apart at each end. The list parser reads it as it is.
typedef struct __attribute__((aligned(64))) d1_descriptor {
  uint32_t local_stride, remote_stride;
  uint32_t rows;
  uint8_t kind, arrived, sent;
  uint8_t dram;  // 0, or 1 + the row of the DRAM port that `remote` is in.
  uint32_t local, remote;
  uint32_t bytes;
  d1_node first, last;
  uint32_t next;
} d1_descriptor;

#define D1_INLINE static inline __attribute__((always_inline))

// What does not fit a field becomes a value that faults, rather than wrapping to one that does not.
D1_INLINE uint8_t __d1_place(int place) { return (unsigned)place > UINT8_MAX ? UINT8_MAX : place; }
D1_INLINE uint32_t __d1_size(size_t size) { return size > UINT32_MAX ? UINT32_MAX : size; }
D1_INLINE uint8_t __d1_semaphore(int number) { return number + 1u > UINT8_MAX ? UINT8_MAX - 1 : number; }

D1_INLINE d1_node d1_at(int x, int y) {
  const d1_node node = {__d1_place(x), __d1_place(y)};
  return node;
}

D1_INLINE int mesh_columns(void) { return d1_mesh_size() & UINT8_MAX; }
D1_INLINE int mesh_rows(void) { return d1_mesh_size() >> 8; }

D1_INLINE d1_descriptor __d1_describe(uint8_t kind, d1_node first, d1_node last, const void* local,
                                      const void* remote, size_t bytes, int arrived, int sent) {
  const d1_descriptor descriptor = {
      0, 0, 1, kind, __d1_semaphore(arrived), __d1_semaphore(sent), 0,
      (uint32_t)(uintptr_t)local, (uint32_t)(uintptr_t)remote, __d1_size(bytes), first, last, 0};
  return descriptor;
}

// `arrived` rises by 1 at the destination once all the data has committed there, and `sent` by 1 at the
// source once all of it has been read. The addresses need no alignment.
D1_INLINE d1_descriptor d1_push(d1_node to, void* remote, const void* local, size_t bytes, int arrived,
                                int sent) {
  return __d1_describe(D1_PUSH, to, to, local, remote, bytes, arrived, sent);
}

D1_INLINE d1_descriptor d1_pull(d1_node from, void* local, const void* remote, size_t bytes, int arrived) {
  return __d1_describe(D1_PULL, from, from, local, remote, bytes, arrived, D1_NO_SEMAPHORE);
}

// To every node of the rectangle but this one.
D1_INLINE d1_descriptor d1_multicast(d1_node first, d1_node last, void* remote, const void* local,
                                     size_t bytes, int arrived, int sent) {
  return __d1_describe(D1_MULTICAST, first, last, local, remote, bytes, arrived, sent);
}

// A byte of DRAM: 1 + its port's row in the top 8 bits, and its address in that port's memory below. Add to it to
// move along. Only transfers can use it.
typedef uint64_t d1_dram_address;
#define __D1_PORT_SHIFT 56

D1_INLINE d1_dram_address d1_dram_at(int row, uint32_t address) {
  return (uint64_t)((unsigned)row < UINT8_MAX ? row + 1 : UINT8_MAX) << __D1_PORT_SHIFT | address;
}

D1_INLINE d1_descriptor __d1_with_dram(d1_descriptor descriptor, d1_dram_address remote) {
  const uint8_t port = remote >> __D1_PORT_SHIFT;
  descriptor.dram = port ? port : UINT8_MAX;
  descriptor.remote = __d1_size(remote << 8 >> 8);
  return descriptor;
}

D1_INLINE d1_descriptor d1_dram_pull(void* local, d1_dram_address from, size_t bytes, int arrived) {
  return __d1_with_dram(d1_pull(d1_at(0, 0), local, NULL, bytes, arrived), from);
}

// Both semaphores are this node's. `arrived` rises once all the data is in DRAM.
D1_INLINE d1_descriptor d1_dram_push(d1_dram_address to, const void* local, size_t bytes, int arrived, int sent) {
  return __d1_with_dram(d1_push(d1_at(0, 0), NULL, local, bytes, arrived, sent), to);
}

// Reads DRAM once, into `local` in every node of the rectangle: this one too, if it is inside. Each of them must
// wait for its own `arrived`, as nothing else tells it that the data has come.
D1_INLINE d1_descriptor d1_dram_multicast(d1_node first, d1_node last, void* local, d1_dram_address from,
                                          size_t bytes, int arrived) {
  return __d1_with_dram(d1_multicast(first, last, NULL, local, bytes, arrived, D1_NO_SEMAPHORE), from);
}

// Repeats a transfer for up to 65,535 rows. Its semaphores still rise once.
D1_INLINE d1_descriptor d1_rows(d1_descriptor row, size_t rows, size_t local_stride, size_t remote_stride) {
  row.rows = __d1_size(rows);
  row.local_stride = __d1_size(local_stride);
  row.remote_stride = __d1_size(remote_stride);
  return row;
}

D1_INLINE void d1_link(d1_descriptor* descriptor, const d1_descriptor* next) {
  descriptor->next = (uint32_t)(uintptr_t)next;
}

// Makes a list of an array's descriptors, and returns it.
D1_INLINE const d1_descriptor* d1_chain(d1_descriptor* descriptors, size_t count) {
  for (size_t n = 0; n < count; n++) d1_link(&descriptors[n], n + 1 < count ? &descriptors[n + 1] : NULL);
  return count ? descriptors : NULL;
}

// These return once the transfer or the list is queued. A node's transfers start in order.
D1_INLINE void dma_start(d1_descriptor d) {
  const uint64_t options = d.kind | d.arrived << 8 | d.sent << 16 | (uint64_t)d.dram << 24;
  const uint64_t nodes = d.first.x | d.first.y << 8 | d.last.x << 16 | (uint64_t)d.last.y << 24;
  (void)d1_dma_set(d.local_stride | (uint64_t)d.remote_stride << 32, d.rows | options << 32);
  (void)d1_dma_start(d.local | (uint64_t)d.remote << 32, d.bytes | nodes << 32);
}

// The descriptors are read later, so leave each alone until its transfer, or a later one, raises a semaphore.
D1_INLINE void dma_list(const d1_descriptor* first) { (void)d1_dma_list((uintptr_t)first); }

D1_INLINE void dma_push(d1_node to, void* remote, const void* local, size_t bytes, int arrived, int sent) {
  dma_start(d1_push(to, remote, local, bytes, arrived, sent));
}

D1_INLINE void dma_pull(d1_node from, void* local, const void* remote, size_t bytes, int arrived) {
  dma_start(d1_pull(from, local, remote, bytes, arrived));
}

D1_INLINE void dma_multicast(d1_node first, d1_node last, void* remote, const void* local, size_t bytes,
                             int arrived, int sent) {
  dma_start(d1_multicast(first, last, remote, local, bytes, arrived, sent));
}

D1_INLINE void dma_dram_pull(void* local, d1_dram_address from, size_t bytes, int arrived) {
  dma_start(d1_dram_pull(local, from, bytes, arrived));
}

D1_INLINE void dma_dram_push(d1_dram_address to, const void* local, size_t bytes, int arrived, int sent) {
  dma_start(d1_dram_push(to, local, bytes, arrived, sent));
}

D1_INLINE void dma_dram_multicast(d1_node first, d1_node last, void* local, d1_dram_address from, size_t bytes,
                                  int arrived) {
  dma_start(d1_dram_multicast(first, last, local, from, bytes, arrived));
}

// Sleeps until the semaphore holds `count`, then takes that.
D1_INLINE void semaphore_wait(int semaphore, unsigned count) {
  while (!d1_sem_take((int64_t)semaphore, (uint64_t)count)) __asm__ volatile("wfi" : : : "memory");
}

// Raises a semaphore by 1, behind this node's earlier pushes and multicasts to `at`.
D1_INLINE void semaphore_signal(d1_node at, int semaphore) {
  dma_push(at, NULL, NULL, 0, semaphore, D1_NO_SEMAPHORE);
}

D1_INLINE unsigned semaphore_value(int semaphore) { return d1_sem_read((int64_t)semaphore); }

// Sleeps until every byte of the transfers that this node has queued so far, from any thread, has committed.
// The exception is what a multicast from DRAM brings to other nodes.
D1_WAITS void d1_finish_transfers(void);

// A node's place in the tree of a system's workers, which the host fills in. The root is the middle one.
typedef struct {
  int32_t index, count;
  uint8_t children, side;
  d1_node parent, child[2];
} d1_worker;

extern d1_worker __worker;
D1_WAITS void __tree_barrier(int gathered, int released);
D1_WAITS void __tree_all_reduce(float* data, long count, int semaphores, float* stages, long stage_floats);

#ifndef D1_SYSTEM_STAGE_BYTES
// The nodes that run the program, and this one's place among them, as in the host's `nodes`.
D1_INLINE int worker_count(void) { return mesh_columns() * mesh_rows(); }
D1_INLINE int worker_index(void) { return node_y() * mesh_columns() + node_x(); }

D1_WAITS void __mesh_barrier(int gathered, int released);

// Sleeps until one thread of every node has called it, and all the bytes that they sent before have arrived.
D1_INLINE void mesh_barrier(void) {
  d1_finish_transfers();
  __mesh_barrier(D1_SEMAPHORES - 2, D1_SEMAPHORES - 1);
}

// Replaces `data` with its sum over the mesh. One thread of every node calls it, with the same address and count.
// It overwrites vector registers 0 to 15 and the mask. docs/reference/kernels.md gives the order of the sum.
D1_WAITS void mesh_all_reduce(float* data, size_t count);

#else  // The same on a system of dies, where not every node computes.
D1_INLINE int worker_count(void) { return __worker.count; }
D1_INLINE int worker_index(void) { return __worker.index; }
D1_INLINE void mesh_barrier(void) {
  d1_finish_transfers();
  __tree_barrier(D1_SEMAPHORES - 2, D1_SEMAPHORES - 1);
}

// A bit for each place, row by row, which the host sets if that node computes.
__attribute__((weak)) uint8_t __worker_map[(D1_SYSTEM_PLACES + 7) / 8];

__attribute__((weak, aligned(64))) float __tree_stages[D1_SYSTEM_STAGE_BYTES / sizeof(float)];
D1_INLINE void mesh_all_reduce(float* data, size_t count) {
  __tree_all_reduce(data, count, D1_REDUCE_SEMAPHORE, __tree_stages, sizeof __tree_stages / sizeof(float));
}
#endif

#ifdef __cplusplus
}
#endif
