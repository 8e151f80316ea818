// Finds the pages of a tensor, interleaved or sharded, from its `accessor_args`.
#pragma once

#include <api/tensor/page.h>
#include <dojix/dataflow/shards.h>
#include <dojix/dataflow/transfers.h>

template <typename Distribution>
struct TensorAccessor : InterleavedAddrGen<Distribution::is_dram> {
  using DSpec = Distribution;

  template <size_t... OFFSETS>
  DOJIX_INLINE TensorAccessor(const TensorAccessorArgs<OFFSETS...>&, uint32_t base, uint32_t page_size)
      : InterleavedAddrGen<DSpec::is_dram>{base, page_size} {}

  auto pages(uint32_t first, uint32_t last, uint8_t = noc_index) const {
    const auto at = [*this](uint32_t id) { return tensor_accessor::Page(this->get_noc_addr(id), id); };
    return tensor_accessor::Pages<decltype(at)>{at, first, last};
  }
};

template <typename Distribution>
  requires(!Distribution::is_interleaved)
struct TensorAccessor<Distribution> {
  using DSpec = Distribution;
  static constexpr bool is_dram = DSpec::is_dram;
  uint32_t bank_base_address, page_size;

  template <size_t... OFFSETS>
  DOJIX_INLINE TensorAccessor(const TensorAccessorArgs<OFFSETS...>&, uint32_t base, uint32_t page_size)
      : bank_base_address(base), page_size(page_size) {
    dojix::check_page_size(is_dram, base, stride());
  }

  static constexpr const DSpec& dspec() { return distribution; }

  DOJIX_INLINE uint64_t get_noc_addr(uint32_t id, uint32_t offset = 0, uint8_t = noc_index) const {
    return address(DSpec::slot_of(id), offset, id < DSpec::tensor_volume());
  }

  DOJIX_INLINE uint64_t get_shard_noc_addr(uint32_t shard, uint32_t offset = 0, uint8_t = noc_index) const {
    return address({shard, 0}, offset, shard < DSpec::num_shards());
  }

  template <typename Coordinates>
    requires requires(Coordinates coordinates) { coordinates[0]; }
  DOJIX_INLINE uint64_t get_noc_addr(const Coordinates& coordinates, uint32_t offset = 0, uint8_t = noc_index) const {
    uint32_t id = 0;
    for (uint32_t n = 0; n < DSpec::rank(); n++) id += coordinates[n] * DSpec::tensor_strides()[n];
    return get_noc_addr(id, offset);
  }

  struct PageMapping {
    size_t bank_id, bank_page_offset;
  };

  PageMapping get_bank_and_offset(uint32_t id) const {
    const auto slot = DSpec::slot_of(id);
    return {slot.shard % DSpec::num_banks(), DSpec::page_in_bank(slot)};
  }

  bool is_local_bank(uint32_t x, uint32_t y, uint8_t = noc_index) const { return x == my_x[0] && y == my_y[0]; }
  bool is_local_addr(uint64_t address, uint8_t = noc_index) const { return address >> 32 == ::get_noc_addr(0) >> 32; }
  bool is_local_page(uint32_t id, uint8_t = noc_index) const { return is_local_addr(get_noc_addr(id)); }
  bool is_local_shard(uint32_t shard, uint8_t = noc_index) const { return is_local_addr(get_shard_noc_addr(shard)); }

  // In both, a `last` of 0 means all.
  auto pages(uint32_t first = 0, uint32_t last = 0, uint8_t = noc_index) const {
    const auto at = [*this](uint32_t id) { return tensor_accessor::Page(get_noc_addr(id), id); };
    return tensor_accessor::Pages<decltype(at)>{at, first, last ? last : DSpec::tensor_volume()};
  }

  auto shard_pages(uint32_t shard, uint32_t first = 0, uint32_t last = 0, uint8_t = noc_index) const {
    const auto at = [*this, shard](uint32_t page) {
      const bool exists = shard < DSpec::num_shards() && page < DSpec::shard_volume();
      return tensor_accessor::Page(address({shard, page}, 0, exists), DSpec::id_of({shard, page}));
    };
    return tensor_accessor::Pages<decltype(at)>{at, first, last ? last : DSpec::shard_volume(), DSpec::tensor_volume()};
  }

  DOJIX_INLINE uint32_t shard_size() const { return DSpec::shard_volume() * stride(); }

 private:
  static constexpr DSpec distribution{};

  DOJIX_INLINE uint32_t stride() const { return align(page_size, dojix::Banks<is_dram>::alignment); }

  DOJIX_INLINE uint64_t address(typename DSpec::Slot slot, uint32_t offset, bool exists) const {
    const uint64_t found = DSpec::address(slot, stride(), bank_base_address + offset);
    if (exists) [[likely]] return found;
    return found | dojix::join(dojix::mark_for(is_dram, bank_base_address), 0);
  }
};

template <size_t OFFSET, size_t COMMON_OFFSET>
TensorAccessor(const TensorAccessorArgs<OFFSET, COMMON_OFFSET>&, uint32_t, uint32_t)
    -> TensorAccessor<dojix::Distribution<typename TensorAccessorArgs<OFFSET>::Words>>;

template <typename DSpec, auto...>
DOJIX_INLINE void noc_async_read_shard(uint32_t shard, const TensorAccessor<DSpec>& tensor, uint32_t to,
                                       uint8_t noc = noc_index) {
  noc_async_read(tensor.get_shard_noc_addr(shard), to, tensor.shard_size(), noc);
}

template <typename DSpec, auto...>
DOJIX_INLINE void noc_async_write_shard(uint32_t shard, const TensorAccessor<DSpec>& tensor, uint32_t from,
                                        uint8_t noc = noc_index) {
  noc_async_write(from, tensor.get_shard_noc_addr(shard), tensor.shard_size(), noc);
}

// The tensors' addresses are consecutive run-time arguments, and their page sizes compile-time ones.
template <typename... Args>
DOJIX_INLINE auto make_tensor_accessor_tuple(const std::tuple<Args...>&, uint32_t address_index, uint32_t size_index) {
  // Braces evaluate from left to right.
  return std::tuple{
      TensorAccessor(Args(), get_arg_val<uint32_t>(address_index++), kernel_compile_time_args[size_index++])...};
}

// Refers to an accessor of any type, so that several fit in an array.
class AbstractTensorAccessorWrapper {
 public:
  AbstractTensorAccessorWrapper() = default;

  template <typename Accessor>
  AbstractTensorAccessorWrapper(const Accessor& accessor) : accessor_(&accessor), find_(find<Accessor>) {}

  uint64_t get_noc_addr(uint32_t id, uint32_t offset = 0, uint8_t = noc_index) const { return find_(accessor_, id) + offset; }

 private:
  template <typename Accessor>
  static uint64_t find(const void* accessor, uint32_t id) {
    return static_cast<const Accessor*>(accessor)->get_noc_addr(id);
  }

  const void* accessor_ = nullptr;
  uint64_t (*find_)(const void*, uint32_t) = nullptr;
};

template <typename... Accessors>
auto make_abstract_tensor_accessor_wrappers(const std::tuple<Accessors...>& accessors) {
  using Wrappers = std::array<AbstractTensorAccessorWrapper, sizeof...(Accessors)>;
  return std::apply([](const auto&... each) { return Wrappers{each...}; }, accessors);
}
