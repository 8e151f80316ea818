// Keeps transfers within their tensors. The host lists those that a kernel was given: see sim/metal/build/extents.py.
//
// Each check is a branch or two on its usual path, and comes before the transfer, which a fault then never starts.
#pragma once

#include <dojix/arguments.h>

namespace dojix {

// A tensor has the bytes from `start` up to `end` of each bank, and those from there to `last` are past its end.
struct Extent {
  uint32_t start, end, last;
  uint32_t stride;  // From page to page in a bank.
  uint32_t pages;   // Or 0 if it is sharded.
  uint32_t number;  // By which the host knows it.
};

constexpr uint32_t NO_EXTENT = ~0u, UNLIMITED = ~0u;

constexpr uint32_t bank_count(bool dram) { return dram ? NUM_DRAM_BANKS : NUM_L1_BANKS; }

// The first that does not lie wholly below `address`. Each list ends with one whose fields are all ones.
DOJIX_INLINE const Extent& extent_from(bool dram, uint32_t address) {
  const Extent* extent = launch.extents[dram];
  while (extent->last < address) extent++;
  return *extent;
}

// A kernel may work out the address of a page that does not exist, so long as it does not use it. So such an
// address only gets a mark, and its extent's number, in top bits that a unicast leaves clear.
constexpr uint32_t MARK = 0xB, MARK_SHIFT = 28, NUMBER_SHIFT = 16;

constexpr uint32_t mark_of(const Extent& extent) { return MARK << MARK_SHIFT | extent.number << NUMBER_SHIFT; }

// Raises `cause` if it has a mark, which it then removes.
DOJIX_INLINE bool check_mark(uint64_t& address, Cause cause) {
  const uint32_t high = address >> 32;
  if (int32_t(high) >= 0 || high >> MARK_SHIFT != MARK) [[likely]] return false;
  raise(cause, (high ^ MARK << MARK_SHIFT) >> NUMBER_SHIFT);
  address &= (uint64_t(1) << 32 << NUMBER_SHIFT) - 1;
  return true;
}

// For the high word of an address that is past the end of the tensor at `base`.
[[gnu::const, gnu::noinline]] inline uint32_t mark_for(bool dram, uint32_t base) {
  const Extent& extent = extent_from(dram, base);
  return base < extent.start ? 0 : mark_of(extent);
}

DOJIX_INLINE void check_page_size(bool dram, uint32_t base, uint32_t stride) {
  const Extent& extent = extent_from(dram, base);
  if (base >= extent.start && stride != extent.stride) [[unlikely]] raise(Cause::WRONG_PAGE_SIZE, extent.number);
}

// Of the interleaved pages from `base` on, how many need no more checks. In a lone bank, any page size will do.
[[gnu::const, gnu::noinline]] inline uint32_t safe_pages(bool dram, uint32_t base, uint32_t stride) {
  const Extent& extent = extent_from(dram, base);
  if (base < extent.start) return UNLIMITED;
  if (stride != extent.stride) return bank_count(dram) == 1 && stride && base < extent.end ? (extent.end - base) / stride : 0;
  if (base == extent.start) return extent.pages;
  const uint32_t skipped = (base - extent.start + stride - 1) / stride * bank_count(dram);
  return extent.pages > skipped ? extent.pages - skipped : 0;
}

struct PageVerdict {
  uint32_t mark;             // Or 0 if the page starts in its tensor.
  uint32_t paged_otherwise;  // The number of its extent, if it was taken for pages of another size.
};

// For any other interleaved page. The first is in the same place whatever the page size.
[[gnu::const, gnu::noinline]] inline PageVerdict judge_page(bool dram, uint32_t base, uint32_t stride, uint32_t id) {
  const Extent& extent = extent_from(dram, base);
  if (base < extent.start) return {0, NO_EXTENT};
  const uint32_t banks = bank_count(dram);
  const bool past = stride == extent.stride && extent.pages
                        ? uint64_t(id) + (base - extent.start) / stride * banks >= extent.pages
                        : base + uint64_t(id / banks) * stride >= extent.end;
  return {past ? mark_of(extent) : 0, stride != extent.stride && id && banks > 1 ? extent.number : NO_EXTENT};
}

// What an address generator remembers of its tensor. A kernel may change the generator's base afterwards.
struct PageLimit {
  uint32_t base = 0, pages = 0;

  static DOJIX_INLINE constexpr PageLimit of(bool dram, uint32_t base, uint32_t stride) {
    return {base, __builtin_is_constant_evaluated() ? 0 : safe_pages(dram, base, stride)};
  }

  DOJIX_INLINE bool allows(uint32_t present_base, uint32_t id) const { return present_base == base && id < pages; }
};

// For L1 and for DRAM, the addresses around the last write that are past the end of nothing.
static struct {
  uint32_t start, end;
} writable[2];

// The number of the extent whose end the bytes pass, if there is one. The NoC itself refuses those that leave L1.
[[gnu::noinline]] static uint32_t extent_overrun(bool dram, uint32_t address, uint32_t size) {
  const Extent& extent = extent_from(dram, address);
  const uint64_t end = uint64_t(address) + size;
  writable[dram] = {&extent == launch.extents[dram] ? 0 : (&extent)[-1].last + 1, extent.end};
  return size && end > extent.end && (dram || end <= MEM_L1_SIZE) ? extent.number : NO_EXTENT;
}

DOJIX_INLINE void check_write(bool dram, uint32_t address, uint32_t size) {
  if (address >= writable[dram].start && address + size <= writable[dram].end) [[likely]] return;
  const uint32_t number = extent_overrun(dram, address, size);
  if (number != NO_EXTENT) raise(Cause::WRITE_PAST_TENSOR, number);
}

// Most are to semaphores, or to circular buffers with memory of their own. Those lie below every tensor.
DOJIX_INLINE void check_l1_write(uint32_t address, uint32_t size) {
  if (address + size > DOJIX_BUFFERS_END) [[unlikely]] check_write(false, address, size);
}

DOJIX_INLINE bool is_dram(uint64_t address) { return DOJIX_DRAM_COLUMNS >> (address >> NOC_X_SHIFT & 31) & 1; }

}  // namespace dojix
