// malloc and its kin: first fit from a list of free blocks in address order, which merge when they touch.
#include "library.h"

// Comes before each block's bytes, and counts itself in `size`.
typedef struct Block {
  size_t size;
  struct Block* next;
} Block;

extern char __heap_start[], __heap_end[];
static d1_mutex heap;
static Block* free_blocks;
static bool ready;

static Block* at(void* block, size_t offset) { return (Block*)((char*)block + offset); }

static Block* take(size_t size) {
  if (!ready && __heap_end - __heap_start >= (long)sizeof(Block)) {
    free_blocks = (Block*)__heap_start;
    *free_blocks = (Block){__heap_end - __heap_start, NULL};
  }
  ready = true;
  Block** link = &free_blocks;
  while (*link && (*link)->size < size) link = &(*link)->next;
  Block* block = *link;
  if (!block) return NULL;
  if (block->size == size) {
    *link = block->next;
  } else {
    *link = at(block, size);
    **link = (Block){block->size - size, block->next};
    block->size = size;
  }
  return block;
}

static void merge_with_next(Block* block) {
  if (at(block, block->size) == block->next) *block = (Block){block->size + block->next->size, block->next->next};
}

REPLACEABLE void* malloc(size_t size) {
  if (size > (size_t)__heap_end) return NULL;
  d1_lock(&heap);
  Block* block = take((size + 2 * sizeof(Block) - 1) & -sizeof(Block));
  d1_unlock(&heap);
  return block ? block + 1 : NULL;
}

REPLACEABLE void free(void* bytes) {
  if (!bytes) return;
  Block *block = (Block*)bytes - 1, *before = NULL, **link = &free_blocks;
  d1_lock(&heap);
  for (; *link && *link < block; link = &before->next) before = *link;
  if (*link == block || (before && at(before, before->size) > block)) __builtin_debugtrap();  // Freed twice.
  block->next = *link;
  *link = block;
  merge_with_next(block);
  if (before) merge_with_next(before);
  d1_unlock(&heap);
}

REPLACEABLE void* calloc(size_t count, size_t size) {
  void* bytes = __builtin_mul_overflow(count, size, &size) ? NULL : malloc(size);
  return bytes ? memset(bytes, 0, size) : NULL;
}

REPLACEABLE void* realloc(void* bytes, size_t size) {
  if (!bytes) return malloc(size);
  const size_t room = ((Block*)bytes - 1)->size - sizeof(Block);
  if (size <= room) return bytes;
  void* moved = malloc(size);
  if (moved) memcpy(moved, bytes, room), free(bytes);
  return moved;
}

// Takes more than it needs, and gives back what comes before the boundary.
REPLACEABLE void* aligned_alloc(size_t alignment, size_t size) {
  if (alignment & (alignment - 1) || __builtin_add_overflow(size, alignment, &size)) return NULL;
  char* bytes = malloc(size);
  const size_t gap = alignment ? -(uintptr_t)bytes % alignment : 0;
  if (!gap) return bytes;
  Block* block = (Block*)bytes - 1;
  at(block, gap)->size = block->size - gap;
  block->size = gap;
  free(bytes);
  return bytes + gap;
}
