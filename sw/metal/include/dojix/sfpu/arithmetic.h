// Metalium's arithmetic on Dst: signs, scalar operands, tile by tile, rounding, and fills.
#pragma once

#include <dojix/sfpu/declare.h>

namespace dojix::vector {

// The nearest integer, moved by one where it lies on the wrong side of `x`.
DOJIX_INLINE void directed_integer(Face f, Operand out, Operand x, bool upward) {
  nearest_integer(f, R6, x);
  f.set(R7, upward ? less(R6, x) : less(x, R6));
  f.set(R7, bit_and(R7, number(upward ? 1 : -1)));
  f.set(R6, add(R6, R7));
  f.set(out, with_sign_of(x, R6));
}

DOJIX_INLINE void truncated(Face f, Operand out) {
  f.set(R0, magnitude(DST));
  directed_integer(f, R0, R0, false);
  f.set(out, with_sign_of(DST, R0));
}

}  // namespace dojix::vector

namespace dojix::vector::api {

DOJIX_UNARY(identity_tile, f.set(DST, DST))
DOJIX_UNARY(abs_tile, f.set(DST, magnitude(DST)))
DOJIX_UNARY(negative_tile, f.set(DST, -DST))
DOJIX_UNARY_WITH(square_tile, DOJIX_WIDE(0) ? Init::SQUARE_WIDE : Init::SQUARE_NARROW, f.set(DST, mul(DST, DST)))

DOJIX_INIT(binop_with_scalar_tile)
DOJIX_SCALAR(add_unary_tile, f.set(DST, add(DST, s)))
DOJIX_SCALAR(sub_unary_tile, f.set(DST, sub(DST, s)))
DOJIX_SCALAR(mul_unary_tile, f.set(DST, mul(DST, s)))
// As on silicon, the caller gives the divisor's reciprocal.
DOJIX_SCALAR(div_unary_tile, f.set(DST, mul(DST, s)))
DOJIX_SCALAR(rsub_unary_tile, f.set(DST, sub(s, DST)))
DOJIX_SCALAR(rsub_tile, f.set(DST, sub(s, DST)))
DOJIX_SCALAR_WITH(unary_max_tile, Init::UNARY_MAX, f.set(DST, maximum(DST, s)))
DOJIX_SCALAR_WITH(unary_min_tile, Init::UNARY_MIN, f.set(DST, minimum(DST, s)))

DOJIX_PAIR(add_binary_tile, f.set(DST, add(R0, DST)))
DOJIX_PAIR(sub_binary_tile, f.set(DST, sub(R0, DST)))
DOJIX_PAIR(rsub_binary_tile, f.set(DST, sub(DST, R0)))
DOJIX_PAIR(mul_binary_tile, f.set(DST, mul(R0, DST)))
DOJIX_PAIR_WITH(div_binary_tile, Init::NEWTON, quotient(f, DST, R0, DST))
DOJIX_PAIR_WITH(binary_max_tile, Init::BINARY_MAX, f.set(DST, maximum(R0, DST)))
DOJIX_PAIR_WITH(binary_min_tile, Init::BINARY_MIN, f.set(DST, minimum(R0, DST)))

DOJIX_INIT_WITH(max_tile, Init::BINARY_MAX)
ALWI void max_tile(uint32_t first, uint32_t second, int mode = ckernel::VectorMode::RC) {
  binary_max_tile(first, second, first, mode);
}

DOJIX_INIT(rounding_op_tile)
DOJIX_UNARY(floor_tile, directed_integer(f, DST, DST, false))
DOJIX_UNARY(ceil_tile, directed_integer(f, DST, DST, true))
DOJIX_UNARY(trunc_tile, truncated(f, DST))
DOJIX_UNARY(frac_tile, truncated(f, R0); f.set(DST, sub(DST, R0)))

DOJIX_INIT(fill_tile)
DOJIX_SCALAR(fill_tile_bitcast, f.set(DST, s))
ALWI void fill_tile(uint32_t dst, float value) { fill_tile_bitcast(dst, number(value).scalar); }

DOJIX_INIT(copy_dest_values)
template <auto...>
ALWI void copy_dest_values(uint32_t in, uint32_t out) {
  choose_tiles<NEEDS_NOTHING>(in, out);
  for_faces(ckernel::VectorMode::RC, [](Face f) { f.set(DST, DST); });
}

}  // namespace dojix::vector::api
