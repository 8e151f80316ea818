// A circular buffer as an object, in any kind of kernel.
#pragma once

#include <api/lock.h>
#ifdef COMPILE_FOR_TRISC
#include <api/compute/common.h>
#else
#include <api/dataflow/endpoints.h>
#endif

class CircularBuffer {
 public:
  enum class AddrSelector { WRITE_PTR, READ_PTR };

  DOJIX_INLINE constexpr explicit CircularBuffer(uint32_t cb) : cb_(cb) {}
  DOJIX_INLINE constexpr uint32_t get_cb_id() const { return cb_; }
  DOJIX_INLINE constexpr uint32_t get_tile_size() const { return ::get_tile_size(cb_); }
  DOJIX_INLINE constexpr uint32_t get_tile_hw() const { return ::get_tile_hw(cb_); }
  DOJIX_INLINE constexpr DataFormat get_dataformat() const { return ::get_dataformat(cb_); }

  DOJIX_INLINE void reserve_back(int32_t pages) const { cb_reserve_back(cb_, pages); }
  DOJIX_INLINE void push_back(int32_t pages) const { cb_push_back(cb_, pages); }
  DOJIX_INLINE void wait_front(int32_t pages) const { cb_wait_front(cb_, pages); }
  DOJIX_INLINE void pop_front(int32_t pages) const { cb_pop_front(cb_, pages); }

  // In a compute kernel, these are in units of 16 bytes.
  DOJIX_INLINE uint32_t get_write_ptr() const { return dojix::write_pointer(cb_) >> cb_addr_shift; }
  DOJIX_INLINE uint32_t get_read_ptr() const { return dojix::read_pointer(cb_) >> cb_addr_shift; }

  [[nodiscard]] auto scoped_lock() const { return dojix::unenforced_lock(); }

#ifdef COMPILE_FOR_TRISC
  DOJIX_INLINE uint32_t get_tile_address(uint32_t tile) const { return ckernel::get_tile_address(cb_, tile); }
  DOJIX_INLINE uint32_t read_tile_value(uint32_t tile, uint32_t word) const { return ckernel::read_tile_value(cb_, tile, word); }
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
  DOJIX_INLINE constexpr explicit CircularBufferView(const CircularBuffer& cb) : cb(cb) {}
};

template <CircularBuffer::AddrSelector pointer>
DOJIX_INLINE constexpr auto use(const CircularBuffer& cb) {
  return CircularBufferView<pointer>(cb);
}

template <>
struct noc_traits_t<CircularBuffer> : dojix::LocalEnd<CircularBuffer> {
  static DOJIX_INLINE uint32_t start(CircularBuffer cb, bool written) { return written ? cb.get_write_ptr() : cb.get_read_ptr(); }
};

template <CircularBuffer::AddrSelector pointer>
struct noc_traits_t<CircularBufferView<pointer>> : dojix::LocalEnd<CircularBufferView<pointer>> {
  static DOJIX_INLINE uint32_t start(CircularBufferView<pointer> view, bool) {
    return noc_traits_t<CircularBuffer>::start(view.cb, pointer == CircularBuffer::AddrSelector::WRITE_PTR);
  }
};

template <>
inline constexpr bool noc_zero_l1_endpoint_v<CircularBuffer> = true;

// Kernels count on this coming with it. It is last, because it may need the class above.
#include <api/tensor/noc_traits.h>
#endif
