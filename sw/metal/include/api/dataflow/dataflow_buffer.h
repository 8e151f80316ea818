// A circular buffer, under the name that it has in Metalium's newer programs. Its pages are called entries.
#pragma once

#include <api/core_local_mem.h>
#include <api/dataflow/dfb_binding_token.h>
#ifdef COMPILE_FOR_TRISC
#include <api/compute/common.h>
#endif

// What a scoped lock gives: a pointer to the entries, which is to constants unless the lock is for writing.
template <bool writable>
class DfbScopedLock {
 public:
  DOJIX_INLINE explicit DfbScopedLock(uint32_t address) : address_(address) {}
  DfbScopedLock(const DfbScopedLock&) = delete;
  DfbScopedLock& operator=(const DfbScopedLock&) = delete;

  template <typename T = uint32_t>
  [[nodiscard]] DOJIX_INLINE auto get_ptr() const {
    return CoreLocalMem<std::conditional_t<writable, T, const T>>(address_);
  }

 private:
  uint32_t address_;
};

class DataflowBuffer {
  // As on a card, the math processor has no view of a buffer: its sizes and pointers there are 0.
  static constexpr bool visible = dojix::processor != dojix::Processor::MATH;
  static constexpr bool moves_data = dojix::processor < dojix::Processor::UNPACK;

 public:
  DOJIX_INLINE constexpr DataflowBuffer(uint16_t id) : id_(id) {}
  template <dfb::AccessPattern producer, dfb::AccessPattern consumer>
  DOJIX_INLINE constexpr DataflowBuffer(DFBBindingToken<producer, consumer> token) : id_(uint32_t(token)) {}

  DOJIX_INLINE constexpr uint16_t get_id() const { return id_; }

  DOJIX_INLINE void reserve_back(uint16_t entries) const { cb_reserve_back(id_, entries); }
  DOJIX_INLINE void push_back(uint16_t entries) const { cb_push_back(id_, entries); }
  DOJIX_INLINE void wait_front(uint16_t entries) const { cb_wait_front(id_, entries); }
  DOJIX_INLINE void pop_front(uint16_t entries) const { cb_pop_front(id_, entries); }
  // Only a later chip has anything to finish.
  DOJIX_INLINE void finish() const {}

  // In a compute kernel, these are in units of 16 bytes.
  DOJIX_INLINE uint32_t get_write_ptr() const { return visible ? dojix::write_pointer(id_) >> cb_addr_shift : 0; }
  DOJIX_INLINE uint32_t get_read_ptr() const { return visible ? dojix::read_pointer(id_) >> cb_addr_shift : 0; }
  DOJIX_INLINE void evil_set_write_ptr(uint32_t to) const {
    if constexpr (visible) dojix::set_write_pointer(id_, to << cb_addr_shift);
  }
  DOJIX_INLINE void evil_set_read_ptr(uint32_t to) const {
    if constexpr (visible) dojix::set_read_pointer(id_, to << cb_addr_shift);
  }

  // As on a card, a lock in a compute kernel has no pointer.
  [[nodiscard]] DOJIX_INLINE auto scoped_write_lock(uint16_t /*entries*/ = 1) const {
    return DfbScopedLock<true>(moves_data ? get_write_ptr() : 0);
  }
  [[nodiscard]] DOJIX_INLINE auto scoped_read_lock(uint16_t /*entries*/ = 1) const {
    return DfbScopedLock<false>(moves_data ? get_read_ptr() : 0);
  }

  DOJIX_INLINE constexpr uint32_t get_entry_size() const { return visible ? dojix::buffer(id_).page_size : 0; }
  DOJIX_INLINE constexpr uint32_t get_total_num_entries() const { return visible ? dojix::buffer(id_).pages : 0; }
  DOJIX_INLINE constexpr uint32_t get_total_size_bytes() const { return visible ? dojix::buffer(id_).size() : 0; }

  // One producer and one consumer have all of it.
  DOJIX_INLINE constexpr uint32_t get_stride_size() const { return get_entry_size(); }
  DOJIX_INLINE constexpr uint32_t get_local_num_entries() const { return get_total_num_entries(); }
  DOJIX_INLINE constexpr uint32_t get_local_size_bytes() const { return get_total_size_bytes(); }
  DOJIX_INLINE constexpr uint32_t get_ring_span_num_entries() const { return get_total_num_entries(); }
  DOJIX_INLINE constexpr uint32_t get_ring_span_bytes() const { return get_total_size_bytes(); }
  constexpr uint16_t get_producer_share() const { return 1; }
  constexpr uint16_t get_consumer_share() const { return 1; }
  constexpr uint16_t get_producer_stride_tiles() const { return 1; }
  constexpr uint16_t get_consumer_stride_tiles() const { return 1; }

  DOJIX_INLINE constexpr DataFormat get_dataformat() const { return ::get_dataformat(id_); }
  DOJIX_INLINE constexpr uint32_t get_tile_size() const { return ::get_tile_size(id_); }
  constexpr uint32_t get_tile_hw() const { return ::get_tile_hw(id_); }
  constexpr uint32_t get_tile_num_faces() const { return ::get_tile_num_faces(id_); }
  constexpr uint32_t get_tile_r_dim() const { return dojix::tile_shape(id_).rows(); }
  constexpr uint32_t get_tile_c_dim() const { return dojix::tile_shape(id_).columns(); }
  constexpr uint32_t get_face_r_dim() const { return dojix::tile_shape(id_).face_rows(); }
  constexpr uint32_t get_num_faces_r_dim() const { return dojix::tile_shape(id_).faces_down(); }
  constexpr uint32_t get_num_faces_c_dim() const { return dojix::tile_shape(id_).faces_across(); }
  constexpr uint32_t get_partial_face() const { return dojix::tile_shape(id_).rows() < dojix::TILE; }
  constexpr uint32_t get_narrow_tile() const { return dojix::tile_shape(id_).narrow; }

#ifdef COMPILE_FOR_TRISC
  // All three processors must make these calls, because they wait for the unpack processor's answer.
  DOJIX_INLINE uint32_t get_tile_address(uint32_t tile) const { return ckernel::get_tile_address(id_, tile); }

  template <std::unsigned_integral T = uint32_t>
  DOJIX_INLINE T read_tile_value(uint32_t tile, uint32_t element) const {
    static_assert(sizeof(T) <= 4, "read_tile_value reads at most four bytes");
    const uint32_t byte = element * sizeof(T);
    return ckernel::read_tile_value(id_, tile, byte / 4) >> byte % 4 * 8;
  }
#else
  DOJIX_INLINE bool pages_reservable_at_back(int32_t entries) const { return dojix::reservable(id_, entries); }
  DOJIX_INLINE bool pages_available_at_front(int32_t entries) const { return dojix::available(id_, entries); }
  DOJIX_INLINE void write_barrier(const Noc& noc) const { noc.async_write_barrier(); }
#endif

 private:
  uint16_t id_;
};

using DataflowBufferAnyPattern = DataflowBuffer;

template <typename T>
inline constexpr bool is_dataflow_buffer_v = std::is_same_v<T, DataflowBuffer>;

#ifndef COMPILE_FOR_TRISC
template <>
struct noc_traits_t<DataflowBuffer> : dojix::LocalEnd<DataflowBuffer> {
  static DOJIX_INLINE uint32_t start(DataflowBuffer buffer, bool written) {
    return written ? buffer.get_write_ptr() : buffer.get_read_ptr();
  }
};

template <>
inline constexpr bool noc_zero_l1_endpoint_v<DataflowBuffer> = true;
#endif
