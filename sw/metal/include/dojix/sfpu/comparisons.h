// Metalium's comparisons of floats, which give 1.0 or 0, and the functions that choose by one.
#pragma once

#include <dojix/sfpu/declare.h>

namespace dojix::vector {

// Makes R0 all ones where it was zero. The integer with only its top bit set is not zero, though that float is.
DOJIX_INLINE void mark_zeros(Face f, bool is_integer) {
  if (is_integer) f.set(R1, shift_right(R0, bits(1)));
  if (is_integer) f.set(R0, bit_or(R0, R1));
  f.set(R0, equal(R0, ZERO));
}

// On silicon the mask is always the tile after the data, whatever the caller names.
DOJIX_INLINE void fill_where_masked(uint32_t data, Operand value, bool is_integer = false) {
  each_pair<NEEDS_NOTHING>(data + 1, data, data, [&](Face f) {
    mark_zeros(f, is_integer);
    f.set(DST, select(R0, value, DST));
  });
}

}  // namespace dojix::vector

namespace dojix::vector::api {

DOJIX_SCALAR(unary_eq_tile, truth(f, equal(DST, s)))
DOJIX_SCALAR(unary_ne_tile, truth(f, equal(DST, s), false))
DOJIX_SCALAR(unary_lt_tile, truth(f, less(DST, s)))
DOJIX_SCALAR(unary_le_tile, truth(f, less_equal(DST, s)))
DOJIX_SCALAR(unary_gt_tile, truth(f, less(s, DST)))
DOJIX_SCALAR(unary_ge_tile, truth(f, less_equal(s, DST)))
DOJIX_UNARY_WITH(eqz_tile, Init::STEPPING, truth(f, equal(DST, ZERO)))
DOJIX_UNARY_WITH(nez_tile, Init::STEPPING, truth(f, equal(DST, ZERO), false))
DOJIX_UNARY_WITH(ltz_tile, Init::STEPPING, truth(f, less(DST, ZERO)))
DOJIX_UNARY_WITH(lez_tile, Init::STEPPING, truth(f, less_equal(DST, ZERO)))
DOJIX_UNARY_WITH(gtz_tile, Init::STEPPING, truth(f, less(ZERO, DST)))
DOJIX_UNARY_WITH(gez_tile, Init::STEPPING, truth(f, less_equal(ZERO, DST)))
DOJIX_PAIR_WITH(eq_binary_tile, Init::STEPPING, truth(f, equal(R0, DST)))
DOJIX_PAIR_WITH(ne_binary_tile, Init::STEPPING, truth(f, equal(R0, DST), false))
DOJIX_PAIR_WITH(lt_binary_tile, Init::STEPPING, truth(f, less(R0, DST)))
DOJIX_PAIR_WITH(le_binary_tile, Init::STEPPING, truth(f, less_equal(R0, DST)))
DOJIX_PAIR_WITH(gt_binary_tile, Init::STEPPING, truth(f, less(DST, R0)))
DOJIX_PAIR_WITH(ge_binary_tile, Init::STEPPING, truth(f, less_equal(DST, R0)))

DOJIX_UNARY(isnan_tile, truth(f, equal(DST, DST), false))
DOJIX_UNARY(isposinf_tile, truth(f, equal(DST, INFINITE)))
DOJIX_UNARY(isneginf_tile, truth(f, equal(-DST, INFINITE)))
DOJIX_UNARY(isinf_tile, f.set(R0, magnitude(DST)); truth(f, equal(R0, INFINITE)))
DOJIX_UNARY(isfinite_tile, f.set(R0, magnitude(DST)); truth(f, less(R0, INFINITE)))
DOJIX_UNARY_WITH(signbit_tile, Init::SIGNBIT, truth(f, less_int(DST, ZERO)))
DOJIX_UNARY(sign_tile, f.set(R0, with_sign_of(DST, ONE)); f.set(R1, equal(DST, ZERO)); f.set(DST, select(R1, ZERO, R0)))
DOJIX_SCALAR(heaviside_tile, f.set(R0, less(DST, ZERO)); f.set(R0, select(R0, ZERO, ONE)); f.set(R1, equal(DST, ZERO));
             f.set(DST, select(R1, s, R0)))

DOJIX_INIT(mask_tile)
// As on silicon, any other format, Float32 among them, leaves the tile as it is.
ALWI void mask_tile(uint32_t data, uint32_t, DataFormat format = DataFormat::Float16_b) {
  if (format == DataFormat::Float16_b || format == DataFormat::Float16) fill_where_masked(data, ZERO);
  if (format == DataFormat::Int32) fill_where_masked(data, ZERO, true);
}

ALWI void mask_posinf_tile(uint32_t data, uint32_t) { fill_where_masked(data, INFINITE); }

DOJIX_INIT_WITH(where_tile, Init::WHERE)
template <DataFormat format = DataFormat::Float32>
ALWI void where_tile(uint32_t condition, uint32_t first, uint32_t second, uint32_t out) {
  each_pair<needing(Init::WHERE)>(condition, first, out, [&](Face f) {
    mark_zeros(f, compute::is_integer(format));
    f.set(R1, DST);
    choose_tiles(second, out);
    f.set(DST, select(R0, DST, R1));
  });
}

}  // namespace dojix::vector::api
