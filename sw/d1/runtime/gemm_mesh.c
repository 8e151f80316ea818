// Multiplies across the mesh. Each node computes one block of C, from a panel of A and a panel of B.
//
// The nodes of a row each hold a piece of every strip of their common panel of A, and those of a column
// likewise for B. One thread tiles the node's pieces and multicasts them, first strips first. The other
// computes C in growing L-shaped shells as their strips arrive, which a semaphore for each shell counts. The
// work grows with the square of the strips that have come, so only the first few shells have to wait.
#include <d1_gemm.h>

#include "library.h"

#define INLINE static inline __attribute__((always_inline))
// What only one thread does stays out of line, so that the other does not prepare for it.
#define APART static __attribute__((noinline))

// This node's view of A or B.
typedef struct {
  const char* block;  // Row-major, or null if it is already in the panel.
  long stride;
  unsigned format;
  long extent;       // The node's rows of A, or its columns of B.
  gemm_range home;   // Its part of K.
  long most;         // The first node's part of K.
  d1_node from, to;  // The nodes that share the panel.
  char* panel;
} Operand;

// The node's own piece of each strip, for the part of K that is in the panels.
typedef struct {
  long depth, skipped;  // How much of K it has, and how much of the node's block comes before it.
  char* place;          // In the first strip.
  long bytes, strip_bytes;
} Piece;

INLINE long greatest(long a, long b) { return a > b ? a : b; }
INLINE bool is_shared(const Operand* operand) {
  return operand->from.x != operand->to.x || operand->from.y != operand->to.y;
}

// A shell is one strip wide, or half as wide as the square inside it. The last takes all the rest.
INLINE long shell_end(int shell, long begin, long limit) {
  return shell == GEMM_SEMAPHORES - 1 ? limit : begin + greatest(GEMM_TILE, begin >> 1 & -GEMM_TILE);
}

INLINE Piece own_piece(const Operand* operand, gemm_range pass) {
  const gemm_range home = operand->home;
  const long first = greatest(home.first, pass.first);
  const long depth = greatest(least(home.first + home.size, pass.first + pass.size) - first, 0);
  return (Piece){depth, first - home.first,
                 operand->panel + gemm_tiled_bytes(GEMM_TILE, first - pass.first, operand->format),
                 gemm_tiled_bytes(GEMM_TILE, depth, operand->format),
                 gemm_tiled_bytes(GEMM_TILE, pass.size, operand->format)};
}

INLINE void share(const Operand* operand, char* place, long bytes, int semaphore) {
  if (is_shared(operand)) {
    dma_multicast(operand->from, operand->to, place, place, bytes, semaphore, D1_NO_SEMAPHORE);
  }
}

INLINE void supply_a(const Operand* a, const Piece* piece, long row, int semaphore) {
  char* const place = piece->place + (size_t)row / GEMM_TILE * piece->strip_bytes;
  if (a->block) {
    const char* const source = a->block + row * a->stride + piece->skipped * gemm_element_bytes(a->format);
    gemm_tile_a(place, source, a->stride, least(a->extent - row, GEMM_TILE), piece->depth, a->format);
    d1_sem_add(semaphore, 1);
  }
  share(a, place, piece->bytes, semaphore);
}

// Copies rows to the same place in every node that shares B's panel, this one too.
INLINE void spread(d1_node from, d1_node to, d1_descriptor rows) {
  dma_start(rows);
  rows.kind = D1_MULTICAST, rows.first = from, rows.last = to;
  if (from.y != to.y) dma_start(rows);
}

// A strip of B is a row-major matrix of 16 columns. So DMA can make it, while the thread gets on with A.
INLINE void supply_b(const Operand* b, const Piece* piece, long column, d1_node self, int semaphore) {
  static const char zeros[GEMM_STEP * GEMM_TILE * 2];
  char* const place = piece->place + (size_t)column / GEMM_TILE * piece->strip_bytes;
  if (!b->block) return share(b, place, piece->bytes, semaphore);
  const long size = gemm_element_bytes(b->format), filled = piece->depth * GEMM_TILE * size;
  if (filled < piece->bytes) {
    spread(b->from, b->to,
           d1_push(self, place + filled, zeros, piece->bytes - filled, D1_NO_SEMAPHORE, D1_NO_SEMAPHORE));
  }
  const char* const source = b->block + piece->skipped * b->stride + column * size;
  const long bytes = least(b->extent - column, GEMM_TILE) * size;
  const d1_descriptor row = d1_push(self, place, source, bytes, semaphore, D1_NO_SEMAPHORE);
  spread(b->from, b->to, d1_rows(row, piece->depth, b->stride, GEMM_TILE * size));
}

APART void supply(const Operand* a, const Operand* b, gemm_range pass, d1_node self, int semaphore) {
  const Piece of_a = own_piece(a, pass), of_b = own_piece(b, pass);
  const long limit = greatest(a->extent, b->extent);
  for (long shell = 0, at = 0; at < limit; shell++) {
    for (const long end = shell_end(shell, at, limit); at < end; at += GEMM_TILE) {
      if (at < b->extent && of_b.depth) supply_b(b, &of_b, at, self, semaphore + shell);
      if (at < a->extent && of_a.depth) supply_a(a, &of_a, at, semaphore + shell);
    }
  }
}

// How much each strip adds to its shell's semaphore here: 1 for each piece that is not in place already.
INLINE long signals(const Operand* operand, gemm_range pass) {
  if (!pass.size) return 0;
  const long pieces = (pass.first + pass.size - 1) / operand->most - pass.first / operand->most + 1;
  return pieces - (!operand->block && operand->home.size);
}

INLINE long strips_between(long begin, long end, long extent) {
  return begin < extent ? (size_t)(least(end, extent) - begin + GEMM_TILE - 1) / GEMM_TILE : 0;
}

// Looking at a semaphore empties the vector pipeline, so all the shells that have arrived are done as one.
APART void compute(const gemm_problem* problem, const Operand* a, const Operand* b, gemm_range pass,
                   int semaphore) {
  const long m = a->extent, n = b->extent, limit = greatest(m, n);
  const long a_signals = signals(a, pass), b_signals = signals(b, pass);
  gemm_problem block = *problem;
  block.m = m, block.k = pass.size, block.n = n;
  block.a = a->panel, block.b = b->panel, block.accumulate |= pass.first > 0;
  for (long shell = 0, done = 0, arrived = 0; done < limit; done = arrived) {
    for (; arrived < limit; shell++) {
      const long end = shell_end(shell, arrived, limit);
      const long due = strips_between(arrived, end, m) * a_signals + strips_between(arrived, end, n) * b_signals;
      if (arrived > done && semaphore_value(semaphore + shell) < due) break;
      semaphore_wait(semaphore + shell, due);
      arrived = end;
    }
    gemm_tiled_shell(&block, done, arrived);
  }
}

void gemm_mesh(const gemm_problem* problem, void* work, long depth, int semaphore) {
  const gemm_problem p = *problem;
  assert(depth >= p.k || (depth > 0 && depth % GEMM_STEP == 0 && p.a && p.b));
  const int thread = thread_id(), supplier = thread_count() > 1;
  const int x = node_x(), y = node_y(), columns = mesh_columns(), rows = mesh_rows();
  const Operand a = {
      p.a, p.a_stride, p.a_format, gemm_share(p.m, rows, y, 1).size,
      gemm_share(p.k, columns, x, GEMM_STEP), gemm_share(p.k, columns, 0, GEMM_STEP).size,
      d1_at(0, y), d1_at(columns - 1, y), work,
  };
  const Operand b = {
      p.b, p.b_stride, p.b_format, gemm_share(p.n, columns, x, 1).size,
      gemm_share(p.k, rows, y, GEMM_STEP), gemm_share(p.k, rows, 0, GEMM_STEP).size,
      d1_at(x, 0), d1_at(x, rows - 1),
      a.panel + gemm_tiled_bytes(gemm_share(p.m, rows, 0, 1).size, least(depth, p.k), p.a_format),
  };
  for (long first = 0;; first += depth) {
    const gemm_range pass = {first, least(depth, p.k - first)};
    if (thread == supplier) supply(&a, &b, pass, d1_at(x, y), semaphore);
    if (thread == 0) compute(problem, &a, &b, pass, semaphore);
    if (depth >= p.k - first) return;
    // The next pass overwrites every node's panels. Each has counted all that was sent to it, so no node need ask.
    if (thread == 0) __mesh_barrier(D1_SEMAPHORES - 2, D1_SEMAPHORES - 1);
    barrier();
  }
}
