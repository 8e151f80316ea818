// The routines of Metalium's low-level library that kernels call from their own SFPI, or launch themselves.
//
// Each uses the method of Dojix's function of the same name, and so has its error. None needs its init.
#pragma once

#include <api/compute/compute_kernel_api.h>

namespace ckernel {
enum class BinaryOp : uint8_t { ADD, SUB, MUL, DIV, RSUB, POW };
}

namespace ckernel::sfpu {

namespace methods = dojix::vector::math;

struct Converter {
  ALWI static constexpr float as_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }
};

// `steps` is the number of Newton-Raphson steps, of which two reach FP32's precision.
template <int steps = 2, bool = false>
sfpi_inline vFloat sfpu_reciprocal_iter(vFloat x) {
  if constexpr (steps == 0) return approx_recip(x);
  else return methods::reciprocal<(steps > 1)>(x);
}

template <int steps = 2>
sfpi_inline vFloat _sfpu_reciprocal_(vFloat x) { return sfpu_reciprocal_iter<steps>(x); }

// Kernels count on the 2 that it leaves.
template <bool approx = false>
ALWI void sfpu_reciprocal_init() {
  if constexpr (!approx) {
    dojix::vector::note_init<dojix::vector::Init::NEWTON>();
    vConstFloatPrgm0 = 2.0f;
  }
}

template <bool approx = false, bool wide = DST_ACCUM_MODE>
ALWI void recip_init() {
  dojix::vector::initialise_for<SfpuType::reciprocal>();
  sfpu_reciprocal_init();
}

// x × 2^23 as an integer, for x from 2^-23 to under 256: a float's bits, if x is its biased logarithm.
sfpi_inline vInt _float_to_int32_for_exp_21f_(vFloat x) { return shft(exman(x, MantissaMode::WithUnitBit), exexp(x)); }

template <bool wide>
sfpi_inline vFloat _sfpu_exp_accurate_(vFloat x) { return methods::rounded<wide>(methods::exp<wide>(x)); }

template <bool wide>
sfpi_inline vFloat _sfpu_exp_21f_bf16_(vFloat x) {
  const vFloat power = methods::exp<false>(x);
  if constexpr (!wide) return methods::rounded<false>(power);
  // What overflows is a NaN until it is rounded.
  else return sfpi::min(power, std::numeric_limits<float>::infinity());
}

// `scale` is a BF16.
template <bool scales, bool wide>
sfpi_inline vFloat _ckernel_sfpu_exp_accurate_(vFloat x, uint32_t scale) {
  return _sfpu_exp_accurate_<wide>(scales ? x * sFloat16b(scale) : x);
}

template <bool wide = true>
sfpi_inline vFloat _sfpu_sigmoid_(vFloat x) { return methods::sigmoid<wide>(x); }

// Runs `body` with `dst_reg` at each of some vectors.
template <int vectors, int stride = 1>
ALWI void step_through(auto body) {
#pragma unroll 4
  for (int n = 0; n < vectors; n++) {
    body();
    dst_reg += stride;
  }
}

template <bool approx>
ALWI void sigmoid_init() {
  static_assert(!approx, "Dojix lacks the table of 'sigmoid_init<true>'");
  sfpu_reciprocal_init();
}

template <bool = false>
ALWI void silu_init() { sfpu_reciprocal_init(); }

template <bool wide, int vectors = 8>
ALWI void calculate_silu() {
  step_through<vectors>([] { dst_reg[0] = methods::rounded<wide>(methods::silu<wide>(dst_reg[0])); });
}

template <bool approx, bool wide = DST_ACCUM_MODE>
ALWI void gelu_init() { math::clear_dst_reg_addr(); }

template <bool approx, bool wide, int vectors = 8>
ALWI void calculate_gelu() {
  if constexpr (approx) dojix::vector::look_up<dojix::vector::GELU_TABLE, vectors>();
  else step_through<vectors>([] { dst_reg[0] = methods::rounded<wide>(methods::gelu<wide>(dst_reg[0])); });
}

template <BinaryOp op, bool wide>
sfpi_inline vFloat apply(vFloat a, vFloat b) {
  if constexpr (op == BinaryOp::ADD) return a + b;
  else if constexpr (op == BinaryOp::SUB) return a - b;
  else if constexpr (op == BinaryOp::RSUB) return b - a;
  else if constexpr (op == BinaryOp::MUL) return a * b;
  else if constexpr (op == BinaryOp::DIV) return methods::quotient(a, b);
  else return methods::pow<wide>(a, b);
}

template <bool, BinaryOp op, int vectors = 8, bool wide = DST_ACCUM_MODE, auto mode = DstRoundingMode::Default>
ALWI void calculate_sfpu_binary(uint32_t a, uint32_t b, uint32_t out) {
  using dojix::vector::vector_of;
  step_through<vectors>([&] {
    const vFloat result = apply<op, wide>(vector_of(a, 0), vector_of(b, 0));
    vector_of(out, 0) = methods::rounded_to_even<wide || mode == DstRoundingMode::Default>(result);
  });
}

// For DIV_UNARY the scalar is the divisor's reciprocal.
template <bool, int op, int vectors = 8, bool wide = DST_ACCUM_MODE>
ALWI void calculate_binop_with_scalar(uint32_t scalar) {
  constexpr BinaryOp same = op == DIV_UNARY ? BinaryOp::MUL : BinaryOp(op);
  step_through<vectors>([&] { dst_reg[0] = apply<same, wide>(dst_reg[0], Converter::as_float(scalar)); });
}

}  // namespace ckernel::sfpu
