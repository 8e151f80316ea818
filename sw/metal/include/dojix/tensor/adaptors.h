// Several accessors at once, and other views of one. The end of <api/tensor/tensor_accessor.h>.
#pragma once

// The tensors' addresses are consecutive run-time arguments. Braces evaluate from left to right.
template <typename... Args>
DOJIX_INLINE auto make_tensor_accessor_tuple(const std::tuple<Args...>&, uint32_t address_index) {
  return std::tuple{TensorAccessor(Args(), get_arg_val<uint32_t>(address_index++))...};
}

// v0.67's, whose page sizes are consecutive compile-time arguments.
template <typename... Args>
DOJIX_INLINE auto make_tensor_accessor_tuple(const std::tuple<Args...>&, uint32_t address_index, uint32_t size_index) {
  return std::tuple{
      TensorAccessor(Args(), get_arg_val<uint32_t>(address_index++), kernel_compile_time_args[size_index++])...};
}

// For a list of tensors that is bound to one name.
template <typename... Tokens>
DOJIX_INLINE auto make_tensor_accessors(const std::tuple<Tokens...>&) {
  return std::tuple{TensorAccessor(Tokens())...};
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

// As an end of a `Noc`'s transfer, these take a page's number and a shard's.
template <typename Accessor>
struct PageView {
  const Accessor& accessor;

  explicit PageView(const Accessor& accessor) : accessor(accessor) {}
  DOJIX_INLINE uint64_t get_noc_addr(uint32_t id, uint32_t offset, uint8_t) const { return accessor.get_noc_addr(id, offset); }
};

template <typename Accessor>
struct ShardView {
  const Accessor& accessor;

  explicit ShardView(const Accessor& accessor) : accessor(accessor) {}
  bool is_local_shard(uint32_t shard, uint8_t = noc_index) const { return accessor.is_local_shard(shard); }
  DOJIX_INLINE uint64_t get_noc_addr(uint32_t shard, uint32_t offset, uint8_t) const { return accessor.get_shard_noc_addr(shard, offset); }
};
