// NoC addresses: of a core, a rectangle, a bank, and a page of an interleaved tensor.
#pragma once

#include <dojix/arguments.h>
#include <dojix/dataflow/noc.h>

namespace dojix {

constexpr uint32_t PLACE_BITS = NOC_Y_SHIFT - NOC_X_SHIFT, LAST_PLACE = (1 << PLACE_BITS) - 1;

// The high word of an address. Banks are listed in this form, so a page's address needs no shift.
DOJIX_INLINE constexpr uint32_t place(uint32_t x, uint32_t y) {
  return x << (NOC_X_SHIFT - 32) | y << (NOC_Y_SHIFT - 32);
}

DOJIX_INLINE constexpr uint64_t join(uint32_t high, uint32_t low) { return uint64_t(high) << 32 | low; }

inline constexpr uint16_t dram_banks[] = {DOJIX_DRAM_BANKS}, l1_banks[] = {DOJIX_L1_BANKS};

template <bool DRAM>
struct Banks {
  static constexpr uint32_t count = bank_count(DRAM);
  static constexpr uint32_t alignment = DRAM ? DRAM_ALIGNMENT : L1_ALIGNMENT;

  // A bank that does not exist is outside the torus, so a transfer to it faults.
  static DOJIX_INLINE uint64_t address(uint32_t bank, uint32_t offset) {
    return join(bank < count ? (DRAM ? dram_banks[bank] : l1_banks[bank]) : place(LAST_PLACE, LAST_PLACE), offset);
  }

  static DOJIX_INLINE uint64_t page(uint32_t id, uint32_t stride, uint32_t base) {
    return address(id % count, base + id / count * stride);
  }

  // For a page that is not known to be in its tensor.
  static DOJIX_INLINE uint64_t doubtful_page(uint32_t id, uint32_t stride, uint32_t base, uint32_t offset) {
    const PageVerdict verdict = judge_page(DRAM, base, stride, id);
    if (verdict.paged_otherwise != NO_EXTENT) raise(Cause::WRONG_PAGE_SIZE, verdict.paged_otherwise);
    return page(id, stride, base + offset) | join(verdict.mark, 0);
  }
};

// A card's table has neither TF32 nor signed bytes, and takes any format that it lacks for BFP8.
constexpr uint32_t small_tile_bytes(DataFormat format, uint32_t elements) {
  if (format == DataFormat::Tf32 || format == DataFormat::Int8 || !tile_bytes(format)) format = DataFormat::Bfp8_b;
  if (!block_bits(format)) return tile_bytes(format) / (TILE * TILE) * elements;
  return elements * block_bits(format) / 8 + align(elements / FACE, L1_ALIGNMENT);
}

template <typename T>
concept AddressGenerator = requires(const T& generator) { generator.get_noc_addr(0u, 0u, noc_index); };

template <typename Generator>
DOJIX_INLINE uint32_t page_size_of(const Generator& generator) {
  if constexpr (requires { generator.get_aligned_page_size(); }) {
    return generator.get_aligned_page_size();
  } else if constexpr (requires { generator.page_size; }) {
    return generator.page_size;
  } else {
    return 1u << generator.log_base_2_of_page_size;
  }
}

template <uint32_t flags = 0, typename Generator>
DOJIX_INLINE void write_page(const Generator& generator, uint32_t id, uint32_t from, uint32_t size, uint32_t offset,
                             uint8_t noc) {
  if constexpr (requires { generator.has_bytes(id, offset, size); }) {
    if (generator.has_bytes(id, offset, size)) [[likely]] {
      return unchecked_unicast<NocOp::WRITE, flags>(noc, generator.get_noc_addr(id, offset, noc), from, size);
    }
  }
  unicast<NocOp::WRITE, flags>(noc, generator.get_noc_addr(id, offset, noc), from, size);
}

}  // namespace dojix

// Both NoCs use the same coordinates.
#define NOC_X(x) (x)
#define NOC_Y(y) (y)
#define DYNAMIC_NOC_X(noc, x) (x)
#define DYNAMIC_NOC_Y(noc, y) (y)
#define NOC_XY_ADDR(x, y, address) dojix::join(dojix::place(x, y), address)
#define NOC_MULTICAST_ADDR(...) get_noc_multicast_addr(__VA_ARGS__)
#define NOC_XY_ENCODING(x, y) (dojix::place(x, y) >> (dojix::NOC_X_SHIFT - 32))
#define NOC_UNICAST_ADDR_X(address) (uint32_t((address) >> dojix::NOC_X_SHIFT) & dojix::LAST_PLACE)
#define NOC_UNICAST_ADDR_Y(address) (uint32_t((address) >> dojix::NOC_Y_SHIFT) & dojix::LAST_PLACE)
#define VIRTUAL_TENSIX_START_X NOC_UNICAST_ADDR_X(dojix::join(dojix::l1_banks[0], 0))
#define VIRTUAL_TENSIX_START_Y NOC_UNICAST_ADDR_Y(dojix::join(dojix::l1_banks[0], 0))
#define NOC_LOCAL_ADDR_OFFSET(address) ((address) & ((1ull << dojix::NOC_X_SHIFT) - 1))

DOJIX_INLINE constexpr uint64_t get_noc_addr(uint32_t x, uint32_t y, uint32_t address, uint8_t = noc_index) {
  return NOC_XY_ADDR(x, y, address);
}

DOJIX_INLINE uint64_t get_noc_addr(uint32_t address, uint8_t = noc_index) {
  return get_noc_addr(my_x[0], my_y[0], address);
}

// Here and below, `auto...` takes the template arguments that only tune silicon, or that repeat a type's own.
template <auto..., dojix::AddressGenerator Generator>
DOJIX_INLINE uint64_t get_noc_addr(uint32_t id, const Generator& generator, uint32_t offset = 0, uint8_t noc = noc_index) {
  return generator.get_noc_addr(id, offset, noc);
}

DOJIX_INLINE constexpr uint64_t get_noc_addr_helper(uint32_t xy, uint32_t address) {
  return uint64_t(xy) << dojix::NOC_X_SHIFT | address;
}

DOJIX_INLINE constexpr uint64_t get_noc_multicast_addr(uint32_t x_start, uint32_t y_start, uint32_t x_end,
                                                       uint32_t y_end, uint32_t address, uint8_t = noc_index) {
  return dojix::join(dojix::place(x_start, y_start) << 2 * dojix::PLACE_BITS | dojix::place(x_end, y_end), address);
}

template <bool DRAM>
DOJIX_INLINE uint64_t get_noc_addr_from_bank_id(uint32_t bank, uint32_t offset, uint8_t = noc_index) {
  return dojix::Banks<DRAM>::address(bank, offset);
}

// The generators are aggregates, which a base class would change.
#define DOJIX_INTERLEAVED(stride)                                                                              \
  static constexpr bool is_dram = DRAM;                                                                        \
  dojix::PageLimit limit = dojix::PageLimit::of(DRAM, bank_base_address, stride);                              \
  DOJIX_INLINE uint64_t get_noc_addr(uint32_t id, uint32_t offset = 0, uint8_t = noc_index) const {            \
    if (limit.allows(bank_base_address, id)) [[likely]] {                                                      \
      return dojix::Banks<DRAM>::page(id, stride, bank_base_address + offset);                                 \
    }                                                                                                          \
    return dojix::Banks<DRAM>::doubtful_page(id, stride, bank_base_address, offset);                           \
  }                                                                                                            \
  DOJIX_INLINE uint32_t get_addr(uint32_t, uint32_t page_in_bank, uint32_t /*bank*/, uint32_t offset = 0) const { \
    return bank_base_address + page_in_bank * (stride) + offset;                                               \
  }                                                                                                            \
  DOJIX_INLINE bool has_bytes(uint32_t id, uint32_t offset, uint32_t size) const {                             \
    return limit.allows(bank_base_address, id) && size <= stride && offset <= stride - size;                   \
  }                                                                                                            \
  DOJIX_INLINE void noc_async_read_page(uint32_t id, uint32_t to, uint32_t offset = 0,                         \
                                        uint8_t noc = noc_index) const {                                       \
    dojix::unicast<dojix::NocOp::READ>(noc, get_noc_addr(id, offset), to, dojix::page_size_of(*this));         \
  }                                                                                                            \
  DOJIX_INLINE void noc_async_read_tile(uint32_t id, uint32_t to, uint32_t offset = 0,                         \
                                        uint8_t noc = noc_index) const {                                       \
    noc_async_read_page(id, to, offset, noc);                                                                  \
  }                                                                                                            \
  DOJIX_INLINE void noc_async_write_tile(uint32_t id, uint32_t from, uint8_t noc = noc_index) const {          \
    dojix::write_page(*this, id, from, dojix::page_size_of(*this), 0, noc);                                    \
  }

template <bool DRAM>
struct InterleavedAddrGen {
  uint32_t bank_base_address = 0;
  uint32_t page_size = 0;
  uint32_t aligned_page_size = align(page_size, dojix::Banks<DRAM>::alignment);
  DOJIX_INTERLEAVED(aligned_page_size)
};

// As on silicon, the format decides how far apart its pages are, and `page_size` only how much is moved.
template <bool DRAM, uint32_t tile_hw = 1024>
struct InterleavedAddrGenFast {
  uint32_t bank_base_address = 0;
  uint32_t page_size = 0;
  DataFormat data_format{};
  DOJIX_INTERLEAVED(dojix::small_tile_bytes(data_format, tile_hw))
};

#define DOJIX_POWER_OF_TWO(name)                                                          \
  template <bool DRAM>                                                                    \
  struct name {                                                                           \
    uint32_t bank_base_address = 0;                                                       \
    uint32_t log_base_2_of_page_size = 0;                                                 \
    DOJIX_INTERLEAVED(align(1u << log_base_2_of_page_size, dojix::Banks<DRAM>::alignment)) \
  }
DOJIX_POWER_OF_TWO(InterleavedPow2AddrGen);
DOJIX_POWER_OF_TWO(InterleavedPow2AddrGenFast);

#undef DOJIX_POWER_OF_TWO
#undef DOJIX_INTERLEAVED

DOJIX_INLINE uint64_t get_dram_noc_addr(uint32_t id, uint32_t page_size, uint32_t base, uint32_t offset = 0,
                                        uint8_t = noc_index) {
  return InterleavedAddrGen<true>{base, page_size}.get_noc_addr(id, offset);
}

DOJIX_INLINE uint64_t get_l1_noc_addr(uint32_t id, uint32_t page_size, uint32_t base, uint32_t offset = 0,
                                      uint8_t = noc_index) {
  return InterleavedAddrGen<false>{base, page_size}.get_noc_addr(id, offset);
}

template <bool DRAM, uint32_t page_size>
DOJIX_INLINE auto get_interleaved_addr_gen(uint32_t base) {
  return InterleavedAddrGen<DRAM>{base, page_size};
}

template <bool DRAM, bool is_power_of_two>
DOJIX_INLINE auto get_interleaved_addr_gen(uint32_t base, uint32_t page_size, uint32_t log2_page_size) {
  return InterleavedAddrGen<DRAM>{base, is_power_of_two ? 1u << log2_page_size : page_size};
}

template <bool DRAM, bool is_power_of_two>
DOJIX_INLINE auto get_interleaved_addr_gen(uint32_t base, uint32_t size_or_log2) {
  return get_interleaved_addr_gen<DRAM, is_power_of_two>(base, size_or_log2, size_or_log2);
}

// How an address generator gives its page size, for kernels that take any.
template <typename Generator>
constexpr bool has_get_aligned_page_size_v = requires(Generator generator) { generator.get_aligned_page_size(); };
template <typename Generator>
constexpr bool has_page_size_v = requires(Generator generator) { generator.page_size; };
template <typename Generator>
constexpr bool has_log_base_2_of_page_size_v = requires(Generator generator) { generator.log_base_2_of_page_size; };
