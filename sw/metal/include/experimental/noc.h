// Metalium's object interface to the NoC. A transfer names two objects, and for each, where in it to start.
#pragma once

#include <api/dataflow/dataflow_api.h>

namespace experimental {

// A specialisation's `address(object, args, written)` is a NoC address, whose low word serves for the local end.
template <typename T>
struct noc_traits_t;

namespace detail {

template <typename Args, typename Multicast = Args>
struct Takes {
  using src_args_type = Args;
  using dst_args_type = Args;
  using dst_args_mcast_type = Multicast;
};

struct Offset {
  uint32_t offset_bytes{};
};

struct PageOffset {
  uint32_t page_id{}, offset_bytes{};
};

struct ShardOffset {
  uint32_t shard_id{}, offset_bytes{};
};

template <typename T>
using At = typename noc_traits_t<T>::src_args_type;

template <typename T>
using Across = typename noc_traits_t<T>::dst_args_mcast_type;

template <typename T, typename Args>
DOJIX_INLINE uint64_t source(const T& object, const Args& args) {
  return noc_traits_t<T>::address(object, args, false);
}

template <typename T, typename Args>
DOJIX_INLINE uint64_t target(const T& object, const Args& args) {
  return noc_traits_t<T>::address(object, args, true);
}

}  // namespace detail

class Noc {
 public:
  enum class AddressType { NOC, LOCAL_L1 };
  enum class TxnIdMode { ENABLED, DISABLED };
  enum class ResponseMode { NON_POSTED, POSTED };
  enum class BarrierMode { TXN_ID, FULL };
  enum class McastMode { INCLUDE_SRC, EXCLUDE_SRC };
  enum class VcSelection { DEFAULT, CUSTOM };
  static constexpr uint32_t INVALID_TXN_ID = ~0u;

  constexpr Noc() = default;
  constexpr explicit Noc(uint8_t noc) : noc_(noc) {}
  constexpr uint8_t get_noc_id() const { return noc_; }
  bool is_local_bank(uint32_t x, uint32_t y) const { return x == my_x[0] && y == my_y[0]; }
  bool is_local_addr(uint64_t address) const { return address >> 32 == get_noc_addr(0) >> 32; }

  template <auto..., typename From, typename To>
  DOJIX_INLINE void async_read(const From& from, const To& to, uint32_t size, const detail::At<From>& from_args,
                               const detail::At<To>& to_args, uint32_t /*vc*/ = 0, uint32_t /*trid*/ = 0) const {
    noc_async_read(detail::source(from, from_args), detail::target(to, to_args), size, noc_);
  }

  template <auto..., typename From, typename To>
  DOJIX_INLINE void async_write(const From& from, const To& to, uint32_t size, const detail::At<From>& from_args,
                                const detail::At<To>& to_args, uint32_t /*vc*/ = 0, uint32_t /*trid*/ = 0) const {
    noc_async_write(detail::source(from, from_args), detail::target(to, to_args), size, noc_);
  }

  template <McastMode mode = McastMode::EXCLUDE_SRC, auto..., typename From, typename To>
  DOJIX_INLINE void async_write_multicast(const From& from, const To& to, uint32_t size, uint32_t num_dests,
                                          const detail::At<From>& from_args, const detail::Across<To>& to_args,
                                          bool /*linked*/ = false, uint32_t /*trid*/ = 0) const {
    dojix::multicast<dojix::NocOp::WRITE, mode == McastMode::INCLUDE_SRC>(
        noc_, detail::target(to, to_args), detail::source(from, from_args), size, num_dests);
  }

  template <auto..., typename From>
  DOJIX_INLINE void set_async_read_state(const From& from, uint32_t size, const detail::At<From>& args,
                                         uint8_t /*vc*/ = 0) const {
    noc_async_read_one_packet_set_state(detail::source(from, args), size, 0, noc_);
  }

  template <auto..., typename To>
  DOJIX_INLINE void set_async_write_state(const To& to, uint32_t size, const detail::At<To>& args,
                                          uint8_t /*vc*/ = 0) const {
    noc_async_write_one_packet_set_state(detail::target(to, args), size, noc_);
  }

  // In these two, a transfer of at most one packet has the state's size.
  template <VcSelection = VcSelection::DEFAULT, uint32_t largest = ~0u, typename From, typename To>
  DOJIX_INLINE void async_read_with_state(const From& from, const To& to, uint32_t size, const detail::At<From>& from_args,
                                          const detail::At<To>& to_args, uint8_t /*vc*/ = 0) const {
    if (largest <= NOC_MAX_BURST_SIZE) size = dojix::read_state[noc_].size;
    noc_async_read_with_state(detail::source(from, from_args), detail::target(to, to_args), size, noc_);
  }

  template <ResponseMode = ResponseMode::NON_POSTED, uint32_t largest = ~0u, typename From, typename To>
  DOJIX_INLINE void async_write_with_state(const From& from, const To& to, uint32_t size, const detail::At<From>& from_args,
                                           const detail::At<To>& to_args, uint8_t /*vc*/ = 0) const {
    const dojix::TransferState& state = dojix::write_state[noc_];
    if (largest <= NOC_MAX_BURST_SIZE) size = state.size;
    noc_async_write(detail::source(from, from_args), state.at(detail::target(to, to_args)), size, noc_);
  }

  template <auto..., typename To>
  DOJIX_INLINE void inline_dw_write(const To& to, uint32_t value, const detail::At<To>& args, uint8_t byte_enables = 0xF,
                                    uint32_t /*vc*/ = 0, uint32_t /*trid*/ = 0) const {
    noc_inline_dw_write(detail::target(to, args), value, byte_enables, noc_);
  }

  template <auto...>
  DOJIX_INLINE void async_read_barrier(uint32_t /*trid*/ = 0) const { noc_async_read_barrier(noc_); }
  template <auto...>
  DOJIX_INLINE void async_write_barrier(uint32_t /*trid*/ = 0) const { noc_async_write_barrier(noc_); }
  template <auto...>
  DOJIX_INLINE void async_writes_flushed(uint32_t /*trid*/ = 0) const { noc_async_writes_flushed(noc_); }
  DOJIX_INLINE void async_atomic_barrier() const { noc_async_atomic_barrier(noc_); }
  DOJIX_INLINE void async_full_barrier() const { noc_async_full_barrier(noc_); }

 private:
  uint8_t noc_ = noc_index;
};

}  // namespace experimental
