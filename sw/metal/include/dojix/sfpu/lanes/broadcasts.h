// Metalium's arithmetic in Dst between a tile and another's first column, row or element, and between neighbours.
#pragma once

#include <dojix/sfpu/lanes/layout.h>

namespace dojix::vector::lanes {

// Each lane takes the first one of its row of lanes.
DOJIX_INLINE vFloat first_column(vFloat x) {
  v_if(!is_first_column()) {
#pragma unroll
    for (uint32_t n = 1; n < ROW_LANES; n++) x = subvec_shflror1(x);
  } v_endif;
  return x;
}

// Each row of lanes takes the first, in both vectors.
DOJIX_INLINE void first_rows(vFloat& x, vFloat& y) {
  vFloat x1 = x, x2 = x, x3 = x, y1 = y, y2 = y, y3 = y;
  subvec_transp(x, x1, x2, x3, y, y1, y2, y3);
}

// Runs body(part) on the four parts of the quad at `dst_reg[0]`.
[[gnu::flatten]] DOJIX_INLINE void each_part(auto&& body) {
#pragma unroll
  for (const uint32_t part : PARTS) body(part);
}

template <EltwiseBinaryType op>
DOJIX_INLINE void combine_into(const auto& place, vFloat y) {
  const vFloat x = place;
  place = op == EltwiseBinaryType::ELWADD ? x + y : op == EltwiseBinaryType::ELWSUB ? x - y : x * y;
}

// Runs body(part, normalise) on each vector, where `normalise` uses the first columns of the last two tiles.
template <size_t count>
[[gnu::flatten]] DOJIX_INLINE void normalise_rows(Tiles<count> tiles, auto&& body) {
  launch<needing(Init::BROADCAST_COLUMN)>(tiles, [&] {
    each_quad(1, [&](uint32_t) {
      const vFloat mean = first_column(vector_of(tiles.numbers[count - 2], 0));
      const vFloat scale = first_column(vector_of(tiles.numbers[count - 1], 0));
      const auto normalise = [&] [[gnu::always_inline]] (vFloat x) { return (x - mean) * scale; };
      each_part([&](uint32_t part) { body(part, normalise); });
    });
  });
}

consteval Init broadcast_setup(BroadcastType type) { return type == BroadcastType::COL ? Init::BROADCAST_COLUMN : Init::PLAIN; }

}  // namespace dojix::vector::lanes

namespace dojix::vector::api {

template <BroadcastType type>
ALWI void sfpu_bcast_init() { initialise<lanes::broadcast_setup(type)>(); }

template <BroadcastType type, EltwiseBinaryType op, bool wide = DST_ACCUM_MODE>
ALWI void sfpu_bcast(uint32_t data, uint32_t operand) {
  using namespace lanes;
  static_assert(type == BroadcastType::COL || type == BroadcastType::ROW, "sfpu_bcast takes only COL and ROW");
  launch<needing(broadcast_setup(type))>(Tiles{data, operand}, [&] {
    if constexpr (type == BroadcastType::COL) {
      each_quad(1, [&](uint32_t) {
        const vFloat column = first_column(vector_of(operand, 0));
        each_part([&](uint32_t part) { combine_into<op>(vector_of(data, part), column); });
      });
    } else {
      vFloat a = vector_of(operand, PARTS[0]), b = vector_of(operand, PARTS[1]);
      vFloat c = vector_of(operand, PARTS[2]), d = vector_of(operand, PARTS[3]);
      subvec_transp(a, b, c, d);
      b = c = d = a;
      subvec_transp(a, b, c, d);
      each_quad(1, [&](uint32_t) {
        combine_into<op>(vector_of(data, PARTS[0]), a);
        combine_into<op>(vector_of(data, PARTS[1]), b);
        combine_into<op>(vector_of(data, PARTS[2]), c);
        combine_into<op>(vector_of(data, PARTS[3]), d);
      });
    }
  });
}

#define DOJIX_BROADCAST(name, type, op)                                 \
  DOJIX_INIT_WITH(name, lanes::broadcast_setup(BroadcastType::type))    \
  template <bool wide = DST_ACCUM_MODE>                                 \
  ALWI void name(uint32_t data, uint32_t operand) { sfpu_bcast<BroadcastType::type, EltwiseBinaryType::op, wide>(data, operand); }
DOJIX_INIT_WITH(sfpu_bcast_col, Init::BROADCAST_COLUMN)
DOJIX_BROADCAST(sfpu_add_bcast_col, COL, ELWADD)
DOJIX_BROADCAST(sfpu_sub_bcast_col, COL, ELWSUB)
DOJIX_BROADCAST(sfpu_mul_bcast_col, COL, ELWMUL)
DOJIX_INIT(sfpu_bcast_row)
DOJIX_BROADCAST(sfpu_add_bcast_row, ROW, ELWADD)
DOJIX_BROADCAST(sfpu_sub_bcast_row, ROW, ELWSUB)
DOJIX_BROADCAST(sfpu_mul_bcast_row, ROW, ELWMUL)
#undef DOJIX_BROADCAST

// These give (data - mean) × scale.
template <auto...>
ALWI void sfpu_normalize_bcast_col(uint32_t data, uint32_t mean, uint32_t scale) {
  lanes::normalise_rows(Tiles{data, mean, scale}, [&](uint32_t part, auto normalise) {
    vector_of(data, part) = normalise(vector_of(data, part));
  });
}

template <auto...>
ALWI void sfpu_normalize_bcast_col_two_tiles(uint32_t first, uint32_t second, uint32_t mean, uint32_t scale) {
  lanes::normalise_rows(Tiles{first, second, mean, scale}, [&](uint32_t part, auto normalise) {
    const vFloat x = vector_of(first, part), y = vector_of(second, part);
    vector_of(first, part) = normalise(x);
    vector_of(second, part) = normalise(y);
  });
}

template <auto...>
ALWI void sfpu_residual_normalize_bcast_col(uint32_t data, uint32_t residual, uint32_t mean, uint32_t scale) {
  lanes::normalise_rows(Tiles{data, residual, mean, scale}, [&](uint32_t part, auto normalise) {
    vector_of(data, part) = normalise(vFloat(vector_of(data, part)) + vFloat(vector_of(residual, part)));
  });
}

DOJIX_INIT(sfpu_normalize_bcast_scalar)
template <auto...>
ALWI void sfpu_normalize_bcast_scalar(uint32_t data, uint32_t means, uint32_t scales) {
  launch<NEEDS_NOTHING>(Tiles{data, means, scales}, [&] {
    vFloat mean = lanes::first_column(vector_of(means, 0)), scale = lanes::first_column(vector_of(scales, 0));
    lanes::first_rows(mean, scale);
    lanes::each_quad(1, [&](uint32_t) {
      lanes::each_part([&](uint32_t part) { vector_of(data, part) = (vFloat(vector_of(data, part)) - mean) * scale; });
    });
  });
}

// Multiplies by i, where the even columns are real parts and the odd ones imaginary.
DOJIX_INIT(alt_complex_rotate90_tile)
template <auto...>
ALWI void alt_complex_rotate90_tile(uint32_t dst) {
  each_face<NEEDS_NOTHING>(dst, [] {
#pragma unroll
    for (uint32_t n = 0; n < FACE_VECTORS; n += 2) {
      const vFloat real = dst_reg[n], imaginary = dst_reg[n + 1];
      dst_reg[n] = -imaginary;
      dst_reg[n + 1] = real;
    }
  });
}

}  // namespace dojix::vector::api
