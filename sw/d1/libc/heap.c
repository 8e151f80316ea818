// malloc and its kin: first fit from a list of free blocks in address order, which merge when they touch.
// Each header has a checksum, so a wrong pointer or an overrun faults before it can do harm.
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>

#include "../runtime/library.h"

// Comes before each block's bytes. The blocks, free or not, fill the heap with no gap.
typedef struct {
  uint32_t size;  // It counts the header.
  uint32_t next;  // The address of the next free block, NONE, or IN_USE.
  uint64_t checksum;
} Block;

enum { NONE = 0, IN_USE = 1, PAGE = 4096 };

extern char __heap_start[], __heap_end[];
static d1_mutex heap;
static uint32_t first_free;
static bool ready;

static const char OVERRUN[] = "a block's header has been overwritten, as by a write past the end of the block before it";

static Block* at(uintptr_t address) { return (Block*)address; }
static uintptr_t address_of(const Block* block) { return (uintptr_t)block; }
static Block* after(const Block* block) { return at(address_of(block) + block->size); }

static bool in_heap(const Block* block) {
  return address_of(block) >= (uintptr_t)__heap_start && address_of(block) <= (uintptr_t)__heap_end - sizeof(Block);
}

// It includes the address, so that neither a copy of a header nor a run of equal bytes passes for one.
static uint64_t checksum(const Block* block) { return ((uint64_t)block->next << 32 | block->size) ^ ~address_of(block); }
static bool is_intact(const Block* block) { return block->checksum == checksum(block); }

static void write_header(Block* block, uint32_t size, uint32_t next) {
  block->size = size;
  block->next = next;
  block->checksum = checksum(block);
}

// Makes `next` the free block that follows `before`, or else the first.
static void link_after(Block* before, uint32_t next) {
  if (before) write_header(before, before->size, next);
  else first_free = next;
}

D1_INLINE Block* next_free(const Block* before, const char* caller) {
  Block* block = at(before ? before->next : first_free);
  if (block && !is_intact(block)) FAULT(caller, OVERRUN);
  return block;
}

// Walks the heap to find out why a header is not that of a block in use.
static const char* diagnose(const Block* wrong) {
  if (!ready || !in_heap(wrong)) return "malloc did not give this pointer";
  for (const Block* block = (Block*)__heap_start; is_intact(block); block = after(block)) {
    if (after(block) <= wrong) continue;
    if (block->next == IN_USE) return "the pointer is into the middle of a block";
    const bool was_block = address_of(wrong) % sizeof(Block) == 0 && is_intact(wrong);
    return was_block ? "the block has been freed already" : "the pointer is into memory that is free";
  }
  return OVERRUN;
}

D1_INLINE Block* block_in_use(void* bytes, const char* caller) {
  Block* block = at((uintptr_t)bytes - sizeof(Block));
  if (!in_heap(block) || address_of(block) % sizeof(Block) || block->next != IN_USE || !is_intact(block)) {
    FAULT(caller, diagnose(block));
  }
  if (in_heap(after(block)) && !is_intact(after(block))) FAULT(caller, "something has written past the end of the block");
  return block;
}

// `size` counts the header, and the bytes after that start at a multiple of `alignment`.
D1_INLINE Block* take(size_t size, size_t alignment, const char* caller) {
  if (!ready && in_heap((Block*)__heap_start)) {
    first_free = (uintptr_t)__heap_start;
    write_header(at(first_free), (__heap_end - __heap_start) & -sizeof(Block), NONE);
  }
  ready = true;
  for (Block *before = NULL, *block; (block = next_free(before, caller)); before = block) {
    const size_t gap = -(address_of(block) + sizeof(Block)) & (alignment - 1);
    if (block->size < gap + size) continue;
    Block* taken = at(address_of(block) + gap);
    uint32_t next = block->next;
    if (block->size > gap + size) {
      write_header(at(address_of(taken) + size), block->size - gap - size, next);
      next = address_of(taken) + size;
    }
    if (gap) write_header(block, gap, next);
    else link_after(before, next);
    write_header(taken, size, IN_USE);
    return taken;
  }
  return NULL;
}

D1_INLINE void* allocate(size_t size, size_t alignment, const char* caller) {
  Block* block = NULL;
  if (size <= (uintptr_t)__heap_end) {
    d1_lock(&heap);
    block = take((size + 2 * sizeof(Block) - 1) & -sizeof(Block), alignment, caller);
    d1_unlock(&heap);
  }
  if (!block) errno = ENOMEM;
  return block ? block + 1 : NULL;
}

static void merge_with_next(Block* block) {
  const Block* next = at(block->next);
  if (after(block) == next) write_header(block, block->size + next->size, next->next);
}

REPLACEABLE void* malloc(size_t size) { return allocate(size, 1, "malloc"); }

REPLACEABLE void free(void* bytes) {
  if (!bytes) return;
  d1_lock(&heap);
  Block *block = block_in_use(bytes, "free"), *before = NULL, *next;
  while ((next = next_free(before, "free")) && next < block) before = next;
  write_header(block, block->size, address_of(next));
  link_after(before, address_of(block));
  merge_with_next(block);
  if (before) merge_with_next(before);
  d1_unlock(&heap);
}

D1_INLINE size_t room_in(void* bytes, const char* caller) {
  d1_lock(&heap);
  const size_t room = block_in_use(bytes, caller)->size - sizeof(Block);
  d1_unlock(&heap);
  return room;
}

REPLACEABLE size_t malloc_usable_size(void* bytes) { return bytes ? room_in(bytes, "malloc_usable_size") : 0; }

REPLACEABLE void* realloc(void* bytes, size_t size) {
  if (!bytes) return malloc(size);
  const size_t room = room_in(bytes, "realloc");
  if (size <= room) return bytes;
  void* moved = malloc(size);
  if (moved) memcpy(moved, bytes, room), free(bytes);
  return moved;
}

// A product that overflows is more than any heap holds.
static size_t product(size_t count, size_t size) { return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size; }

REPLACEABLE void* reallocarray(void* bytes, size_t count, size_t size) { return realloc(bytes, product(count, size)); }

REPLACEABLE void* calloc(size_t count, size_t size) {
  if (product(count, size) == SIZE_MAX) return errno = ENOMEM, NULL;
  void* bytes = malloc(count * size);
  return bytes ? memset(bytes, 0, count * size) : NULL;
}

REPLACEABLE void* aligned_alloc(size_t alignment, size_t size) {
  if (alignment & (alignment - 1)) return errno = EINVAL, NULL;
  return alignment <= sizeof(Block) ? malloc(size) : allocate(size, alignment, "aligned_alloc");
}

REPLACEABLE void* memalign(size_t alignment, size_t size) { return aligned_alloc(alignment, size); }
REPLACEABLE void* valloc(size_t size) { return aligned_alloc(PAGE, size); }

REPLACEABLE int posix_memalign(void** result, size_t alignment, size_t size) {
  if (alignment < sizeof(void*) || alignment & (alignment - 1)) return EINVAL;
  void* bytes = aligned_alloc(alignment, size);
  if (bytes) *result = bytes;
  return bytes ? 0 : ENOMEM;
}
