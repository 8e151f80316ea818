// A processor's own view of a circular buffer, which on a card is a struct in its RAM.
//
// Here the pointers are in hardware, so each field is a property: Clang turns a read of it into a call of its getter,
// and an assignment into a call of its setter. Unlike a proxy, `auto x = field` then copies the value.
#pragma once

#include <dojix/circular_buffers.h>
#include <dojix/standard.h>

// A compute kernel sees addresses and sizes in units of 16 bytes.
constexpr uint32_t cb_addr_shift = dojix::processor >= dojix::Processor::UNPACK ? 4 : 0;

namespace dojix {

#ifdef COMPILE_FOR_TRISC
namespace compute {
DOJIX_INLINE uint32_t& pages_packed(uint32_t cb);
}
#endif

struct BufferInterface {
  uint8_t cb;

  __declspec(property(get = size)) uint32_t fifo_size;
  __declspec(property(get = limit)) uint32_t fifo_limit;
  __declspec(property(get = page_size)) uint32_t fifo_page_size;
  __declspec(property(get = pages)) uint32_t fifo_num_pages;
  __declspec(property(get = front, put = move_front)) uint32_t fifo_rd_ptr;
  __declspec(property(get = back, put = move_back)) uint32_t fifo_wr_ptr;

  DOJIX_INLINE constexpr uint32_t size() const { return buffer(cb).size() >> cb_addr_shift; }
  DOJIX_INLINE constexpr uint32_t limit() const { return buffer(cb).end() >> cb_addr_shift; }
  DOJIX_INLINE constexpr uint32_t page_size() const { return buffer(cb).page_size >> cb_addr_shift; }
  DOJIX_INLINE constexpr uint32_t pages() const { return buffer(cb).pages; }
  DOJIX_INLINE uint32_t front() const { return read_pointer(cb) >> cb_addr_shift; }
  DOJIX_INLINE uint32_t back() const { return write_pointer(cb) >> cb_addr_shift; }
  DOJIX_INLINE uint32_t move_front(uint32_t to) const { return set_read_pointer(cb, to << cb_addr_shift), to; }
  DOJIX_INLINE uint32_t move_back(uint32_t to) const { return set_write_pointer(cb, to << cb_addr_shift), to; }

#ifdef COMPILE_FOR_TRISC
  // How far past the write pointer the next `pack_tile` goes. Here it is a whole number of pages.
  __declspec(property(get = pack_offset, put = move_pack_offset)) uint32_t fifo_wr_tile_ptr;

  DOJIX_INLINE uint32_t pack_offset() const { return compute::pages_packed(cb) * page_size(); }
  DOJIX_INLINE uint32_t move_pack_offset(uint32_t to) const {
    return compute::pages_packed(cb) = to ? to / page_size() : 0, to;
  }
#endif
};

// Kernels keep references to these.
inline constexpr auto buffer_interfaces = [] {
  std::array<BufferInterface, BUFFERS> all{};
  for (uint32_t cb = 0; cb < BUFFERS; cb++) all[cb].cb = cb;
  return all;
}();

}  // namespace dojix

using LocalCBInterface = const dojix::BufferInterface;

DOJIX_INLINE constexpr LocalCBInterface& get_local_cb_interface(uint32_t cb) {
  return dojix::buffer_interfaces[cb % dojix::BUFFERS];
}
