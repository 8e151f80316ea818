// Metalium's exp, whose template arguments changed places after v0.67.
#pragma once

#include <dojix/sfpu/float/by_hand.h>
#include <dojix/sfpu/math/exponential.h>

namespace dojix::vector {

constexpr uint32_t ONE_BITS = __builtin_bit_cast(uint32_t, 1.0f);

// On silicon the approximate exp takes its scale from its init.
static uint32_t approximate_exp_scale = ONE_BITS;

[[gnu::error("exp_tile takes 16 or 32 iterations only with VectorMode::None")]] void iterations_overlap();

consteval Init exp_setup(bool approx, ckernel::InputClamping clamping, bool wide, int iterations = FACE_VECTORS) {
  if (!approx) return wide ? Init::EXP_WIDE : Init::EXP_NARROW;
  if (clamping == ckernel::InputClamping::ClampToNegative) return Init::EXP_CLAMPED;
  return iterations > FACE_VECTORS ? Init::EXP_UNCLAMPED_TILE : Init::EXP_UNCLAMPED;
}

// Schraudolph's method: x·128/ln 2, plus a bias, is nearly the bits of exp x as a BF16. A multiply-add leaves that
// integer in its low bits, two swaps keep it between those of 0 and Inf, and a shift moves it up. A load macro does all
// but one of those steps, so a vector takes two instructions.
template <int vectors>
DOJIX_INLINE void approximate_exponential(uint32_t scale) {
  constexpr uint32_t SLOPE = p_sfpu::LREG4, BIAS = p_sfpu::LREG5, LEAST = p_sfpu::LREG12, GREATEST = p_sfpu::LREG13;
  constexpr uint32_t INTEGER = __builtin_bit_cast(uint32_t, 0x1p23f), VD_GETS_MIN = 1, VD_GETS_MAX = 9, BY_IMMEDIATE = 6;
  load_word<SLOPE>(scale);
  load_word<BIAS>(__builtin_bit_cast(uint32_t, 128 * math::LOG2_E));
  TTI_SFPMUL(SLOPE, BIAS, p_sfpu::LCONST_0, SLOPE, 0);
  configure<LEAST, INTEGER>();
  configure<GREATEST, INTEGER + 0x7F80>();
  load_word<BIAS>(INTEGER + 0x3F80 - 6);  // A little under 1.0, which centres the error.

  // With a destination from 12 up, an instruction becomes one of the macros' templates.
  TTI_SFPMAD(SLOPE, 0, BIAS, 12, 0);
  TTI_SFPSWAP(0, LEAST, 13, VD_GETS_MAX);
  TTI_SFPSHFT2(16, 0, 14, BY_IMMEDIATE);
  // The macro has a byte for each sub-unit: what it runs, how many instructions after the load, and on what.
  constexpr auto step = [](uint32_t source, uint32_t after) { return source | (after - 1) << 3; };
  constexpr uint32_t STORE = 3, TEMPLATE = 4, STAGED = 0x40, AS_VB = 0x80;
  constexpr uint32_t simple = step(TEMPLATE + 1, 4) | AS_VB, multiply = step(TEMPLATE, 1) | AS_VB;
  constexpr uint32_t shift = step(TEMPLATE + 2, 6) | AS_VB | STAGED, store = step(STORE, 7) | STAGED;
  constexpr uint32_t SEQUENCE = 4, OPTIONS = 8, STORES_AS_LOADED = 0x010, COUNTS_INSTRUCTIONS = 0xF00;
  configure<SEQUENCE, simple | multiply << 8 | shift << 16 | store << 24>();
  TTI_SFPCONFIG(STORES_AS_LOADED | COUNTS_INSTRUCTIONS, OPTIONS, 1);

  // Four registers take turns. The other swap comes 5 instructions after its load, and three more rounds end the macros.
  unrolled<vectors + 3>([]<int n> {
    if constexpr (n < vectors) TTI_SFPLOADMACRO(n % 4, 0, ADDR_MOD_7, 2 * n);
    else TTI_SFPNOP;
    if constexpr (n >= 2 && n - 2 < vectors) TTI_SFPSWAP(0, GREATEST, (n - 2) % 4, VD_GETS_MIN);
    else TTI_SFPNOP;
  });
}

// Each iteration is a vector. Fewer than a face has stop short of its last rows, and more run on into the next faces.
template <Processor on, Init setup, bool scales, int iterations>
DOJIX_INLINE void scaled_exponential(uint32_t dst, int mode, ScalarBits factor) {
  static_assert(iterations >= 1 && iterations <= FACE_VECTORS || iterations == 16 || iterations == 32,
                "exp_tile takes from 1 to 8 iterations, 16 or 32");
  using enum ckernel::VectorMode;
  if constexpr (iterations > FACE_VECTORS) DOJIX_REFUSE_UNLESS(mode != R && mode != C && mode != RC, iterations_overlap);
  constexpr bool wide = setup == Init::EXP_WIDE;
  if constexpr (wide || setup == Init::EXP_NARROW) {
    const auto power = [&](vFloat x) { return math::rounded<wide>(math::exp<wide>(scales ? x * factor.number() : x)); };
    if constexpr (iterations < FACE_VECTORS) {
      each_face<needing(setup), on>(dst, [&] {
        unrolled<iterations>([&]<int n> { dst_reg[n] = power(dst_reg[n]); });
      }, mode);
    } else {
      if constexpr (iterations > FACE_VECTORS) mode = iterations == 16 ? R : RC;
      each_vector<needing(setup), on, vFloat, wide ? 2 : FACE_VECTORS>(dst, power, mode);
    }
  } else if (iterations == FACE_VECTORS && mode == RC) {
    launch<needing(setup), on>(dst, [&] { approximate_exponential<TILE_VECTORS>(factor); });
  } else {
    each_face<needing(setup), on>(dst, [&] { approximate_exponential<iterations>(factor); }, mode);
  }
}

template <Processor on, bool approx, auto... options>
DOJIX_INLINE void initialise_exponential() {
  constexpr uint32_t second = DOJIX_OPTION(0, ONE_BITS);
  constexpr bool is_older = second <= 1;
  constexpr auto clamping = ckernel::InputClamping(is_older ? !second || DOJIX_OPTION(2, true) : DOJIX_OPTION(1, true));
  if constexpr (approx) approximate_exp_scale = !is_older ? second : second ? DOJIX_OPTION(1, ONE_BITS) : ONE_BITS;
  initialise<exp_setup(approx, clamping, is_older ? DST_ACCUM_MODE : DOJIX_WIDE(2)), on>();
}

// The clamped approximation ignores `iterations`.
template <Processor on, bool approx, bool scaled, ckernel::InputClamping clamping, int iterations, bool wide>
DOJIX_INLINE void exponential(uint32_t dst, int mode, uint16_t scale) {
  constexpr Init setup = exp_setup(approx, clamping, wide, iterations);
  scaled_exponential<on, setup, scaled, setup == Init::EXP_CLAMPED ? FACE_VECTORS : iterations>(
      dst, mode, approx ? approximate_exp_scale : uint32_t(scale) << 16);
}

// v0.67's, whose last two arguments are the clamping and the iterations. Before it, only the iterations came.
template <Processor on, bool approx, bool fast, bool scaled, auto... options>
DOJIX_INLINE void older_exponential(uint32_t dst, int mode, uint16_t scale) {
  constexpr bool has_clamping = (std::is_enum_v<decltype(options)> || ...);
  constexpr int iterations = DOJIX_OPTION(has_clamping, FACE_VECTORS);
  constexpr auto clamping = ckernel::InputClamping(!fast || !has_clamping || DOJIX_OPTION(0, true));
  constexpr Init setup = exp_setup(approx, clamping, DST_ACCUM_MODE, iterations);
  constexpr bool is_fast = approx && fast;
  scaled_exponential<on, setup, scaled, is_fast && setup == Init::EXP_CLAMPED ? FACE_VECTORS : iterations>(
      dst, mode, is_fast ? approximate_exp_scale : scaled ? uint32_t(scale) << 16 : ONE_BITS);
}

}  // namespace dojix::vector

namespace dojix::vector::api {

// The init takes <approx, scale, clamping, wide>, or in v0.67, <approx, fast, scale, clamping>. No scale has the bits 0 or 1.
//
// Of only two arguments to the function, the second is `scaled`, or in v0.67, `fast`. A kernel that means `fast` passes no
// scale, so it is right in either release.
#define DOJIX_EXP_PARAMETERS uint32_t dst, int mode = ckernel::VectorMode::RC, uint16_t scale = p_sfpu::kCONST_1_FP16B
#define DOJIX_EXP(name, on)                                                                                         \
  template <bool approx = false, auto... options>                                                                   \
  ALWI void name##_init() {                                                                                         \
    initialise_exponential<on, approx, options...>();                                                               \
  }                                                                                                                 \
  template <bool approx, bool scaled, InputClamping clamping, int iterations = FACE_VECTORS, bool wide = DST_ACCUM_MODE> \
  ALWI void name(DOJIX_EXP_PARAMETERS) {                                                                            \
    exponential<on, approx, scaled, clamping, iterations, wide>(dst, mode, scale);                                  \
  }                                                                                                                 \
  template <bool approx, bool fast, bool scaled, bool skip_positive_check = false, auto... options>                 \
  ALWI void name(DOJIX_EXP_PARAMETERS) {                                                                            \
    older_exponential<on, approx, fast, scaled, options...>(dst, mode, scale);                                      \
  }                                                                                                                 \
  template <bool approx = false, bool second = IS_V0_67>                                                            \
  ALWI void name(DOJIX_EXP_PARAMETERS) {                                                                            \
    if constexpr (IS_V0_67) return name<approx, second, false>(dst, mode, scale);                                   \
    else name<approx, second, InputClamping::ClampToNegative>(dst, mode, scale);                                    \
  }
DOJIX_EXP(exp_tile, Processor::MATH)
DOJIX_EXP(exp_packthread_tile, Processor::PACK)
#undef DOJIX_EXP
#undef DOJIX_EXP_PARAMETERS

}  // namespace dojix::vector::api
