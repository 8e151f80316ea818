// Bases for the specialisations of `noc_traits_t`. It is the last part of <api/dataflow/noc.h>.
#pragma once

struct DataflowBufferArgs {
  uint32_t offset_bytes{};
};

namespace dojix {

// For a type whose `noc_traits_t<T>::address(object, arguments)` is a NoC address. Its low word serves in local L1.
template <typename T, typename Arguments>
struct AddressedEnd {
  using src_args_type = Arguments;
  using dst_args_type = Arguments;

  template <Noc::AddressType type>
  static DOJIX_INLINE auto src_addr(const T& object, const Noc&, const Arguments& arguments) {
    using Address = std::conditional_t<type == Noc::AddressType::NOC, uint64_t, uint32_t>;
    return Address(noc_traits_t<T>::address(object, arguments));
  }

  template <Noc::AddressType type>
  static DOJIX_INLINE auto dst_addr(const T& object, const Noc& noc, const Arguments& arguments) {
    return src_addr<type>(object, noc, arguments);
  }
};

// For memory of this core, which `noc_traits_t<T>::start(object, written)` finds. A multicast goes to the same
// address on other cores.
template <typename T>
struct LocalEnd {
  using src_args_type = DataflowBufferArgs;
  using dst_args_type = DataflowBufferArgs;
  struct dst_args_mcast_type {
    uint32_t noc_x_start{}, noc_y_start{}, noc_x_end{}, noc_y_end{}, offset_bytes{};
  };

  template <Noc::AddressType type>
  static DOJIX_INLINE uint32_t src_addr(const T& object, const Noc&, const src_args_type& at) {
    static_assert(type == Noc::AddressType::LOCAL_L1, "a read's source cannot be local memory: use a UnicastEndpoint");
    return noc_traits_t<T>::start(object, false) + at.offset_bytes;
  }

  template <Noc::AddressType type>
  static DOJIX_INLINE uint32_t dst_addr(const T& object, const Noc&, const dst_args_type& at) {
    static_assert(type == Noc::AddressType::LOCAL_L1, "a write's target cannot be local memory: use a UnicastEndpoint");
    return noc_traits_t<T>::start(object, true) + at.offset_bytes;
  }

  template <Noc::AddressType type>
  static DOJIX_INLINE uint64_t dst_addr_mcast(const T& object, const Noc&, const dst_args_mcast_type& at) {
    const uint32_t address = noc_traits_t<T>::start(object, true) + at.offset_bytes;
    return get_noc_multicast_addr(at.noc_x_start, at.noc_y_start, at.noc_x_end, at.noc_y_end, address);
  }
};

}  // namespace dojix
