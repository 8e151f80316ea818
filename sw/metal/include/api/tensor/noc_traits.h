// Tensors, their pages and their shards, as the ends of a `Noc`'s transfers.
#pragma once

#include <api/dataflow/noc.h>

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

namespace dojix {

struct PageOffset {
  uint32_t page_id{}, offset_bytes{};
};

struct ShardOffset {
  uint32_t shard_id{}, offset_bytes{};
};

}  // namespace dojix

template <dojix::AddressGenerator Tensor>
struct noc_traits_t<Tensor> : dojix::AddressedEnd<Tensor, dojix::PageOffset> {
  static DOJIX_INLINE uint64_t address(const Tensor& tensor, dojix::PageOffset at) {
    return tensor.get_noc_addr(at.page_id, at.offset_bytes, noc_index);
  }
};

template <typename Accessor>
struct noc_traits_t<PageView<Accessor>> : dojix::AddressedEnd<PageView<Accessor>, dojix::PageOffset> {
  static DOJIX_INLINE uint64_t address(PageView<Accessor> view, dojix::PageOffset at) {
    return noc_traits_t<Accessor>::address(view.accessor, at);
  }
};

template <typename Accessor>
struct noc_traits_t<ShardView<Accessor>> : dojix::AddressedEnd<ShardView<Accessor>, dojix::ShardOffset> {
  static DOJIX_INLINE uint64_t address(ShardView<Accessor> view, dojix::ShardOffset at) {
    return view.accessor.get_shard_noc_addr(at.shard_id, at.offset_bytes);
  }
};

template <>
struct noc_traits_t<tensor_accessor::Page> : dojix::AddressedEnd<tensor_accessor::Page, DataflowBufferArgs> {
  static DOJIX_INLINE uint64_t address(tensor_accessor::Page page, DataflowBufferArgs at) {
    return page.noc_addr() + at.offset_bytes;
  }
};
