// The ends of a `Noc`'s transfers that are only addresses: a core, a rectangle of cores, and a bank.
#pragma once

#include <experimental/noc.h>

namespace experimental {

struct UnicastEndpoint {
  struct Args {
    uint32_t noc_x{}, noc_y{}, addr{};
  };
  uint64_t get_noc_unicast_addr(uint32_t x, uint32_t y, uint32_t address, uint8_t) const {
    return get_noc_addr(x, y, address);
  }
};

struct MulticastEndpoint {
  struct Args {
    uint32_t noc_x_start{}, noc_y_start{}, noc_x_end{}, noc_y_end{}, addr{};
  };
  uint64_t get_noc_multicast_addr(auto... arguments) const { return ::get_noc_multicast_addr(arguments...); }
};

enum AllocatorBankType { L1, DRAM };

template <AllocatorBankType type>
struct AllocatorBank {
  struct Args {
    uint32_t bank_id{}, addr{};
  };
  uint64_t get_noc_addr_from_bank_id(uint32_t bank, uint32_t address, uint8_t) const {
    return dojix::Banks<type == DRAM>::address(bank, address);
  }
};

template <>
struct noc_traits_t<UnicastEndpoint> : detail::Takes<UnicastEndpoint::Args> {
  static uint64_t address(UnicastEndpoint, const auto& at, bool) { return get_noc_addr(at.noc_x, at.noc_y, at.addr); }
};

template <>
struct noc_traits_t<MulticastEndpoint> {
  using dst_args_mcast_type = MulticastEndpoint::Args;
  static uint64_t address(MulticastEndpoint, const auto& at, bool) {
    return get_noc_multicast_addr(at.noc_x_start, at.noc_y_start, at.noc_x_end, at.noc_y_end, at.addr);
  }
};

template <AllocatorBankType type>
struct noc_traits_t<AllocatorBank<type>> : detail::Takes<typename AllocatorBank<type>::Args> {
  static uint64_t address(AllocatorBank<type> banks, const auto& at, bool) {
    return banks.get_noc_addr_from_bank_id(at.bank_id, at.addr, noc_index);
  }
};

}  // namespace experimental
