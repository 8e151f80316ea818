// The tables of banks, for kernels that work out a page's address themselves.
#pragma once

#include <dojix/dataflow/addresses.h>

namespace dojix {

// Both NoCs use the same coordinates.
template <size_t count>
constexpr auto bank_table(const uint16_t (&places)[count]) {
  std::array<uint16_t, count> row{};
  for (size_t bank = 0; bank < count; bank++) row[bank] = places[bank] >> (NOC_X_SHIFT - 32);
  return std::array{row, row};
}

}  // namespace dojix

inline constexpr auto dram_bank_to_noc_xy = dojix::bank_table(dojix::dram_banks);
inline constexpr auto l1_bank_to_noc_xy = dojix::bank_table(dojix::l1_banks);
inline constexpr int32_t bank_to_dram_offset[NUM_DRAM_BANKS] = {}, bank_to_l1_offset[NUM_L1_BANKS] = {};

namespace interleaved_addr_gen {

// How many pages of the same bank come before page `id`.
template <bool DRAM>
DOJIX_INLINE uint32_t get_bank_offset_index(uint32_t id) {
  return id / dojix::Banks<DRAM>::count;
}

template <bool DRAM>
DOJIX_INLINE uint32_t get_bank_index(uint32_t id, uint32_t bank_offset_index) {
  return id - bank_offset_index * dojix::Banks<DRAM>::count;
}

template <bool DRAM>
DOJIX_INLINE uint32_t get_noc_xy(uint32_t bank, uint8_t = noc_index) {
  return dojix::Banks<DRAM>::address(bank, 0) >> NOC_ADDR_COORD_SHIFT;
}

template <bool DRAM>
DOJIX_INLINE uint32_t get_bank_offset(uint32_t bank) {
  return DRAM ? bank_to_dram_offset[bank] : bank_to_l1_offset[bank];
}

template <bool DRAM>
constexpr uint32_t get_allocator_alignment() {
  return dojix::Banks<DRAM>::alignment;
}

template <bool DRAM>
constexpr uint32_t get_log_base2_of_allocator_alignment() {
  return __builtin_ctz(get_allocator_alignment<DRAM>());
}

}  // namespace interleaved_addr_gen

namespace noc_address_backend {

DOJIX_INLINE constexpr uint32_t extract_local_address(uint64_t address) { return address; }
DOJIX_INLINE bool is_local_coordinate(uint32_t x, uint32_t y, uint8_t) { return x == my_x[0] && y == my_y[0]; }

DOJIX_INLINE bool is_local(uint64_t address, uint8_t noc) {
  return is_local_coordinate(NOC_UNICAST_ADDR_X(address), NOC_UNICAST_ADDR_Y(address), noc);
}

}  // namespace noc_address_backend
