// How a sharded tensor's pages are dealt out. Shards are numbered row by row and go round the banks, and each
// takes its full size, even at the tensor's edge.
#pragma once

#include <api/tensor/tensor_accessor_args.h>
#include <dojix/dataflow/addresses.h>

namespace dojix {

template <typename Words>
class Distribution {
  static constexpr uint32_t RANK = Words::RANK;
  using Shape = std::array<uint32_t, RANK>;

  template <typename Array = Shape>
  static constexpr Array tabulate(auto element) {
    Array array{};
    for (uint32_t n = 0; n < array.size(); n++) array[n] = element(n);
    return array;
  }

  static constexpr uint32_t volume(const Shape& shape, uint32_t from = 0) {
    return from < RANK ? shape[from] * volume(shape, from + 1) : 1;
  }

  static constexpr Shape strides(const Shape& shape) {
    return tabulate([&](uint32_t n) { return volume(shape, n + 1); });
  }

  static constexpr Shape tensor = tabulate([](uint32_t n) { return Words::SHAPE[n]; });
  static constexpr Shape shard = tabulate([](uint32_t n) { return Words::SHARD_SHAPE[n]; });
  static constexpr Shape grid = tabulate([](uint32_t n) { return (tensor[n] + shard[n] - 1) / shard[n]; });
  static constexpr Shape tensor_steps = strides(tensor), shard_steps = strides(shard), grid_steps = strides(grid);
  static constexpr auto banks = tabulate<std::array<uint16_t, Words::BANK_COUNT>>(
      [](uint32_t n) { return Words::BANKS[n / 2] >> n % 2 * 16; });

 public:
  static constexpr bool is_dram = Words::is_dram, is_interleaved = !Words::is_sharded;
  static constexpr bool is_static = true, has_static_rank = true;

  static constexpr uint32_t rank() { return RANK; }
  static constexpr uint32_t num_banks() { return Words::BANK_COUNT; }
  static constexpr const Shape& tensor_shape() { return tensor; }
  static constexpr const Shape& shard_shape() { return shard; }
  static constexpr const Shape& shard_grid() { return grid; }
  static constexpr const Shape& tensor_strides() { return tensor_steps; }
  static constexpr const Shape& shard_strides() { return shard_steps; }
  static constexpr const Shape& shard_grid_strides() { return grid_steps; }
  static constexpr uint32_t tensor_volume() { return volume(tensor); }
  static constexpr uint32_t shard_volume() { return volume(shard); }
  static constexpr uint32_t num_shards() { return volume(grid); }
  static constexpr const auto& packed_xy_coords() { return banks; }

  struct Slot {
    uint32_t shard, page;
  };

  // Unrolled, so that every divisor is a constant.
  static DOJIX_INLINE Slot slot_of(uint32_t id) {
    Slot slot{};
#pragma clang loop unroll(full)
    for (uint32_t n = 0; n < RANK; n++) {
      const uint32_t coordinate = id / tensor_steps[n] % tensor[n];
      slot.shard += coordinate / shard[n] * grid_steps[n];
      slot.page += coordinate % shard[n] * shard_steps[n];
    }
    return slot;
  }

  // The tensor's volume for a slot that is only padding.
  static DOJIX_INLINE uint32_t id_of(Slot slot) {
    uint32_t id = 0;
#pragma clang loop unroll(full)
    for (uint32_t n = 0; n < RANK; n++) {
      const uint32_t coordinate = slot.shard / grid_steps[n] % grid[n] * shard[n] + slot.page / shard_steps[n] % shard[n];
      if (coordinate >= tensor[n]) return tensor_volume();
      id += coordinate * tensor_steps[n];
    }
    return id;
  }

  static DOJIX_INLINE uint32_t page_in_bank(Slot slot) { return slot.shard / num_banks() * shard_volume() + slot.page; }

  // A bank is listed as x × 256 + y, and a DRAM bank has its number as x.
  static DOJIX_INLINE uint64_t address(Slot slot, uint32_t stride, uint32_t base) {
    const uint32_t bank = banks[slot.shard % num_banks()], offset = base + page_in_bank(slot) * stride;
    return is_dram ? Banks<true>::address(bank >> 8, offset) : get_noc_addr(bank >> 8, bank & 0xFF, offset);
  }
};

}  // namespace dojix
