// Metalium's comparisons of floats, which give 1.0 or 0, and the functions that choose by one.
#pragma once

#include <dojix/sfpu/declare.h>

namespace dojix::vector {

// On silicon the mask is always the tile after the data, whatever the caller names.
DOJIX_INLINE void fill_where_masked(uint32_t data, Operand value) {
  each_pair(data + 1, data, data, [&](Face f) {
    f.set(R0, equal(R0, ZERO));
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
DOJIX_UNARY(eqz_tile, truth(f, equal(DST, ZERO)))
DOJIX_UNARY(nez_tile, truth(f, equal(DST, ZERO), false))
DOJIX_UNARY(ltz_tile, truth(f, less(DST, ZERO)))
DOJIX_UNARY(lez_tile, truth(f, less_equal(DST, ZERO)))
DOJIX_UNARY(gtz_tile, truth(f, less(ZERO, DST)))
DOJIX_UNARY(gez_tile, truth(f, less_equal(ZERO, DST)))
DOJIX_PAIR(eq_binary_tile, truth(f, equal(R0, DST)))

DOJIX_UNARY(isnan_tile, truth(f, equal(DST, DST), false))
DOJIX_UNARY(isposinf_tile, truth(f, equal(DST, INFINITE)))
DOJIX_UNARY(isneginf_tile, truth(f, equal(-DST, INFINITE)))
DOJIX_UNARY(isinf_tile, f.set(R0, magnitude(DST)); truth(f, equal(R0, INFINITE)))
DOJIX_UNARY(isfinite_tile, f.set(R0, magnitude(DST)); truth(f, less(R0, INFINITE)))
DOJIX_UNARY(signbit_tile, truth(f, less_int(DST, ZERO)))
DOJIX_UNARY(sign_tile, f.set(R0, with_sign_of(DST, ONE)); f.set(R1, equal(DST, ZERO)); f.set(DST, select(R1, ZERO, R0)))
DOJIX_SCALAR(heaviside_tile, f.set(R0, less(DST, ZERO)); f.set(R0, select(R0, ZERO, ONE)); f.set(R1, equal(DST, ZERO));
             f.set(DST, select(R1, s, R0)))

DOJIX_INIT(mask_tile)
ALWI void mask_tile(uint32_t data, uint32_t, DataFormat = DataFormat::Float16_b) { fill_where_masked(data, ZERO); }
ALWI void mask_posinf_tile(uint32_t data, uint32_t) { fill_where_masked(data, INFINITE); }

DOJIX_INIT(where_tile)
template <DataFormat format = DataFormat::Float32>
ALWI void where_tile(uint32_t condition, uint32_t first, uint32_t second, uint32_t out) {
  each_pair(condition, first, out, [&](Face f) {
    // The integer with only its top bit set is not zero, though that float is.
    if (compute::is_integer(format)) f.set(R1, shift_right(R0, bits(1)));
    if (compute::is_integer(format)) f.set(R0, bit_or(R0, R1));
    f.set(R0, equal(R0, ZERO));
    f.set(R1, DST);
    choose_tiles(second, out);
    f.set(DST, select(R0, DST, R1));
  });
}

}  // namespace dojix::vector::api
