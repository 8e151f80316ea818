// Finds the pages of a tensor, interleaved or sharded, from its `accessor_args` or the name that it is bound to.
//
// Blackhole runs one thread of a kernel, so each `strided_` range has all that there is.
#pragma once

#include <api/tensor/page.h>
#include <api/tensor/tensor_binding_token.h>
#include <dojix/dataflow/transfers.h>
#include <dojix/tensor/distribution.h>

// The ways to make an accessor that come down to (arguments, base, page size).
#define DOJIX_ACCESSOR_CONSTRUCTORS                                                                    \
  template <size_t... OFFSETS>                                                                         \
  DOJIX_INLINE TensorAccessor(const TensorAccessorArgs<OFFSETS...>& args, uint32_t base)               \
      : TensorAccessor(args, base, args.get_aligned_page_size()) {}                                    \
  template <uint32_t OFFSET, uint32_t ADDRESS_OFFSET>                                                  \
  DOJIX_INLINE TensorAccessor(tensor_accessor::TensorBindingToken<OFFSET, ADDRESS_OFFSET> token)       \
      : TensorAccessor(TensorAccessorArgs<OFFSET, ADDRESS_OFFSET / 4 + 1>(), dojix::address_of(token)) {}

template <typename Distribution>
struct TensorAccessor : InterleavedAddrGen<Distribution::is_dram> {
  using DSpec = Distribution;

  DOJIX_INLINE TensorAccessor(DSpec, uint32_t base, uint32_t page_size) : InterleavedAddrGen<DSpec::is_dram>{base, page_size} {}

  template <size_t... OFFSETS>
  DOJIX_INLINE TensorAccessor(const TensorAccessorArgs<OFFSETS...>&, uint32_t base, uint32_t page_size)
      : TensorAccessor(DSpec(), base, page_size) {}

  DOJIX_ACCESSOR_CONSTRUCTORS

  // As on a card, this is the size that it was given, although it aligns the distance between pages.
  uint32_t get_aligned_page_size() const { return this->page_size; }
  uint32_t get_bank_base_address() const { return this->bank_base_address; }

  auto pages(uint32_t first, uint32_t last, uint8_t = noc_index) const {
    const auto at = [*this](uint32_t id) { return tensor_accessor::Page(this->get_noc_addr(id), id); };
    return tensor_accessor::Pages<decltype(at)>{at, first, last};
  }

  auto strided_pages(uint32_t count, uint8_t = noc_index) const { return pages(0, count); }
};

template <typename Distribution>
  requires(!Distribution::is_interleaved)
struct TensorAccessor<Distribution> {
  using DSpec = Distribution;
  static constexpr bool is_dram = DSpec::is_dram;
  uint32_t bank_base_address, page_size;

  DOJIX_INLINE TensorAccessor(const DSpec& distribution, uint32_t base, uint32_t page_size)
      : bank_base_address(base), page_size(page_size), distribution_(distribution) {
    dojix::check_page_size(is_dram, base, align(page_size, ALIGNMENT));
  }

  template <size_t... OFFSETS>
  DOJIX_INLINE TensorAccessor(const TensorAccessorArgs<OFFSETS...>& args, uint32_t base, uint32_t page_size)
      : TensorAccessor(DSpec(args), base, page_size) {}

  DOJIX_ACCESSOR_CONSTRUCTORS

  DOJIX_INLINE explicit TensorAccessor(const tensor_accessor::NullTensorBindingToken& token)
      : bank_base_address(dojix::address_of(token)), page_size(0) {}

  constexpr const DSpec& dspec() const { return distribution_; }
  uint32_t get_aligned_page_size() const { return page_size; }
  uint32_t get_bank_base_address() const { return bank_base_address; }

  DOJIX_INLINE uint64_t get_noc_addr(uint32_t id, uint32_t offset = 0, uint8_t = noc_index) const {
    return address(dspec().slot_of(id), offset, id < dspec().tensor_volume());
  }

  DOJIX_INLINE uint64_t get_shard_noc_addr(uint32_t shard, uint32_t offset = 0, uint8_t = noc_index) const {
    return address({shard, 0}, offset, shard < dspec().num_shards());
  }

  DOJIX_INLINE uint64_t get_noc_addr(const dojix::Coordinates auto& page, uint32_t offset = 0, uint8_t = noc_index) const {
    return get_noc_addr(dspec().page_at(page), offset);
  }

  DOJIX_INLINE uint64_t get_shard_noc_addr(const dojix::Coordinates auto& shard, uint32_t offset = 0, uint8_t = noc_index) const {
    return get_shard_noc_addr(dspec().shard_at(shard), offset);
  }

  struct PageMapping {
    size_t bank_id, bank_page_offset;
  };

  PageMapping get_bank_and_offset(uint32_t id) const {
    const dojix::Slot slot = dspec().slot_of(id);
    return {dspec().bank_of(slot.shard), dspec().page_in_bank(slot)};
  }

  PageMapping get_bank_and_offset(const dojix::Coordinates auto& page) const { return get_bank_and_offset(dspec().page_at(page)); }

  bool is_local_bank(uint32_t x, uint32_t y, uint8_t = noc_index) const { return x == my_x[0] && y == my_y[0]; }
  bool is_local_addr(uint64_t address, uint8_t = noc_index) const { return address >> 32 == ::get_noc_addr(0) >> 32; }
  bool is_local_page(uint32_t id, uint8_t = noc_index) const { return is_local_shard(dspec().slot_of(id).shard); }
  bool is_local_shard(uint32_t shard, uint8_t = noc_index) const { return is_local_addr(dspec().address(shard, 0)); }

  // In both, a `last` of 0 means all.
  auto pages(uint32_t first = 0, uint32_t last = 0, uint8_t = noc_index) const {
    const auto at = [*this](uint32_t id) { return tensor_accessor::Page(get_noc_addr(id), id); };
    return tensor_accessor::Pages<decltype(at)>{at, first, last ? last : dspec().tensor_volume()};
  }

  auto shard_pages(uint32_t shard, uint32_t first = 0, uint32_t last = 0, uint8_t = noc_index) const {
    const auto at = [*this, shard](uint32_t page) {
      const bool exists = shard < dspec().num_shards() && page < dspec().shard_volume();
      return tensor_accessor::ShardPage(address({shard, page}, 0, exists), dspec().id_of({shard, page}), shard, page);
    };
    return tensor_accessor::Pages<decltype(at)>{at, first, last ? last : dspec().shard_volume(), dspec().tensor_volume()};
  }

  auto strided_pages(uint8_t = noc_index) const { return pages(); }

  // A card counts the shards from the volumes, so it leaves some out if those at the tensor's edge are not full.
  auto strided_shard_pages(uint8_t = noc_index) const {
    const uint32_t count = (dspec().tensor_volume() + dspec().shard_volume() - 1) / dspec().shard_volume();
    return tensor_accessor::StridedShardPages<TensorAccessor>{*this, count};
  }

  DOJIX_INLINE uint32_t shard_size() const { return bytes_before(dspec().shard_volume() - 1) + page_size; }

 private:
  static constexpr uint32_t ALIGNMENT = dojix::Banks<is_dram>::alignment;

  // Unlike an interleaved one, it steps by the size that it was given. If that is not aligned, it misses every page
  // of a bank but the first.
  DOJIX_INLINE uint32_t bytes_before(uint32_t page) const {
    if (page_size % ALIGNMENT && page) [[unlikely]] dojix::check_page_size(is_dram, bank_base_address, page_size);
    return page * page_size;
  }

  DOJIX_INLINE uint64_t address(dojix::Slot slot, uint32_t offset, bool exists) const {
    const uint64_t found = dspec().address(slot.shard, bank_base_address + offset + bytes_before(dspec().page_in_bank(slot)));
    if (exists) [[likely]] return found;
    return found | dojix::join(dojix::mark_for(is_dram, bank_base_address), 0);
  }

  [[no_unique_address]] DSpec distribution_;
};

#undef DOJIX_ACCESSOR_CONSTRUCTORS

namespace tensor_accessor {

using NullDSpec = dojix::Sharded<false, 1, 1, false, true, true, std::array<uint32_t, 2>{1, 1}, std::array<uint16_t, 1>{}>;

template <bool DRAM>
constexpr auto make_interleaved_dspec() {
  return dojix::Interleaved<DRAM>();
}

}  // namespace tensor_accessor

template <size_t OFFSET, size_t COMMON_OFFSET>
TensorAccessor(const TensorAccessorArgs<OFFSET, COMMON_OFFSET>&, uint32_t, uint32_t = 0) -> TensorAccessor<dojix::Distribution<OFFSET>>;

template <uint32_t OFFSET, uint32_t ADDRESS_OFFSET>
TensorAccessor(tensor_accessor::TensorBindingToken<OFFSET, ADDRESS_OFFSET>) -> TensorAccessor<dojix::Distribution<OFFSET>>;

TensorAccessor(const tensor_accessor::NullTensorBindingToken&) -> TensorAccessor<tensor_accessor::NullDSpec>;

template <typename DSpec, auto...>
DOJIX_INLINE void noc_async_read_shard(uint32_t shard, const TensorAccessor<DSpec>& tensor, uint32_t to,
                                       uint8_t noc = noc_index) {
  noc_async_read(tensor.get_shard_noc_addr(shard), to, tensor.shard_size(), noc);
}

template <typename DSpec, bool posted = false>
DOJIX_INLINE void noc_async_write_shard(uint32_t shard, const TensorAccessor<DSpec>& tensor, uint32_t from,
                                        uint8_t noc = noc_index) {
  dojix::unicast<dojix::NocOp::WRITE, dojix::posted_if(posted)>(noc, tensor.get_shard_noc_addr(shard), from, tensor.shard_size());
}

#include <dojix/tensor/adaptors.h>
