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

// Pools the faces of Src A down their columns, each weighed by row 0 of a face of Src B.
template <PoolType type, Setup setup>
DOJIX_INLINE void pool_faces(uint32_t dst, MatrixInstruction instruction) {
  static_assert(type != PoolType::MIN, "a reduction takes SUM, AVG or MAX");
  instruction.op = type == PoolType::MAX ? MatrixOp::POOL_MAX : MatrixOp::POOL_SUM;
  instruction.last_phase = LAST_PHASE;
  matrix<setup>(dst, instruction);
}

// A card pools rows by transposing each face first, so the running result is in row 0 of faces 0 and 2.
constexpr View ROWS_AS_COLUMNS{.transpose = true, .exchange = true};

// Copies that result to column 0. A card takes it through Src B, and adds zero to it.
template <Setup setup>
DOJIX_INLINE void mirror_rows(uint32_t dst) {
  matrix<setup>(dst, {.op = MatrixOp::STASH_A, .skipped_faces = RIGHT_FACES, .cut = src_b_cut});
  matrix<setup>(dst, {.op = MatrixOp::MIRROR, .skipped_faces = RIGHT_FACES, .stashed = FREE_A, .flush = true, .no_nan = true});
}

// Pools the tile into one row, and that row into one element. The row is kept for a while in face 3 of Dst.
template <PoolType type, Setup setup>
DOJIX_INLINE void pool_tile(uint32_t dst) {
  pool_faces<type, setup>(dst, {.free = FREE_A, .overwrite = true, .pooling = Pooling::ALL});
  matrix<setup>(dst, {.op = MatrixOp::STASH_A, .skipped_faces = ALL_BUT_LAST_FACE, .cut = src_b_cut});
  matrix<setup>(dst, {.op = MatrixOp::BLANK, .skipped_faces = ALL_BUT_LAST_FACE});
  pool_faces<type, setup>(dst, {.free = FREE_B, .stashed = FREE_A, .transpose = true, .pooling = Pooling::LAST});
}

template <PoolType type, ReduceDim dim>
DOJIX_INLINE void reduce(uint32_t cb, uint32_t cb_scaler, uint32_t index, uint32_t index_scaler, uint32_t dst) {
  constexpr Setup setup = reduce_setup(type, dim);
  constexpr bool by_product = setup.variant == BY_PRODUCT;
  const bool integer = are_integers(cb, cb_scaler);
  // Only the sums that take one pass can be of integers.
  if (on_unpack && integer && (type == PoolType::MAX || !(by_product || dim == REDUCE_COL))) raise(Cause::BAD_FORMAT, cb);
  if constexpr (by_product) {
    unpack<Src::B, through_b(setup)>(cb, index, Use::ARITHMETIC);
    unpack<Src::A, setup>(cb_scaler, index_scaler, Use::ARITHMETIC, {.transpose = true});
    return matrix<setup>(dst, {
        .op = MatrixOp::PRODUCT, .free = FREE_BOTH, .last_phase = LAST_PHASE, .skipped_faces = RIGHT_FACES, .integer = integer});
  }
  unpack<Src::A, setup>(cb, index, Use::ARITHMETIC, dim == REDUCE_ROW ? ROWS_AS_COLUMNS : View{});
  unpack<Src::B, through_b(setup)>(cb_scaler, index_scaler, Use::ARITHMETIC);
  if constexpr (dim == REDUCE_COL) {
    pool_faces<type, setup>(dst, {.free = FREE_BOTH, .integer = integer, .pooling = Pooling::COLUMNS});
  } else if constexpr (dim == REDUCE_ROW) {
    pool_faces<type, setup>(dst, {.free = FREE_BOTH, .pooling = Pooling::ROWS});
    mirror_rows<setup>(dst);
  } else {
    pool_tile<type, setup>(dst);
  }
}

}  // namespace dojix::compute
