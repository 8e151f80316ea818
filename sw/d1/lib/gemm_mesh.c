// Multiplies across the mesh. Each node computes one block of C, from a panel of A and a panel of B.
//
// The nodes of a row each hold a piece of every strip of their common panel of A, and those of a column
// likewise for B. One thread tiles the node's pieces and multicasts them, first strips first. The other
// computes C in L-shaped shells, each half as wide as the square inside it, as their strips arrive. A shell's
// work grows with the square of its size and its traffic only linearly, so only the first few have to wait.
#include <d1_gemm.h>

// This node's view of A or B, for the part of K that is now in the panels.
typedef struct {
  const char* block;  // Row-major, or null if it is already in the panel.
  long stride;
  unsigned format;
  long extent;       // The node's rows of A, or its columns of B.
  long parts, part;  // The nodes that share the panel, and which of them this is.
  d1_node first, last;
  char* panel;
} Operand;

static inline long least(long a, long b) { return a < b ? a : b; }

// Where shell number `shell` ends, in rows or columns, if it begins at `begin`. The last takes all the rest.
static inline long shell_end(int shell, long begin, long limit) {
  const long width = begin < 4 * GEMM_TILE ? GEMM_TILE : begin / 2 & -GEMM_TILE;
  return shell == GEMM_SEMAPHORES - 1 ? limit : begin + width;
}

static inline gemm_range overlap(gemm_range a, gemm_range b) {
  const long first = a.first > b.first ? a.first : b.first;
  return (gemm_range){first, least(a.first + a.size, b.first + b.size) - first};
}

// What a node does with each strip of an operand in one pass.
typedef struct {
  long strip_bytes;
  long depth, offset, bytes;  // Its own piece: how much of K, and where in the strip.
  const char* source;
  long signals;  // How much each strip adds to its shell's semaphore here.
} Duty;

static Duty plan(const Operand* operand, bool is_a, long k, gemm_range pass) {
  const gemm_range home = gemm_share(k, operand->parts, operand->part, GEMM_STEP);
  const gemm_range piece = overlap(home, pass);
  const long size = gemm_element_bytes(operand->format);
  Duty duty = {.strip_bytes = gemm_tiled_bytes(GEMM_TILE, pass.size, operand->format)};
  if (piece.size > 0) {
    duty.depth = piece.size;
    duty.offset = gemm_tiled_bytes(GEMM_TILE, piece.first - pass.first, operand->format);
    duty.bytes = gemm_tiled_bytes(GEMM_TILE, piece.size, operand->format);
    if (operand->block) duty.source = operand->block + (piece.first - home.first) * (is_a ? size : operand->stride);
  }
  if (pass.size) {
    const long most = gemm_share(k, operand->parts, 0, GEMM_STEP).size;
    const long owners = (pass.first + pass.size - 1) / most - pass.first / most + 1;
    duty.signals = owners - (duty.depth && !duty.source);
  }
  return duty;
}

static void supply_strip(const Operand* operand, const Duty* duty, bool is_a, long at, int semaphore) {
  if (at >= operand->extent || !duty->depth) return;
  char* const piece = operand->panel + at / GEMM_TILE * duty->strip_bytes + duty->offset;
  if (duty->source) {
    const long width = least(operand->extent - at, GEMM_TILE), stride = operand->stride;
    if (is_a) {
      gemm_tile_a(piece, duty->source + at * stride, stride, width, duty->depth, operand->format);
    } else {
      const char* const source = duty->source + at * gemm_element_bytes(operand->format);
      gemm_tile_b(piece, source, stride, duty->depth, width, operand->format);
    }
    d1_sem_add(semaphore, 1);
  }
  if (operand->parts > 1) {
    dma_multicast(operand->first, operand->last, piece, piece, duty->bytes, semaphore, D1_NO_SEMAPHORE);
  }
}

static void supply(const Operand* a, const Operand* b, const Duty* a_duty, const Duty* b_duty, int semaphore) {
  const long limit = a->extent > b->extent ? a->extent : b->extent;
  for (long shell = 0, at = 0; at < limit; shell++) {
    for (const long end = shell_end(shell, at, limit); at < end; at += GEMM_TILE) {
      supply_strip(a, a_duty, true, at, semaphore + shell);
      supply_strip(b, b_duty, false, at, semaphore + shell);
    }
  }
}

static inline long strips_between(const Operand* operand, long begin, long end) {
  return begin < operand->extent ? (least(end, operand->extent) - begin + GEMM_TILE - 1) / GEMM_TILE : 0;
}

// Computes the part of the node's block that lies in these rows and columns.
static void multiply_part(const gemm_problem* block, long top, long bottom, long left, long right) {
  gemm_problem part = *block;
  part.m = least(bottom, block->m) - top;
  part.n = least(right, block->n) - left;
  if (part.m <= 0 || part.n <= 0) return;
  part.a = (const char*)block->a + gemm_tiled_bytes(top, block->k, block->a_format);
  part.b = (const char*)block->b + gemm_tiled_bytes(left, block->k, block->b_format);
  part.c = (float*)((char*)block->c + top * block->c_stride) + left;
  gemm_tiled(&part);
}

static void compute(const gemm_problem* block, const Operand* a, const Operand* b, long a_signals,
                    long b_signals, int semaphore) {
  const long limit = a->extent > b->extent ? a->extent : b->extent;
  for (long shell = 0, begin = 0, end; begin < limit; shell++, begin = end) {
    end = shell_end(shell, begin, limit);
    const long due = strips_between(a, begin, end) * a_signals + strips_between(b, begin, end) * b_signals;
    if (due) semaphore_wait(semaphore + shell, due);
    multiply_part(block, 0, begin, begin, end);
    multiply_part(block, begin, end, 0, end);
  }
}

void gemm_mesh(const gemm_problem* problem, void* work, long depth, int semaphore) {
  const int thread = thread_id(), supplier = thread_count() > 1;
  const int x = node_x(), y = node_y(), columns = mesh_columns(), rows = mesh_rows();
  const long k = problem->k, most_rows = gemm_share(problem->m, rows, 0, 1).size;
  const Operand a = {
      problem->a, problem->a_stride, problem->a_format, gemm_share(problem->m, rows, y, 1).size,
      columns,    x,                 d1_at(0, y),       d1_at(columns - 1, y),
      work,
  };
  const Operand b = {
      problem->b, problem->b_stride, problem->b_format, gemm_share(problem->n, columns, x, 1).size,
      rows,       y,                 d1_at(x, 0),       d1_at(x, rows - 1),
      a.panel + gemm_tiled_bytes(most_rows, least(depth, k), a.format),
  };
  gemm_problem block = *problem;
  block.m = a.extent, block.n = b.extent, block.a = a.panel, block.b = b.panel;

  for (long first = 0;; first += depth, block.accumulate = true) {
    const gemm_range pass = {first, block.k = least(depth, k - first)};
    const Duty a_duty = plan(&a, true, k, pass), b_duty = plan(&b, false, k, pass);
    if (thread == supplier) supply(&a, &b, &a_duty, &b_duty, semaphore);
    if (thread == 0) compute(&block, &a, &b, a_duty.signals, b_duty.signals, semaphore);
    if (first + depth >= k) return;
    // The next pass overwrites every node's panels.
    if (thread == 0) mesh_barrier();
    barrier();
  }
}
