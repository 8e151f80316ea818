// Sums and maxima of the tile in Src A, weighted by the scaler in Src B.
#pragma once

#include <api/compute/common_globals.h>

namespace dojix::compute {

DOJIX_INLINE constexpr Keep kept_by(ReduceDim dim) {
  return dim == REDUCE_ROW ? Keep::COLUMN : dim == REDUCE_COL ? Keep::ROW : Keep::FIRST;
}

// v0.81 sums rows by a product with the scaler, which puts the tile in Src B and the scaler in Src A.
constexpr uint32_t BY_PRODUCT = 3;

// Above LoFi, v0.81's other sums take several passes, which a maximum's init does not step through.
constexpr uint32_t ONLY_MAXIMA = 4;

constexpr Setup reduce_setup(PoolType type, ReduceDim dim) {
  const bool is_max = type == PoolType::MAX;
  if (DOJIX_RELEASE == 67) return {Routine::REDUCE, dim};
  if (dim == REDUCE_ROW) return {Routine::REDUCE, is_max ? dim : BY_PRODUCT};
  return {Routine::REDUCE, dim | (is_max && MATH_FIDELITY != LoFi ? ONLY_MAXIMA : 0)};
}

// Each kind gathers faces into R0, and then merges R0 with Dst. `weigh` reads a face of weights for what follows.
struct Sum {
  static constexpr auto combine = vector::add;

  DOJIX_INLINE static void weigh(vector::Face) {}

  DOJIX_INLINE static void gather(vector::Face face, bool first) {
    using namespace vector;
    face.set(R0, vector::fma(SRC_A, SRC_B, first ? -ZERO : R0));
  }

  DOJIX_INLINE static vector::Operation merged(bool scales_again) {
    using namespace vector;
    if (scales_again) Face{FACES - 1}.set(R2, SRC_B);
    return vector::fma(R0, scales_again ? R2 : ONE, DST);
  }
};

// For weights that come from another face than the elements.
struct SumWithHeldWeights : Sum {
  DOJIX_INLINE static void weigh(vector::Face face) { face.set(vector::R2, vector::SRC_B); }

  DOJIX_INLINE static void gather(vector::Face face, bool first) {
    using namespace vector;
    face.set(R0, vector::fma(SRC_A, R2, first ? -ZERO : R0));
  }
};

// As on silicon, only a weight's exponent counts, and a weight of zero leaves its element out.
struct Greatest {
  static constexpr auto combine = vector::maximum;
  static constexpr uint32_t EXPONENT = 0x7F800000, LEAST = 0xFF800000;
  static constexpr vector::Operand POWER = vector::R2, BIAS = vector::R3;

  DOJIX_INLINE static void weigh(vector::Face face) {
    using namespace vector;
    face.set(POWER, vector::bit_and(SRC_B, bits(EXPONENT)));
    face.set(BIAS, vector::equal(POWER, ZERO));
    face.set(BIAS, vector::bit_and(BIAS, bits(LEAST)));
  }

  DOJIX_INLINE static void gather(vector::Face face, bool first) {
    using namespace vector;
    face.set(first ? R0 : R1, vector::fma(SRC_A, POWER, BIAS));
    if (!first) face.set(R0, maximum(R0, R1));
  }

  DOJIX_INLINE static vector::Operation merged(bool scales_again) {
    using namespace vector;
    if (scales_again) Face{}.set(R0, vector::fma(R0, POWER, BIAS));
    return maximum(R0, DST_OR_LEAST);
  }
};

// Copies row 0 of faces 0 and 2 to their column 0. Exchanging a bit of both row and column takes (0, c) to (c, 0).
DOJIX_INLINE void mirror_rows() {
  using namespace vector;
#pragma nounroll
  for (uint32_t index = 0; index < FACES; index += 2) {
    const Face face{index};
    face.set(R0, DST);
#pragma unroll
    for (uint32_t bit = 0; bit < COLUMN_BITS; bit++) {
      face.set(R1, R0.swapped(bit));
      face.set(R0, vector::bit_or(R1.swapped(bit + COLUMN_BITS), R0));
    }
    face.set(R0, vector::copy(R0).keeping(Keep::COLUMN));
    face.set(DST, vector::bit_or(R0, DST));
  }
}

// Row k of each face is filled with element k of the same face of the scaler.
constexpr View ROW_WEIGHTS{.transpose = true, .broadcast = Broadcast::ROW, .by_face = true, .exchange = true};

constexpr bool is_by_product(Setup setup) { return setup.routine == Routine::REDUCE && setup.variant == BY_PRODUCT; }

// The math processor's part of `pool`.
template <typename Kind, ReduceDim dim, Setup setup, bool has_one_weight_face>
DOJIX_INLINE void pool_srcs(uint32_t dst) {
  using namespace vector;
  constexpr bool whole = dim == REDUCE_SCALAR, by_product = is_by_product(setup);
  // The faces of one result are `along` apart, and the results `across`.
  constexpr uint32_t along = dim == REDUCE_COL ? 2 : 1, across = 3 - along, results = whole ? 1 : 2;
  begin<setup>(dst);
  if (has_one_weight_face) Kind::weigh(Face{0});
#pragma unroll
  for (uint32_t result = 0; result < results; result++) {
#pragma unroll
    for (uint32_t n = 0; n < FACES / results; n++) {
      const Face face{result * across + n * along};
      if (!has_one_weight_face) Kind::weigh(face);
      Kind::gather(face, n == 0);
    }
    fold<Kind::combine>(R0, by_product || whole ? 0 : COLUMN_BITS, by_product ? COLUMN_BITS : ELEMENT_BITS);
    constexpr Keep keep = by_product ? Keep::COLUMN : whole ? Keep::FIRST : Keep::ROW;
    const Free free = result == results - 1 ? FREE_BOTH : Free{};
    Face{result * across}.set(DST, Kind::merged(whole).keeping(keep).freeing(free));
  }
}

// A card pools down the columns of a face, into row 0. So for rows it transposes each face first, and the running
// result is in row 0 of faces 0 and 2.
template <typename Kind, ReduceDim dim, Setup setup>
DOJIX_INLINE void pool(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t index_scaler, uint32_t dst) {
  constexpr bool rows = dim == REDUCE_ROW;
  if constexpr (is_by_product(setup)) {
    unpack<Src::A, through_b(setup)>(cb, index, Use::ARITHMETIC);
    unpack<Src::B, setup>(cb_scaler, index_scaler, Use::ARITHMETIC, {.broadcast = Broadcast::ROW});
  } else {
    unpack<Src::A, setup>(cb, index, Use::ARITHMETIC, {.transpose = rows, .exchange = rows});
    unpack<Src::B, through_b(setup)>(cb_scaler, index_scaler, Use::ARITHMETIC, ROW_WEIGHTS);
  }
  pool_srcs<Kind, dim, setup, setup.routine == Routine::BLOCK_MAX>(dst);
}

template <PoolType type, ReduceDim dim>
DOJIX_INLINE void reduce(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t index_scaler, uint32_t dst) {
  static_assert(type != PoolType::MIN, "reduce_tile takes SUM, AVG or MAX");
  constexpr Setup setup = reduce_setup(type, dim);
  pool<std::conditional_t<type == PoolType::MAX, Greatest, Sum>, dim, setup>(cb, cb_scaler, index, index_scaler, dst);
  if constexpr (on_math && setup.variant == REDUCE_ROW) mirror_rows();
}

}  // namespace dojix::compute
