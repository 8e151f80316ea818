// Sums and maxima of the tile in Src A, weighted by Src B, which holds the scaler tile's row 0 in every row or column.
#pragma once

#include <api/compute/common_globals.h>

namespace dojix::compute {

DOJIX_INLINE constexpr Keep kept_by(ReduceDim dim) {
  return dim == REDUCE_ROW ? Keep::COLUMN : dim == REDUCE_COL ? Keep::ROW : Keep::FIRST;
}

// v0.81 sums rows by a product with the scaler, which puts the tile in Src B and the scaler in Src A.
constexpr uint32_t BY_PRODUCT = 3;

constexpr Setup reduce_setup(PoolType type, ReduceDim dim) {
  return {Routine::REDUCE, DOJIX_RELEASE > 67 && dim == REDUCE_ROW && type != PoolType::MAX ? BY_PRODUCT : dim};
}

// Each kind gathers faces into R0, and then merges R0 with Dst.
struct Sum {
  static constexpr auto combine = vector::add;

  DOJIX_INLINE static void prepare(uint32_t, vector::Face) {}

  DOJIX_INLINE static void gather(vector::Face face, uint32_t, bool first) {
    using namespace vector;
    face.set(R0, vector::fma(SRC_A, SRC_B, first ? -ZERO : R0));
  }

  DOJIX_INLINE static vector::Operation merged(bool scales_again) {
    using namespace vector;
    return vector::fma(R0, scales_again ? SRC_B : ONE, DST);
  }
};

// As on silicon, only a weight's exponent counts, and a weight of zero leaves its element out.
struct Greatest {
  static constexpr auto combine = vector::maximum;
  static constexpr uint32_t EXPONENT = 0x7F800000, LEAST = 0xFF800000;

  DOJIX_INLINE static constexpr vector::Operand power(uint32_t side) { return vector::reg(2 + side); }
  DOJIX_INLINE static constexpr vector::Operand bias(uint32_t side) { return vector::reg(4 + side); }

  DOJIX_INLINE static void prepare(uint32_t side, vector::Face face) {
    using namespace vector;
    face.set(power(side), vector::bit_and(SRC_B, bits(EXPONENT)));
    face.set(bias(side), vector::equal(power(side), ZERO));
    face.set(bias(side), vector::bit_and(bias(side), bits(LEAST)));
  }

  DOJIX_INLINE static void gather(vector::Face face, uint32_t side, bool first) {
    using namespace vector;
    face.set(first ? R0 : R1, vector::fma(SRC_A, power(side), bias(side)));
    if (!first) face.set(R0, maximum(R0, R1));
  }

  DOJIX_INLINE static vector::Operation merged(bool scales_again) {
    using namespace vector;
    if (scales_again) Face{}.set(R0, vector::fma(R0, power(0), bias(0)));
    return maximum(R0, DST_OR_LEAST);
  }
};

// `keep` says where the result goes: a row's in column 0, a column's in row 0, or the tile's in the first element.
template <typename Kind, Keep keep, Setup setup>
DOJIX_INLINE void reduce(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t index_scaler, uint32_t dst) {
  using namespace vector;
  constexpr bool down = keep == Keep::ROW, whole = keep == Keep::FIRST;
  // The faces of one result are `along` apart, and the results `across`.
  constexpr uint32_t along = down ? 2 : 1, across = down ? 1 : 2, results = whole ? 1 : 2;
  unpack<Src::A, through_b(setup, setup.variant == BY_PRODUCT)>(cb, index, Use::ARITHMETIC);
  unpack<Src::B, through_b(setup, setup.variant != BY_PRODUCT)>(cb_scaler, index_scaler, Use::ARITHMETIC, {.transpose = down, .broadcast = Broadcast::ROW});
  begin<setup>(dst);
  Kind::prepare(0, Face{0});
  Kind::prepare(1, Face{along});
#pragma unroll
  for (uint32_t result = 0; result < results; result++) {
#pragma unroll
    for (uint32_t n = 0; n < FACES / results; n++) Kind::gather(Face{result * across + n * along}, n % 2, n == 0);
    fold<Kind::combine>(R0, down ? COLUMN_BITS : 0, down || whole ? ELEMENT_BITS : COLUMN_BITS);
    const Free free = result == results - 1 ? FREE_BOTH : Free{};
    Face{result * across}.set(DST, Kind::merged(whole).keeping(keep).freeing(free));
  }
  note_reduced(dst, keep);
}

}  // namespace dojix::compute
