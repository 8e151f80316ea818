// The calls of Metalium's low-level library that run a kernel's own vector function, on the processor that makes them.
#pragma once

#include <dojix/sfpi/functions.h>
#include <dojix/sfpu/declare.h>

// v0.67's take a first template argument, which says whether the function approximates.
template <bool...>
ALWI void _llk_math_eltwise_unary_sfpu_params_(auto&& function, uint32_t tile, int mode = VectorMode::RC, auto&&... arguments) {
  using namespace dojix::vector;
  each_face<NEEDS_NOTHING, dojix::processor>(tile, [&] { function(arguments...); }, mode);
}

// These two pass the tiles' numbers on, and `dst_reg` starts at tile 0.
template <bool...>
ALWI void _llk_math_eltwise_binary_sfpu_params_(auto&& function, uint32_t a, uint32_t b, uint32_t out, int mode = VectorMode::RC,
                                                auto&&... arguments) {
  using namespace dojix::vector;
  each_face<NEEDS_NOTHING, dojix::processor>(Tiles{a, b, out}, [&] { function(a, b, out, arguments...); }, mode);
}

template <bool...>
ALWI void _llk_math_eltwise_ternary_sfpu_params_(auto&& function, uint32_t a, uint32_t b, uint32_t c, uint32_t out,
                                                 int mode = VectorMode::RC, auto&&... arguments) {
  using namespace dojix::vector;
  each_face<NEEDS_NOTHING, dojix::processor>(Tiles{a, b, c, out}, [&] { function(a, b, c, out, arguments...); }, mode);
}

// The parts of a launch, for a kernel that puts its own together.
#define DOJIX_LAUNCH_PARTS(prefix)                                                                                \
  template <auto...>                                                                                              \
  ALWI void prefix##_start_(uint32_t tile) { dojix::vector::start<dojix::vector::NEEDS_NOTHING>(tile); }          \
  ALWI void prefix##_done_() { ckernel::math::clear_dst_reg_addr(); }                                             \
  ALWI void prefix##_inc_dst_face_addr_() { dojix::vector::next_face(); }
DOJIX_LAUNCH_PARTS(_llk_math_eltwise_sfpu)
DOJIX_LAUNCH_PARTS(_llk_math_eltwise_unary_sfpu)
DOJIX_LAUNCH_PARTS(_llk_math_eltwise_binary_sfpu)
DOJIX_LAUNCH_PARTS(_llk_math_eltwise_ternary_sfpu)
#undef DOJIX_LAUNCH_PARTS

namespace dojix::vector {

template <SfpuType type>
DOJIX_INLINE void initialise_for() {
  constexpr bool steps = type <= SfpuType::topk_local_sort;
  initialise<Init::PLAIN, processor>();
  if constexpr (steps) addr_mod_t{.dest = {.incr = type == SfpuType::topk_local_sort ? 32 : 2}}.set(ADDR_MOD_6);
}

}  // namespace dojix::vector

namespace ckernel::sfpu {
using namespace sfpi;
ALWI void _init_sfpu_config_reg() { TTI_SFPCONFIG(0, SFPCONFIG_DEST_SFPU_CTRL, SFPCONFIG_MOD1_ARG_IMM); }
}  // namespace ckernel::sfpu

#define DOJIX_LOW_LEVEL_INIT(arity)                                                              \
  template <SfpuType type>                                                                       \
  ALWI void _llk_math_eltwise_##arity##_sfpu_init_() { dojix::vector::initialise_for<type>(); }  \
  namespace ckernel {                                                                            \
  template <SfpuType type, bool...>                                                              \
  ALWI void llk_math_eltwise_##arity##_sfpu_init() { dojix::vector::initialise_for<type>(); }    \
  template <SfpuType type, bool...>                                                              \
  ALWI void llk_math_eltwise_##arity##_sfpu_init(auto&& function, auto&&... arguments) {         \
    dojix::vector::initialise_for<type>();                                                       \
    function(arguments...);                                                                      \
  }                                                                                              \
  }
DOJIX_LOW_LEVEL_INIT(unary)
DOJIX_LOW_LEVEL_INIT(binary)
DOJIX_LOW_LEVEL_INIT(ternary)
#undef DOJIX_LOW_LEVEL_INIT

// v0.81's macros. A function that they launch is in ckernel::sfpu, and its template arguments are in parentheses.
#define _SFPU_EXPAND(...) __VA_ARGS__
#define SFPU_UNARY_CALL_NO_TEMPLATE_ARGS(sync, wide, f, ...) _llk_math_eltwise_unary_sfpu_params_(::ckernel::sfpu::f, __VA_ARGS__)
#define SFPU_BINARY_CALL_NO_TEMPLATE_ARGS(sync, wide, f, ...) _llk_math_eltwise_binary_sfpu_params_(::ckernel::sfpu::f, __VA_ARGS__)
#define SFPU_TERNARY_CALL_NO_TEMPLATE_ARGS(sync, wide, f, ...) _llk_math_eltwise_ternary_sfpu_params_(::ckernel::sfpu::f, __VA_ARGS__)
#define DOJIX_SFPU_CALL(arity, f, options, ...) _llk_math_eltwise_##arity##_sfpu_params_(::ckernel::sfpu::f<_SFPU_EXPAND options>, __VA_ARGS__)
#define SFPU_UNARY_CALL(sync, wide, ...) DOJIX_SFPU_CALL(unary, __VA_ARGS__)
#define SFPU_BINARY_CALL(sync, wide, ...) DOJIX_SFPU_CALL(binary, __VA_ARGS__)
#define SFPU_TERNARY_CALL(sync, wide, ...) DOJIX_SFPU_CALL(ternary, __VA_ARGS__)

// The three kinds of function have the same init.
#define SFPU_UNARY_INIT(type) ::ckernel::llk_math_eltwise_unary_sfpu_init<::SfpuType::type>()
#define SFPU_UNARY_INIT_FN(type, f, options, ...) \
  ::ckernel::llk_math_eltwise_unary_sfpu_init<::SfpuType::type>(f<_SFPU_EXPAND options> __VA_OPT__(, ) __VA_ARGS__)
#define SFPU_BINARY_INIT_FN_NO_ARGS(type, f) ::ckernel::llk_math_eltwise_binary_sfpu_init<::SfpuType::type>(f)
#define SFPU_UNARY_INIT_FN_ARGS SFPU_UNARY_INIT_FN
#define SFPU_BINARY_INIT SFPU_UNARY_INIT
#define SFPU_BINARY_INIT_FN SFPU_UNARY_INIT_FN
#define SFPU_BINARY_INIT_FN_ARGS SFPU_UNARY_INIT_FN
#define SFPU_TERNARY_INIT SFPU_UNARY_INIT
#define SFPU_TERNARY_INIT_FN SFPU_UNARY_INIT_FN
#define SFPU_TERNARY_INIT_FN_ARGS SFPU_UNARY_INIT_FN
#define SFPU_TERNARY_INIT_FN_NO_ARGS SFPU_BINARY_INIT_FN_NO_ARGS

// The commonest of v0.67's.
#define SFPU_UNARY_KERNEL_INIT(type, approximate) SFPU_UNARY_INIT(type);
#define SFPU_INIT_KERNEL_CALL(type, f, approximate) SFPU_UNARY_INIT_FN(type, f, (approximate))
#define SFPU_UNARY_NO_PARAM_KERNEL_FN(f, mode, approximate, tile, ...) \
  DOJIX_SFPU_CALL(unary, f, (approximate), tile, VectorMode::mode __VA_OPT__(, ) __VA_ARGS__)
#define SFPU_UNARY_ONE_PARAM_KERNEL_FN SFPU_UNARY_NO_PARAM_KERNEL_FN
#define SFPU_UNARY_TWO_PARAM_KERNEL_FN SFPU_UNARY_NO_PARAM_KERNEL_FN
#define SFPU_UNARY_THREE_PARAM_KERNEL_FN SFPU_UNARY_NO_PARAM_KERNEL_FN

// Metalium's headers leave all of SFPI in the global namespace. Its functions are found through their arguments.
using namespace sfpi::names;
using sfpi::vFloat, sfpi::vInt, sfpi::vUInt, sfpi::vSMag, sfpi::vMag, sfpi::vBool, sfpi::vFloat16a, sfpi::vFloat16b;
using sfpi::vUInt16, sfpi::vUInt8, sfpi::vSMag16, sfpi::vSMag8, sfpi::LRegs, sfpi::RoundMode;
using sfpi::sFloat16a, sfpi::sFloat16b, sfpi::s2vFloat16a, sfpi::s2vFloat16b;
