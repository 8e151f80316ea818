// Gives Src A and Src B other formats. Our unpacker's commands carry their own, so these mostly tell the host's checks.
#pragma once

#include <api/compute/common_globals.h>

namespace dojix::compute {

// The first template argument is v0.81's SrcOrder, or v0.67's `to_from_int8`.
template <auto order>
DOJIX_INLINE void reconfigure(Formats formats) {
  constexpr bool reverse = std::is_same_v<decltype(order), SrcOrder> && bool(order);
  if (reverse) formats = {formats.b, formats.a, formats.old_b, formats.old_a};
  set_unpack({}, formats);
  set_src_formats(formats);
}

}  // namespace dojix::compute

namespace ckernel {

#define DOJIX_FORM(name, parameters, ...)                                   \
  template <auto order = SrcOrder::Regular, bool with_shape = false>        \
  ALWI void name parameters {                                               \
    using dojix::compute::named;                                            \
    dojix::compute::reconfigure<order>({__VA_ARGS__});                      \
  }

// With old buffers, a format changes only if the old and the new differ. `always` is for the calls that ignore them.
#define DOJIX_RECONFIG(both, src_a, src_b, always)                                                          \
  DOJIX_FORM(both, (uint32_t a, uint32_t b), named(a), named(b))                                            \
  DOJIX_FORM(src_a, (uint32_t a), .a = named(a))                                                            \
  DOJIX_FORM(src_b, (uint32_t b), .b = named(b))                                                            \
  DOJIX_FORM(both, (uint32_t old_a, uint32_t a, uint32_t old_b, uint32_t b), named(a), named(b),            \
             always ? 0 : named(old_a), always ? 0 : named(old_b))                                          \
  DOJIX_FORM(src_a, (uint32_t old_a, uint32_t a), .a = named(a), .old_a = always ? 0 : named(old_a))        \
  DOJIX_FORM(src_b, (uint32_t old_b, uint32_t b), .b = named(b), .old_b = always ? 0 : named(old_b))

DOJIX_RECONFIG(reconfig_data_format, reconfig_data_format_srca, reconfig_data_format_srcb, with_shape)
DOJIX_RECONFIG(reconfig_full_operand, reconfig_full_operand_srca, reconfig_full_operand_srcb, true)
DOJIX_RECONFIG(reconfig_data_format_skip_int8, reconfig_data_format_srca_skip_int8, reconfig_data_format_srcb_skip_int8, false)
DOJIX_RECONFIG(unpack_reconfig_data_format, unpack_reconfig_data_format_srca, unpack_reconfig_data_format_srcb, false)
#undef DOJIX_RECONFIG
#undef DOJIX_FORM

}  // namespace ckernel
