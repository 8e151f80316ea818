// What `args::name` is, and the arguments that have no name. sim/metal/build/names.py writes the names themselves.
#pragma once

#include <api/debug/assert.h>
#include <dojix/arguments.h>

// Marks a function whose parameters are arguments by those names. The host writes the `kernel_main` that calls it.
#define TT_KERNEL static DOJIX_INLINE

namespace dojix {

template <typename T>
struct CtaVal {
  T value;
};

template <typename T>
struct RtaArg {
  uint32_t byte_offset;
};

template <typename T>
struct CrtaArg {
  uint32_t byte_offset;
};

// A kernel finds these through their argument's namespace.
template <typename T>
DOJIX_INLINE constexpr T get_arg(CtaVal<T> argument) { return argument.value; }

template <typename T>
DOJIX_INLINE T get_arg(RtaArg<T> argument) { return get_arg_val<T>(argument.byte_offset / 4); }

template <typename T>
DOJIX_INLINE T get_arg(CrtaArg<T> argument) { return get_common_arg_val<T>(argument.byte_offset / 4); }

}  // namespace dojix

DOJIX_INLINE uint32_t get_vararg(uint32_t index) { return get_arg_val<uint32_t>(DOJIX_FIRST_VARARG + index); }
DOJIX_INLINE uint32_t get_common_vararg(uint32_t index) { return get_common_arg_val<uint32_t>(DOJIX_FIRST_COMMON_VARARG + index); }

constexpr uint32_t get_num_compile_time_varargs() { return DOJIX_ARGUMENT_COUNT; }

template <uint32_t index>
constexpr uint32_t get_compile_time_vararg() { return get_ct_arg<index>(); }

DOJIX_INLINE constexpr uint32_t get_compile_time_vararg(uint32_t index) {
  ASSERT(index < get_num_compile_time_varargs());
  return index < get_num_compile_time_varargs() ? kernel_compile_time_args[index] : 0;
}
