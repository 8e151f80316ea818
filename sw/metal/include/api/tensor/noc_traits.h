// Tensors, their pages and their shards, as the ends of a `Noc`'s transfers.
#pragma once

#include <api/dataflow/noc.h>

namespace dojix {

struct PageOffset {
  uint32_t page_id{}, offset_bytes{};
};

struct ShardOffset {
  uint32_t shard_id{}, offset_bytes{};
};

}  // namespace dojix

// An accessor, a wrapper of one, a `PageView` or an older address generator.
template <dojix::AddressGenerator Tensor>
struct noc_traits_t<Tensor> : dojix::AddressedEnd<Tensor, dojix::PageOffset> {
  static DOJIX_INLINE uint64_t address(const Tensor& tensor, dojix::PageOffset at) {
    return tensor.get_noc_addr(at.page_id, at.offset_bytes, noc_index);
  }
};

template <typename Accessor>
struct noc_traits_t<ShardView<Accessor>> : dojix::AddressedEnd<ShardView<Accessor>, dojix::ShardOffset> {
  static DOJIX_INLINE uint64_t address(ShardView<Accessor> view, dojix::ShardOffset at) {
    return view.get_noc_addr(at.shard_id, at.offset_bytes, noc_index);
  }
};

template <std::derived_from<tensor_accessor::Page> Page>
struct noc_traits_t<Page> : dojix::AddressedEnd<Page, DataflowBufferArgs> {
  static DOJIX_INLINE uint64_t address(const Page& page, DataflowBufferArgs at) { return page.noc_addr() + at.offset_bytes; }
};
