// The options of a `Noc`'s calls. v0.81 gives them as one set of flags, and v0.67 as an enumeration for each.
#pragma once

#include <dojix/dataflow/noc.h>

enum class NocOptions : uint32_t {
  DEFAULT = 0,
  TXN_ID = 1,
  POSTED = 2,
  CUSTOM_VC = 4,
  MCAST_INCL_SRC = 8,
  INLINE_L1 = 16,
  INLINE_REG = 32,
};

constexpr NocOptions operator|(NocOptions a, NocOptions b) { return NocOptions(uint32_t(a) | uint32_t(b)); }
constexpr bool has_flag(NocOptions options, NocOptions flag) { return uint32_t(options) & uint32_t(flag); }

struct NocOptVals {
  uint32_t vc = NOC_UNICAST_WRITE_VC;
  uint32_t trid = 0;
};

namespace dojix {

// Each enumerator has the value of the flag that it means.
struct NocModes {
  enum class TxnIdMode { DISABLED, ENABLED = int(NocOptions::TXN_ID) };
  enum class BarrierMode { FULL, TXN_ID = int(NocOptions::TXN_ID) };
  enum class ResponseMode { NON_POSTED, POSTED = int(NocOptions::POSTED) };
  enum class VcSelection { DEFAULT, CUSTOM = int(NocOptions::CUSTOM_VC) };
  enum class McastMode { EXCLUDE_SRC, INCLUDE_SRC = int(NocOptions::MCAST_INCL_SRC) };
};

template <typename T>
concept Number = std::convertible_to<T, uint32_t>;

template <typename T>
constexpr uint32_t option_bits(T option) {
  return Number<T> || std::same_as<T, InlineWriteDst> ? 0 : uint32_t(option);
}

// A call's template arguments, told apart by type: a number is `max_page_size`, and a bool is for the profiler.
template <auto... options>
struct Chosen {
  static constexpr NocOptions all = NocOptions((option_bits(options) | ... | 0));
  static constexpr bool has_id = has_flag(all, NocOptions::TXN_ID), posted = has_flag(all, NocOptions::POSTED);
  static constexpr bool loopback = has_flag(all, NocOptions::MCAST_INCL_SRC);
  static constexpr bool one_packet =
      ((Number<decltype(options)> && !std::same_as<decltype(options), bool> && uint32_t(options) <= NOC_MAX_BURST_SIZE) || ...);
  static constexpr uint32_t flags = one_packet_if(one_packet) | posted_if(posted);

  static DOJIX_INLINE uint32_t vc(const NocOptVals& values) {
    return has_flag(all, NocOptions::CUSTOM_VC) ? values.vc : NOC_UNICAST_WRITE_VC;
  }
};

}  // namespace dojix
