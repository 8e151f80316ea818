// Metalium's exp, whose template arguments changed places after v0.67.
#pragma once

#include <dojix/sfpu/declare.h>

namespace dojix::vector {

constexpr uint32_t ONE_BITS = number(1).scalar;
// The silicon takes two rows of a face in each iteration.
constexpr int FACE_ITERATIONS = FACE / 2;

// On silicon the approximate exp takes its scale from its init.
static uint32_t approximate_exp_scale = ONE_BITS;

[[gnu::error("exp_tile takes 16 or 32 iterations only with VectorMode::None")]] void iterations_overlap();

consteval Init exp_setup(bool approx, ckernel::InputClamping clamping, bool wide, int iterations = FACE_ITERATIONS) {
  if (!approx) return wide ? Init::EXP_WIDE : Init::EXP_NARROW;
  if (clamping == ckernel::InputClamping::ClampToNegative) return Init::EXP_CLAMPED;
  return iterations > FACE_ITERATIONS ? Init::EXP_UNCLAMPED_TILE : Init::EXP_UNCLAMPED;
}

// Fewer iterations than a face has stop short of its last rows, and more run on into the next faces.
template <Init setup, bool scales, int iterations>
DOJIX_INLINE void scaled_exponential(uint32_t dst, int mode, uint32_t factor) {
  static_assert(iterations == 2 || iterations == 4 || iterations == 8 || iterations == 16 || iterations == 32,
                "exp_tile takes 2, 4, 8, 16 or 32 iterations");
  constexpr bool is_short = iterations < FACE_ITERATIONS;
  if constexpr (iterations > FACE_ITERATIONS) {
    using enum ckernel::VectorMode;
    DOJIX_REQUIRE(mode != R && mode != C && mode != RC, iterations_overlap);
    mode = iterations == 16 ? R : RC;
  }
  if constexpr (is_short) mark_elements(R3, -2 * iterations * FACE);
  each_face<needing(setup)>(dst, [&](Face f) {
    if (scales) f.set(R0, mul(DST, bits(factor)));
    exponential(f, is_short ? R0 : DST, scales ? R0 : DST);
    if (is_short) f.set(DST, select(R3, R0, DST));
  }, mode);
}

}  // namespace dojix::vector

namespace dojix::vector::api {

// <approx, scale, clamping, wide>, or in v0.67, <approx, fast, scale, clamping>. No scale has the bits 0 or 1.
template <bool approx = false, auto... options>
ALWI void exp_tile_init() {
  constexpr uint32_t second = DOJIX_OPTION(0, ONE_BITS);
  constexpr bool is_older = second <= 1;
  constexpr auto clamping = InputClamping(is_older ? !second || DOJIX_OPTION(2, true) : DOJIX_OPTION(1, true));
  if constexpr (approx) approximate_exp_scale = !is_older ? second : second ? DOJIX_OPTION(1, ONE_BITS) : ONE_BITS;
  note_init<exp_setup(approx, clamping, is_older ? DST_ACCUM_MODE : DOJIX_WIDE(2))>();
}

// The clamped approximation ignores `iterations`.
template <bool approx, bool scaled, InputClamping clamping, int iterations = FACE_ITERATIONS, bool wide = DST_ACCUM_MODE>
ALWI void exp_tile(uint32_t dst, int mode = ckernel::VectorMode::RC, uint16_t scale = p_sfpu::kCONST_1_FP16B) {
  constexpr Init setup = exp_setup(approx, clamping, wide, iterations);
  scaled_exponential<setup, approx || scaled, setup == Init::EXP_CLAMPED ? FACE_ITERATIONS : iterations>(
      dst, mode, approx ? approximate_exp_scale : scale << 16);
}

// v0.67's, whose last two arguments are the clamping and the iterations. Before it, only the iterations came.
template <bool approx, bool fast, bool scaled, bool skip_positive_check = false, auto... options>
ALWI void exp_tile(uint32_t dst, int mode = ckernel::VectorMode::RC, uint16_t scale = p_sfpu::kCONST_1_FP16B) {
  constexpr bool has_clamping = (std::is_enum_v<decltype(options)> || ...);
  constexpr int iterations = DOJIX_OPTION(has_clamping, FACE_ITERATIONS);
  constexpr auto clamping = InputClamping(!fast || !has_clamping || DOJIX_OPTION(0, true));
  constexpr Init setup = exp_setup(approx, clamping, DST_ACCUM_MODE, iterations);
  constexpr bool is_fast = approx && fast;
  scaled_exponential<setup, is_fast || scaled, is_fast && setup == Init::EXP_CLAMPED ? FACE_ITERATIONS : iterations>(
      dst, mode, is_fast ? approximate_exp_scale : scale << 16);
}

// The second argument is `scaled`, or in v0.67, `fast`. A kernel that means `fast` passes no scale, so it is right
// in either release.
template <bool approx = false, bool second = IS_V0_67>
ALWI void exp_tile(uint32_t dst, int mode = ckernel::VectorMode::RC, uint16_t scale = p_sfpu::kCONST_1_FP16B) {
  if constexpr (IS_V0_67) {
    exp_tile<approx, second, false>(dst, mode, scale);
  } else {
    exp_tile<approx, second, InputClamping::ClampToNegative>(dst, mode, scale);
  }
}

}  // namespace dojix::vector::api
