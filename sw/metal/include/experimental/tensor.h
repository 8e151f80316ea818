// Tensors, their pages and their shards, as the ends of a `Noc`'s transfers.
#pragma once

#include <experimental/noc.h>

template <typename Accessor>
struct PageView {
  const Accessor& accessor;
  explicit PageView(const Accessor& accessor) : accessor(accessor) {}
};

template <typename Accessor>
struct ShardView {
  const Accessor& accessor;
  explicit ShardView(const Accessor& accessor) : accessor(accessor) {}
  bool is_local_shard(uint32_t shard, uint8_t = noc_index) const { return accessor.is_local_shard(shard); }
};

namespace experimental {

template <dojix::AddressGenerator Tensor>
struct noc_traits_t<Tensor> : detail::Takes<detail::PageOffset> {
  static uint64_t address(const Tensor& tensor, detail::PageOffset at, bool) {
    return tensor.get_noc_addr(at.page_id, at.offset_bytes, noc_index);
  }
};

template <typename Accessor>
struct noc_traits_t<PageView<Accessor>> : detail::Takes<detail::PageOffset> {
  static uint64_t address(PageView<Accessor> view, detail::PageOffset at, bool) { return detail::source(view.accessor, at); }
};

template <typename Accessor>
struct noc_traits_t<ShardView<Accessor>> : detail::Takes<detail::ShardOffset> {
  static uint64_t address(ShardView<Accessor> view, detail::ShardOffset at, bool) {
    return view.accessor.get_shard_noc_addr(at.shard_id, at.offset_bytes);
  }
};

template <>
struct noc_traits_t<tensor_accessor::Page> : detail::Takes<detail::Offset> {
  static uint64_t address(tensor_accessor::Page page, detail::Offset at, bool) { return page.noc_addr() + at.offset_bytes; }
};

}  // namespace experimental
