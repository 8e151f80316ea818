// A circular buffer as an object, in any kind of kernel.
#pragma once

#ifdef COMPILE_FOR_TRISC
#include <api/compute/common.h>
#else
#include <experimental/noc.h>
#endif

namespace experimental {

class CircularBuffer {
 public:
  enum class AddrSelector { WRITE_PTR, READ_PTR };

  constexpr explicit CircularBuffer(uint32_t cb) : cb_(cb) {}
  constexpr uint32_t get_cb_id() const { return cb_; }
  constexpr uint32_t get_tile_size() const { return ::get_tile_size(cb_); }
  constexpr uint32_t get_tile_hw() const { return ::get_tile_hw(cb_); }
  constexpr DataFormat get_dataformat() const { return ::get_dataformat(cb_); }

  DOJIX_INLINE void reserve_back(int32_t pages) const { cb_reserve_back(cb_, pages); }
  DOJIX_INLINE void push_back(int32_t pages) const { cb_push_back(cb_, pages); }
  DOJIX_INLINE void wait_front(int32_t pages) const { cb_wait_front(cb_, pages); }
  DOJIX_INLINE void pop_front(int32_t pages) const { cb_pop_front(cb_, pages); }
  DOJIX_INLINE uint32_t get_write_ptr() const { return get_local_cb_interface(cb_).fifo_wr_ptr; }
  DOJIX_INLINE uint32_t get_read_ptr() const { return get_local_cb_interface(cb_).fifo_rd_ptr; }

#ifdef COMPILE_FOR_TRISC
  DOJIX_INLINE uint32_t get_tile_address(auto tile) const { return ckernel::get_tile_address(cb_, tile); }
  DOJIX_INLINE uint32_t read_tile_value(auto tile, uint32_t word) const { return ckernel::read_tile_value(cb_, tile, word); }
#else
  DOJIX_INLINE bool pages_reservable_at_back(int32_t pages) const { return dojix::reservable(cb_, pages); }
  DOJIX_INLINE bool pages_available_at_front(int32_t pages) const { return dojix::available(cb_, pages); }
#endif

 private:
  uint32_t cb_;
};

#ifndef COMPILE_FOR_TRISC
// A transfer reads at the front and writes at the back, unless `use` has chosen the pointer.
template <CircularBuffer::AddrSelector>
struct CircularBufferView {
  CircularBuffer cb;
};

template <CircularBuffer::AddrSelector pointer>
constexpr CircularBufferView<pointer> use(const CircularBuffer& cb) {
  return {cb};
}

namespace detail {
struct RectangleOffset {
  uint32_t noc_x_start{}, noc_y_start{}, noc_x_end{}, noc_y_end{}, offset_bytes{};
};
}  // namespace detail

template <>
struct noc_traits_t<CircularBuffer> : detail::Takes<detail::Offset, detail::RectangleOffset> {
  static DOJIX_INLINE uint64_t address(CircularBuffer cb, detail::Offset at, bool back) {
    return get_noc_addr((back ? cb.get_write_ptr() : cb.get_read_ptr()) + at.offset_bytes);
  }

  static DOJIX_INLINE uint64_t address(CircularBuffer cb, detail::RectangleOffset at, bool back) {
    const uint32_t local = address(cb, detail::Offset{at.offset_bytes}, back);
    return get_noc_multicast_addr(at.noc_x_start, at.noc_y_start, at.noc_x_end, at.noc_y_end, local);
  }
};

template <CircularBuffer::AddrSelector pointer>
struct noc_traits_t<CircularBufferView<pointer>> : noc_traits_t<CircularBuffer> {
  static DOJIX_INLINE uint64_t address(CircularBufferView<pointer> view, const auto& at, bool) {
    return noc_traits_t<CircularBuffer>::address(view.cb, at, pointer == CircularBuffer::AddrSelector::WRITE_PTR);
  }
};
#endif

}  // namespace experimental
