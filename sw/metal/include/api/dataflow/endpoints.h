// The ends of a `Noc`'s transfers that are only addresses: a core, a rectangle of cores, and a bank.
#pragma once

#include <api/dataflow/noc.h>

struct UnicastEndpoint {
  uint64_t get_noc_unicast_addr(uint32_t x, uint32_t y, uint32_t address, uint8_t) const {
    return get_noc_addr(x, y, address);
  }
};

// Its argument is a whole NoC address.
struct PrecomposedUnicastEndpoint {};

struct MulticastEndpoint {
  uint64_t get_noc_multicast_addr(uint32_t x_start, uint32_t y_start, uint32_t x_end, uint32_t y_end, uint32_t address,
                                  uint8_t) const {
    return ::get_noc_multicast_addr(x_start, y_start, x_end, y_end, address);
  }
};

enum class AllocatorBankType { L1, DRAM };

template <AllocatorBankType type>
struct AllocatorBank {
  DOJIX_INLINE uint64_t get_noc_addr_from_bank_id(uint32_t bank, uint32_t address, uint8_t) const {
    return dojix::Banks<type == AllocatorBankType::DRAM>::address(bank, address);
  }
};

namespace dojix {

struct CoreAddress {
  uint32_t noc_x{}, noc_y{}, addr{};
};

struct WholeAddress {
  uint64_t noc_addr{};
};

struct BankAddress {
  uint32_t bank_id{}, addr{};
};

}  // namespace dojix

template <>
struct noc_traits_t<UnicastEndpoint> : dojix::AddressedEnd<UnicastEndpoint, dojix::CoreAddress> {
  static DOJIX_INLINE uint64_t address(UnicastEndpoint, const dojix::CoreAddress& at) {
    return get_noc_addr(at.noc_x, at.noc_y, at.addr);
  }
};

template <>
struct noc_traits_t<PrecomposedUnicastEndpoint> : dojix::AddressedEnd<PrecomposedUnicastEndpoint, dojix::WholeAddress> {
  static DOJIX_INLINE uint64_t address(PrecomposedUnicastEndpoint, dojix::WholeAddress at) { return at.noc_addr; }
};

template <AllocatorBankType type>
struct noc_traits_t<AllocatorBank<type>> : dojix::AddressedEnd<AllocatorBank<type>, dojix::BankAddress> {
  static DOJIX_INLINE uint64_t address(AllocatorBank<type> banks, dojix::BankAddress at) {
    return banks.get_noc_addr_from_bank_id(at.bank_id, at.addr, noc_index);
  }
};

template <>
struct noc_traits_t<MulticastEndpoint> {
  struct dst_args_mcast_type {
    uint32_t noc_x_start{}, noc_y_start{}, noc_x_end{}, noc_y_end{}, addr{};
  };

  template <Noc::AddressType>
  static DOJIX_INLINE uint64_t dst_addr_mcast(MulticastEndpoint, const Noc&, const dst_args_mcast_type& at) {
    return get_noc_multicast_addr(at.noc_x_start, at.noc_y_start, at.noc_x_end, at.noc_y_end, at.addr);
  }
};
