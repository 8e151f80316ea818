// FP32 functions on vector registers. docs/reference/kernels.md has their errors, and sim/golden/vector_math.py their bits.
//
// Each replaces the `n` registers from `v` up, where n is 1 to 8, and overwrites some from `scratch` up. It takes
// every step for all n in turn, so that they hide each other's latency. It ignores the mask, and may raise any flag.
#pragma once

#define D1_RECIPROCAL_SCRATCH(n) (3 * (n) + 1)
#define D1_RSQRT_SCRATCH(n) (3 * (n) + 1)
#define D1_EXP_SCRATCH(n) (2 * (n) + 1)
#define D1_GELU_SCRATCH(n) (4 * (n) + 1)

#define vreciprocal(v, n, scratch) __D1_ROUTINE(RECIPROCAL, "vreciprocal", v, n, scratch)
#define vrsqrt(v, n, scratch) __D1_ROUTINE(RSQRT, "vrsqrt", v, n, scratch)
#define vexp(v, n, scratch) __D1_ROUTINE(EXP, "vexp", v, n, scratch)
#define vgelu(v, n, scratch) __D1_ROUTINE(GELU, "vgelu", v, n, scratch)
// The same bits as vexp in fewer steps, for the result of an FP32 instruction that is not above zero.
#define vexp_nonpositive(v, n, scratch) __D1_ROUTINE(EXP_NONPOSITIVE, "vexp_nonpositive", v, n, scratch)
#define D1_EXP_NONPOSITIVE_SCRATCH D1_EXP_SCRATCH

// Repeats statements with the constant `i` from 0 to n - 1, so that it can number registers.
#define D1_EACH(i, n, ...)                                                \
  do {                                                                    \
    _Static_assert((n) >= 1 && (n) <= 8, "D1_EACH repeats 1 to 8 times"); \
    __D1_TURN(i, 0, n, __VA_ARGS__) __D1_TURN(i, 1, n, __VA_ARGS__)       \
    __D1_TURN(i, 2, n, __VA_ARGS__) __D1_TURN(i, 3, n, __VA_ARGS__)       \
    __D1_TURN(i, 4, n, __VA_ARGS__) __D1_TURN(i, 5, n, __VA_ARGS__)       \
    __D1_TURN(i, 6, n, __VA_ARGS__) __D1_TURN(i, 7, n, __VA_ARGS__)       \
  } while (0)
// A turn that is left out must still name registers that exist.
#define __D1_TURN(i, turn, n, ...) if (turn < (n)) { __D1_INDEX(i, turn < (n) ? turn : 0); __VA_ARGS__; }
#ifdef __cplusplus
#define __D1_INDEX(i, value) [[maybe_unused]] constexpr int i = value
#else
#define __D1_INDEX(i, value) enum { i = value }
#endif

// A routine works on n_ registers from x_, with as many from each of a_, b_, d_ and e_, and a constant in c_.
#define __D1_ROUTINE(NAME, name, v, n, scratch)                                                    \
  do {                                                                                             \
    enum { x_ = (v), n_ = (n), c_ = (scratch), end_ = c_ + D1_##NAME##_SCRATCH(n_),                \
           a_ = c_ + 1, b_ = a_ + n_, d_ = b_ + n_, e_ = d_ + n_ };                                \
    _Static_assert(n_ >= 1 && n_ <= 8, name ": n must be 1 to 8");                                 \
    _Static_assert(x_ + n_ <= 32 && end_ <= 32, name ": its registers or its scratch go past 31"); \
    _Static_assert(x_ + n_ <= c_ || end_ <= x_, name ": its registers and its scratch overlap");   \
    __D1_##NAME;                                                                                   \
  } while (0)

// Constants come through a load port, which leaves the SIMD unit to the arithmetic.
#define __D1_SET(vd, type, value) do { static const type value_ = value; vbroadcast_32(vd, &value_, 0); } while (0)
#define __D1_STEP(...) D1_EACH(i_, n_, __VA_ARGS__)
#define __D1_OP(op, vd, va, vb) __D1_STEP(op(vd + i_, va + i_, vb + i_))
#define __D1_FLOAT(op, vd, va, value) __D1_SET(c_, float, value); __D1_STEP(op(vd + i_, va + i_, c_))
#define __D1_BITS(op, vd, va, value) __D1_SET(c_, uint32_t, value); __D1_STEP(op(vd + i_, va + i_, c_))

#define __D1_POLYNOMIAL(p, x, ...)                                              \
  do {                                                                          \
    static const float terms_[] = {__VA_ARGS__};                                \
    __D1_STEP(vbroadcast_32(p + i_, terms_, 0));                                \
    for (unsigned term_ = 1; term_ < sizeof terms_ / sizeof *terms_; term_++) { \
      vbroadcast_32(c_, terms_ + term_, 0);                                     \
      __D1_STEP(vfhorner(p + i_, x + i_, c_));                                  \
    }                                                                           \
  } while (0)

// y = 1 / x, for x well inside the normal range. Negating a float's bits roughly negates its logarithm, and this
// offset makes the worst error least, at 5.1%. Each of Newton's steps squares it.
#define __D1_NEWTON_RECIPROCAL(y, x, error)    \
  __D1_SET(c_, uint32_t, 0x7EF31000);          \
  __D1_STEP(vsub_32(y + i_, c_, x + i_));      \
  for (int step_ = 0; step_ < 3; step_++) {    \
    __D1_STEP(__D1_SET(error + i_, float, 1)); \
    __D1_OP(vfnmadd, error, x, y);             \
    __D1_OP(vfmadd, y, y, error);              \
  }

// The result is y × scale. But if `pole` is a zero or infinite, and so its own double, it is pole xor `flip`.
#define __D1_FINISH(y, scale, pole, flip) \
  __D1_OP(vfadd, x_, pole, pole);         \
  __D1_OP(vfmul, y, y, scale);            \
  __D1_OP(vfeq, x_, x_, pole);            \
  __D1_BITS(vxor_32, pole, pole, flip);   \
  __D1_OP(vselect_32, x_, pole, y)

// The exponent's top bit chooses a scale of 2^64 or 2^-64, so that only the last product can leave the range.
#define __D1_RECIPROCAL                   \
  __D1_BITS(vand_32, a_, x_, 0x40000000); \
  __D1_BITS(vxor_32, a_, a_, 0x5F800000); \
  __D1_OP(vfmul, b_, x_, a_);             \
  __D1_NEWTON_RECIPROCAL(d_, b_, x_);     \
  __D1_FINISH(d_, a_, b_, 0x7F800000)

// A negative x becomes a NaN. The rest is as above, with half the logarithm, an error of 3.4%, and -x / 2 in b_.
#define __D1_RSQRT                          \
  __D1_FLOAT(vflt, b_, x_, 0);              \
  __D1_FLOAT(vflt, a_, x_, 1);              \
  __D1_OP(vor_32, x_, x_, b_);              \
  __D1_SET(d_, float, 0x1p32f);             \
  __D1_SET(c_, float, 0x1p-32f);            \
  __D1_STEP(vselect_32(a_ + i_, d_, c_));   \
  __D1_OP(vfmul, b_, a_, a_);               \
  __D1_OP(vfmul, x_, x_, b_);               \
  __D1_STEP(vsrli_32(d_ + i_, x_ + i_, 1)); \
  __D1_FLOAT(vfmul, b_, x_, -0.5f);         \
  __D1_SET(c_, uint32_t, 0x5F376000);       \
  __D1_STEP(vsub_32(d_ + i_, c_, d_ + i_)); \
  for (int step_ = 0; step_ < 3; step_++) { \
    __D1_OP(vfmul, x_, b_, d_);             \
    __D1_FLOAT(vfhorner, x_, d_, 0.5f);     \
    __D1_OP(vfmadd, d_, d_, x_);            \
  }                                         \
  __D1_FINISH(d_, a_, b_, 0xFF800000)

// exp(x) = 2^k exp(r), with k the integer nearest to `near` / ln 2. Adding 1.5 × 2^23 rounds it, and leaves
// k + bias in the low bits of `k`. `p` becomes exp(r) × scale, by the fit of least relative error for |r| < ln 2 / 2.
#define __D1_EXP_PARTS(x, near, k, p, bias, scale)                                         \
  __D1_STEP(__D1_SET(k + i_, float, 0x1.8p23f + bias));                                    \
  __D1_FLOAT(vfmadd, k, near, 1.442695f);                                                  \
  __D1_FLOAT(vfsub, p, k, 0x1.8p23f + bias);                                               \
  __D1_FLOAT(vfnmadd, x, p, 0.6931472f);                                                   \
  __D1_FLOAT(vfnmadd, x, p, -1.9046542e-09f);                                              \
  __D1_POLYNOMIAL(p, x, scale * 0.0013821053f, scale * 0.008368675f, scale * 0.041668262f, \
                  scale * 0.16666521f, scale * 0.49999994f, scale, scale)

// Below -104 the result is 0. vfmax would drop a NaN; the unsigned minimum keeps one whose sign is clear.
#define __D1_EXP_FLOOR(x) __D1_BITS(vminu_32, x, x, 0xC2D00000)

// 2^k may not be a float, so it comes as two factors, and only the second product rounds. Above 89 only k is
// held back, which overflows as it should.
#define __D1_EXP                                 \
  __D1_FLOAT(vfmul, x_, x_, 1);                  \
  __D1_EXP_FLOOR(x_);                            \
  __D1_FLOAT(vfmin, b_, x_, 89);                 \
  __D1_EXP_PARTS(x_, b_, a_, b_, 2 * 127, 1.0f); \
  __D1_STEP(vsrli_32(x_ + i_, a_ + i_, 1));      \
  __D1_OP(vsub_32, a_, a_, x_);                  \
  __D1_STEP(vslli_32(x_ + i_, x_ + i_, 23));     \
  __D1_STEP(vslli_32(a_ + i_, a_ + i_, 23));     \
  __D1_OP(vfmul, x_, x_, b_);                    \
  __D1_OP(vfmul, x_, x_, a_)

// With k at most 0, one of the factors can be 2^-64, which the polynomial takes in.
#define __D1_EXP_NONPOSITIVE __D1_DECAY(x_, a_, b_)
#define __D1_DECAY(x, k, p)                         \
  __D1_EXP_FLOOR(x);                                \
  __D1_EXP_PARTS(x, x, k, p, (127 + 64), 0x1p-64f); \
  __D1_STEP(vslli_32(k + i_, k + i_, 23));          \
  __D1_OP(vfmul, x, p, k)

// x Φ(x) = max(x, 0) - a Φ(-a), for a = |x|, and a Φ(-a) = s P(s) exp(-a² / 2), for s = a / (a + 3). P is the fit of
// least relative error up to a = 14.5, past which the term is 0. The exponent's rounding error, in b_, would
// cost up to 64 ulps in the tail, so it is taken back out.
#define __D1_GELU                                                                                \
  __D1_FLOAT(vfmul, x_, x_, 1);                                                                  \
  __D1_BITS(vand_32, a_, x_, 0x7FFFFFFF);                                                        \
  __D1_BITS(vminu_32, x_, x_, 0x80000000);                                                       \
  __D1_FLOAT(vfmin, a_, a_, 14.5f);                                                              \
  __D1_FLOAT(vfadd, b_, a_, 3);                                                                  \
  __D1_NEWTON_RECIPROCAL(d_, b_, e_);                                                            \
  __D1_OP(vfmul, d_, a_, d_);                                                                    \
  __D1_POLYNOMIAL(e_, d_, -0.067806415f, 0.15621966f, -0.0031937568f, -0.11447044f, -0.2563511f, \
                  0.20575057f, 1.0692072f, -2.090487f, 1.5f);                                    \
  __D1_OP(vfmul, e_, e_, d_);                                                                    \
  __D1_FLOAT(vfmul, d_, a_, -0.5f);                                                              \
  __D1_FLOAT(vfmul, b_, a_, 0.5f);                                                               \
  __D1_OP(vfmul, d_, d_, a_);                                                                    \
  __D1_OP(vfhorner, b_, a_, d_);                                                                 \
  __D1_OP(vfnmadd, e_, e_, b_);                                                                  \
  __D1_DECAY(d_, a_, b_);                                                                        \
  __D1_OP(vfnmadd, x_, e_, d_)
