// Metalium's reductions within Dst, which serve integers and keep all of an FP32's bits.
#pragma once

#include <dojix/sfpu/integer/arithmetic.h>
#include <dojix/sfpu/lanes/layout.h>

namespace dojix::vector::lanes {

[[gnu::error("sfpu_reduce takes the columns of only one tile")]] void columns_of_a_block();

template <PoolType pool, DataFormat format>
struct Reduction {
  using T = integer::VectorOf<format>;
  static constexpr bool is_integer = is_integer_format(format), sums = pool == PoolType::SUM || pool == PoolType::AVG;
  static_assert(is_integer ? !is_byte_format(format) : format == DataFormat::Float32 || format == DataFormat::Float16_b,
                "sfpu_reduce takes only Float32, Float16_b, Int32, UInt32 and UInt16");

  static consteval Init setup() {
    if (is_integer) return sums ? Init::REDUCE_INT_SUM : Init::REDUCE_INT_EXTREME;
    if (sums) return pool == PoolType::SUM ? Init::REDUCE_SUM : Init::REDUCE_MEAN;
    return pool == PoolType::MAX ? Init::REDUCE_MAX : Init::REDUCE_MIN;
  }

  DOJIX_INLINE static T combine(T a, T b) {
    if constexpr (sums) return a + b;
    else if constexpr (pool == PoolType::MAX) return sfpi::max(a, b);
    else return sfpi::min(a, b);
  }

  // Of the vectors at place(first) and on. Floats are taken pairwise, for the least error, and integers in turn, for
  // the fewest registers.
  template <uint32_t count, uint32_t first = 0>
  [[gnu::flatten]] DOJIX_INLINE static T fold(auto&& place) {
    if constexpr (count == 1) {
      return integer::read<format>(place(first));
    } else {
      constexpr uint32_t split = is_integer ? count - 1 : count / 2;
      const T before = fold<split, first>(place);
      return combine(before, fold<count - split, first + split>(place));
    }
  }

  // Each lane's result over a tile's eight quads, or over a quad's four parts.
  DOJIX_INLINE static T down(uint32_t part) {
    return fold<TILE_QUADS>([=](uint32_t quad) { return dst_reg[vector_at(quad * QUAD) + part]; });
  }
  DOJIX_INLINE static T across(uint32_t tile) {
    return fold<std::size(PARTS)>([=](uint32_t part) { return vector_of(tile, PARTS[part]); });
  }

  // Over the 32 rows. An integer's is rounded toward zero.
  DOJIX_INLINE static T mean(T sum) {
    if constexpr (!is_integer) return sum * (1.0f / TILE);
    else if constexpr (format == DataFormat::Int32) return (sum + (sum >> 31 & (TILE - 1))) >> 5;
    else return sum >> 5;
  }

  DOJIX_INLINE static void columns(uint32_t dst) {
    launch<needing(setup())>(dst, [] {
      T a = down(PARTS[0]), b = down(PARTS[1]), c = down(PARTS[2]), d = down(PARTS[3]);
      subvec_transp(a, b, c, d);
      const T total = combine(combine(a, b), combine(c, d));
      a = b = c = d = pool == PoolType::AVG ? mean(total) : total;
      subvec_transp(a, b, c, d);
      v_if(lane_row() == 0) {
        integer::write<format>(dst_reg[PARTS[0]], a);
        integer::write<format>(dst_reg[PARTS[1]], b);
        integer::write<format>(dst_reg[PARTS[2]], c);
        integer::write<format>(dst_reg[PARTS[3]], d);
      } v_endif;
    });
  }

  // On silicon, a maximum or a minimum along the rows needs no init.
  DOJIX_INLINE static void rows(uint32_t dst, uint32_t tiles) {
    on_tiles<sums ? setup() : Init::PLAIN>(dst, tiles, [&] {
      each_quad(1, [&](uint32_t) {
        T total = across(0);
#pragma nounroll
        for (uint32_t tile = 1; tile < tiles; tile++) total = combine(total, across(tile));
#pragma unroll
        for (uint32_t distance = 1; distance < ROW_LANES; distance *= 2) {
          T other = total;
#pragma unroll
          for (uint32_t n = 0; n < distance; n++) other = subvec_shflror1(other);
          total = combine(total, other);
        }
        v_if(is_first_column()) { integer::write<format>(dst_reg[0], total); } v_endif;
      });
    });
  }
};

using IntegerSum = Reduction<PoolType::SUM, DataFormat::Int32>;

}  // namespace dojix::vector::lanes

namespace dojix::vector::api {

template <PoolType pool, DataFormat format, bool wide = DST_ACCUM_MODE>
ALWI void sfpu_reduce_init() {
  initialise<lanes::Reduction<pool, format>::setup()>();
}

// A reduction of rows takes a block of tiles, and leaves each row's result in its first tile.
template <PoolType pool, DataFormat format, ReduceDim dim = ReduceDim::REDUCE_COL, bool wide = DST_ACCUM_MODE>
ALWI void sfpu_reduce(uint32_t dst, uint32_t ct_dim = 1, uint32_t rt_dim = 1) {
  static_assert(dim == ReduceDim::REDUCE_COL || (dim == ReduceDim::REDUCE_ROW && pool != PoolType::AVG),
                "sfpu_reduce takes REDUCE_COL, or REDUCE_ROW with SUM, MAX or MIN");
  if constexpr (dim == ReduceDim::REDUCE_COL) {
    DOJIX_REQUIRE(ct_dim == 1 && rt_dim == 1, lanes::columns_of_a_block);
    lanes::Reduction<pool, format>::columns(dst);
  } else {
#pragma nounroll
    for (uint32_t row = 0; row < rt_dim; row++) lanes::Reduction<pool, format>::rows(dst + row * ct_dim, ct_dim);
  }
}

DOJIX_INIT(sfpu_sum_int)
// Row r of the first four gets the sum of the rows r, r + 4, r + 8 and so on.
template <auto...>
ALWI void sfpu_sum_int_col(uint32_t dst) {
  launch<NEEDS_NOTHING>(dst, [] {
#pragma unroll
    for (const uint32_t part : lanes::PARTS) dst_reg[part] = lanes::IntegerSum::down(part);
  });
}

// Each even column c of the first 16 gets the sum of the columns c, c + 1, c + 16 and c + 17.
template <auto...>
ALWI void sfpu_sum_int_row(uint32_t dst) {
  launch<NEEDS_NOTHING>(dst, [] { lanes::each_quad(1, [](uint32_t) { dst_reg[0] = lanes::IntegerSum::across(0); }); });
}

// As on silicon, it adds the next tile, whatever its other arguments say.
template <auto...>
ALWI void sfpu_add_int(uint32_t dst, uint32_t = 2, int32_t = 8) { add_int_tile(dst, dst + 1, dst); }

// As on silicon, it adds the first four rows.
DOJIX_INIT(sfpu_add_top_row)
template <DataFormat format>
ALWI void sfpu_add_top_row(uint32_t first, uint32_t second, uint32_t out) {
  static_assert(is_word_format(format), "sfpu_add_top_row takes only Float32, Int32 and UInt32");
  launch<NEEDS_NOTHING>(Tiles{first, second, out}, [&] {
#pragma unroll
    for (const uint32_t part : lanes::PARTS) {
      vector_of(out, part) = integer::read<format>(vector_of(first, part)) + integer::read<format>(vector_of(second, part));
    }
  });
}

}  // namespace dojix::vector::api
