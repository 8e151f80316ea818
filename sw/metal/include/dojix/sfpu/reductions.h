// Metalium's reductions within Dst, which serve integers and keep all of an FP32's bits.
#pragma once

#include <dojix/sfpu/integers.h>

namespace dojix::vector {

[[gnu::error("sfpu_reduce takes the columns of only one tile")]] void columns_of_a_block();

template <PoolType pool, DataFormat format>
consteval Init reduce_setup() {
  static_assert(compute::is_integer(format) || format == DataFormat::Float32 || format == DataFormat::Float16_b,
                "sfpu_reduce takes only Float32, Float16_b, Int32 and UInt32");
  const bool sums = pool == PoolType::SUM || pool == PoolType::AVG;
  if (compute::is_integer(format)) return sums ? Init::REDUCE_INT_SUM : Init::REDUCE_INT_EXTREME;
  if (sums) return pool == PoolType::SUM ? Init::REDUCE_SUM : Init::REDUCE_MEAN;
  return pool == PoolType::MAX ? Init::REDUCE_MAX : Init::REDUCE_MIN;
}

// Takes `x` into the running result in R0.
template <PoolType pool, DataFormat format>
DOJIX_INLINE void accumulate(Face f, Operand x) {
  constexpr bool is_integer = compute::is_integer(format), greater = pool == PoolType::MAX;
  if (is_integer && !DST_ACCUM_MODE) narrow_dst();
  if (pool == PoolType::SUM || pool == PoolType::AVG) return f.set(R0, is_integer ? add_int(R0, x) : add(R0, x));
  if (is_integer) return integer_extreme(f, R0, R0, x, greater, format == DataFormat::Int32);
  f.set(R0, greater ? maximum(R0, x) : minimum(R0, x));
}

// Divides R0 by the 32 rows of a tile. An integer's quotient is rounded toward zero.
template <DataFormat format>
DOJIX_INLINE void mean_of_rows(Face f) {
  if (format == DataFormat::UInt32) return f.set(R0, shift_right(R0, bits(5)));
  if (format != DataFormat::Int32) return f.set(R0, mul(R0, number(1.f / TILE)));
  f.set(R1, less_int(R0, ZERO));
  f.set(R1, bit_and(R1, bits(TILE - 1)));
  f.set(R0, add_int(R0, R1));
  f.set(R0, shift_right_signed(R0, bits(5)));
}

// Reduces the rows of `count` tiles from `dst` on into its column 0, or the columns of one into its row 0.
template <PoolType pool, DataFormat format, bool along_rows>
DOJIX_INLINE void reduce_tiles(uint32_t dst, uint32_t count) {
  constexpr bool is_extreme = pool == PoolType::MAX || pool == PoolType::MIN;
  constexpr uint32_t tagged = along_rows && is_extreme ? NEEDS_NOTHING : needing(reduce_setup<pool, format>());
  constexpr uint32_t first_bit = along_rows ? 0 : COLUMN_BITS;
  Face{}.set(R2, copy(bits(~0u)).keeping(along_rows ? Keep::COLUMN : Keep::ROW));
  for_faces(along_rows ? ckernel::VectorMode::C : ckernel::VectorMode::R, [&](Face f) {
    const Face beyond{f.index + (along_rows ? 1 : 2)};
#pragma nounroll
    for (uint32_t n = 0; n < count; n++) {
      choose_tiles<tagged>(dst + n, dst);
      n ? accumulate<pool, format>(f, DST) : f.set(R0, DST);
      accumulate<pool, format>(beyond, DST);
    }
#pragma unroll
    for (uint32_t bit = first_bit; bit < first_bit + COLUMN_BITS; bit++) {
      f.set(R1, R0.swapped(bit));
      accumulate<pool, format>(f, R1);
    }
    if (pool == PoolType::AVG) mean_of_rows<format>(f);
    choose_tiles(dst, dst);
    f.set(DST, select(R2, R0, DST));
  });
}

// Adds the face `distance` on to each face in `mode`, and then the elements whose numbers differ only in the bits
// from `first` to before `end`. Only those with none of these bits set take the sum.
DOJIX_INLINE void partial_sums(uint32_t dst, int mode, uint32_t distance, uint32_t first, uint32_t end) {
  mark_elements(R2, (1 << end) - (1 << first));
  each_face<NEEDS_NOTHING>(dst, [&](Face f) {
    Face{f.index + distance}.set(R0, DST);
    f.set(R0, add_int(R0, DST));
    fold<add_int>(R0, first, end);
    on_words(f, select(R2, R0, DST));
  }, mode);
}

}  // namespace dojix::vector

namespace dojix::vector::api {

template <PoolType pool, DataFormat format, bool wide = DST_ACCUM_MODE>
ALWI void sfpu_reduce_init() {
  note_init<reduce_setup<pool, format>()>();
}

// A reduction of rows takes a block of tiles, and leaves each row's result in its first tile.
template <PoolType pool, DataFormat format, ReduceDim dim = ReduceDim::REDUCE_COL, bool wide = DST_ACCUM_MODE>
ALWI void sfpu_reduce(uint32_t dst, uint32_t ct_dim = 1, uint32_t rt_dim = 1) {
  constexpr bool along_rows = dim == ReduceDim::REDUCE_ROW;
  static_assert(dim == ReduceDim::REDUCE_COL || (along_rows && pool != PoolType::AVG),
                "sfpu_reduce takes REDUCE_COL, or REDUCE_ROW with SUM, MAX or MIN");
  if constexpr (!along_rows) DOJIX_REQUIRE(ct_dim == 1 && rt_dim == 1, columns_of_a_block);
#pragma nounroll
  for (uint32_t row = 0; row < rt_dim; row++) reduce_tiles<pool, format, along_rows>(dst + row * ct_dim, ct_dim);
}

DOJIX_INIT(sfpu_sum_int)
// Row r of the first four gets the sum of the rows r, r + 4, r + 8 and so on.
ALWI void sfpu_sum_int_col(uint32_t dst) { partial_sums(dst, ckernel::VectorMode::R, 2, COLUMN_BITS + 2, ELEMENT_BITS); }
// Each even column c of the first 16 gets the sum of the columns c, c + 1, c + 16 and c + 17.
ALWI void sfpu_sum_int_row(uint32_t dst) { partial_sums(dst, ckernel::VectorMode::C, 1, 0, 1); }

// As on silicon, it adds the next tile, whatever its other arguments say.
ALWI void sfpu_add_int(uint32_t dst, uint32_t = 2, int32_t = 8) { add_int_tile(dst, dst + 1, dst); }

}  // namespace dojix::vector::api
