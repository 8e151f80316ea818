// Metalium's comparisons, maxima and clamps of integers.
#pragma once

#include <dojix/sfpu/integer/formats.h>

// The three forms of a comparison, each of which gives 1 or 0.
#define DOJIX_INTEGER_COMPARISON(name, op)                                        \
  DOJIX_INTEGER(name##z_tile_int32, PLAIN, INT32, vInt(x op 0))                   \
  DOJIX_INTEGER_SCALAR(unary_##name##_tile_int32, PLAIN, INT32, vInt(x op int(s))) \
  DOJIX_INTEGER_PAIR(name##_int_tile, STEPPING, DOJIX_CHOSEN, vInt(x op y))

namespace dojix::vector::api {

DOJIX_INTEGER_COMPARISON(eq, ==)
DOJIX_INTEGER_COMPARISON(ne, !=)
DOJIX_INTEGER_COMPARISON(lt, <)
DOJIX_INTEGER_COMPARISON(le, <=)
DOJIX_INTEGER_COMPARISON(gt, >)
DOJIX_INTEGER_COMPARISON(ge, >=)

// v0.67's names.
DOJIX_INTEGER_PAIR(lt_int32_tile, PLAIN, INT32, x < y)
DOJIX_INTEGER_PAIR(le_int32_tile, PLAIN, INT32, x <= y)
DOJIX_INTEGER_PAIR(gt_int32_tile, PLAIN, INT32, x > y)
DOJIX_INTEGER_PAIR(ge_int32_tile, PLAIN, INT32, x >= y)

DOJIX_INTEGER(eqz_tile_uint16, PLAIN, UINT16, vInt(x == 0))
DOJIX_INTEGER(nez_tile_uint16, PLAIN, UINT16, vInt(x != 0))
DOJIX_INTEGER(eqz_tile_uint32, PLAIN, UINT32, vInt(x == 0))
DOJIX_INTEGER(nez_tile_uint32, PLAIN, UINT32, vInt(x != 0))
DOJIX_INTEGER(signbit_tile_int32, SIGNBIT_INT, UINT32, x >> 31)

DOJIX_INTEGER_PAIR(binary_max_int32_tile, MAX_INT, INT32, sfpi::max(x, y))
DOJIX_INTEGER_PAIR(binary_min_int32_tile, MIN_INT, INT32, sfpi::min(x, y))
DOJIX_INTEGER_PAIR(binary_max_uint32_tile, MAX_UINT, UINT32, sfpi::max(x, y))
DOJIX_INTEGER_PAIR(binary_min_uint32_tile, MIN_UINT, UINT32, sfpi::min(x, y))
DOJIX_INTEGER_SCALAR(unary_max_int32_tile, UNARY_MAX_INT, INT32, sfpi::max(x, s))
DOJIX_INTEGER_SCALAR(unary_min_int32_tile, UNARY_MIN_INT, INT32, sfpi::min(x, s))
DOJIX_INTEGER_SCALAR(unary_max_uint32_tile, UNARY_MAX_UINT, UINT32, sfpi::max(x, s))
DOJIX_INTEGER_SCALAR(unary_min_uint32_tile, UNARY_MIN_UINT, UINT32, sfpi::min(x, s))

DOJIX_INTEGER(relu_tile_int32, PLAIN, INT32, sfpi::max(x, 0))
DOJIX_INTEGER_SCALAR(relu_min_tile_int32, PLAIN, INT32, sfpi::max(x, s))
DOJIX_INTEGER_SCALAR(relu_min_tile_uint32, PLAIN, UINT32, sfpi::max(x, s))
DOJIX_INTEGER_SCALAR(relu_min_tile_uint16, PLAIN, UINT16, sfpi::max(x, s))
DOJIX_INTEGER_SCALAR(relu_max_tile_int32, PLAIN, INT32, sfpi::max(sfpi::min(x, s), 0))
DOJIX_INTEGER_SCALAR(relu_max_tile_uint32, PLAIN, UINT32, sfpi::min(x, s))
DOJIX_INTEGER_SCALAR(relu_max_tile_uint16, PLAIN, UINT16, sfpi::min(x, s))

template <auto... options>
ALWI void clamp_tile_int32(uint32_t dst, ScalarBits lower, ScalarBits upper) {
  integer::map<Init::CLAMP, DataFormat::Int32>(dst, [=](vInt x) { return sfpi::clamp(x, int(lower), int(upper)); });
}

}  // namespace dojix::vector::api

#undef DOJIX_INTEGER_COMPARISON
