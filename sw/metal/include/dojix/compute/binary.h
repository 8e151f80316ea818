// Element-wise arithmetic on a tile in Src A and another.
#pragma once

#include <api/compute/common_globals.h>

namespace dojix::compute {

DOJIX_INLINE constexpr Broadcast broadcast_of(BroadcastType type) {
  return type == COL ? Broadcast::COLUMN : type == ROW ? Broadcast::ROW : type == SCALAR ? Broadcast::SCALAR : Broadcast::NONE;
}

constexpr Setup binary_setup(EltwiseBinaryType op, BroadcastType type) { return {Routine::BINARY, uint32_t(op << 2 | type)}; }

constexpr Setup reuse_setup(EltwiseBinaryType op, EltwiseBinaryReuseDestType reuse) {
  return {Routine::REUSE_DST, op << 2 | uint32_t(reuse)};
}

static bool sums_add_to_dst;

// Gives the setup for it.
DOJIX_INLINE Setup choose_binary(EltwiseBinaryType op, BroadcastType type, bool acc_to_dest = false) {
  if constexpr (on_math) sums_add_to_dst = acc_to_dest && op != ELWMUL;
  return binary_setup(op, type);
}

template <EltwiseBinaryType op>
DOJIX_INLINE constexpr vector::Operation arithmetic(vector::Operand a, vector::Operand b) {
  static_assert(op == ELWADD || op == ELWSUB || op == ELWMUL, "an element-wise operation adds, subtracts or multiplies");
  return op == ELWADD ? vector::add(a, b) : op == ELWSUB ? vector::sub(a, b) : vector::mul(a, b);
}

// `left` and `right` are the second operand for each column of faces. A product always adds to Dst, as on silicon.
template <EltwiseBinaryType op, BroadcastType type>
DOJIX_INLINE void combine(uint32_t dst, vector::Operand left, vector::Operand right) {
  using namespace vector;
  const bool adds_to_dst = sums_add_to_dst;
  begin<binary_setup(op, type)>(dst);
#pragma unroll
  for (uint32_t index = 0; index < FACES; index++) {
    const Face face{index};
    const Operand b = index % 2 ? right : left;
    const Free free = after(index, FREE_BOTH);
    if (op == ELWMUL) {
      face.set(DST, vector::fma(SRC_A, b, DST).freeing(free));
    } else if (adds_to_dst) {
      face.set(R2, arithmetic<op>(SRC_A, b).freeing(free));
      face.set(DST, vector::add(R2, DST));
    } else {
      face.set(DST, arithmetic<op>(SRC_A, b).freeing(free));
    }
  }
}

template <EltwiseBinaryType op, BroadcastType type>
DOJIX_INLINE void binary(uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst) {
  constexpr Setup setup = binary_setup(op, type);
  unpack<Src::A, setup>(cb_a, index_a, Use::ARITHMETIC);
  unpack<Src::B, through_b(setup)>(cb_b, index_b, Use::ARITHMETIC, {.broadcast = broadcast_of(type)});
  combine<op, type>(dst, vector::SRC_B, vector::SRC_B);
}

// Dst is the first operand with DEST_TO_SRCA, and the second with DEST_TO_SRCB. The result replaces it.
template <EltwiseBinaryType op, EltwiseBinaryReuseDestType reuse>
DOJIX_INLINE void binary_with_dst(uint32_t cb, uint32_t index, uint32_t dst) {
  using namespace vector;
  static_assert(reuse != EltwiseBinaryReuseDestType::NONE, "choose DEST_TO_SRCA or DEST_TO_SRCB");
  constexpr bool dst_first = reuse == EltwiseBinaryReuseDestType::DEST_TO_SRCA;
  constexpr Operation result = dst_first ? arithmetic<op>(DST, SRC_A) : arithmetic<op>(SRC_A, DST);
  unpack<Src::A, through_b(reuse_setup(op, reuse), dst_first)>(cb, index, Use::ARITHMETIC);
  begin<reuse_setup(op, reuse)>(dst);
#pragma unroll
  for (uint32_t face = 0; face < FACES; face++) Face{face}.set(DST, result.freeing(after(face, FREE_A)));
}

// The unpacker broadcasts only row 0. For another, each face's row is swapped to the top and spread from there.
template <EltwiseBinaryType op>
DOJIX_INLINE void binary_with_row(uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst,
                                  uint32_t row) {
  using namespace vector;
  unpack<Src::A, binary_setup(op, ROW)>(cb_a, index_a, Use::ARITHMETIC);
  unpack<Src::B, through_b(binary_setup(op, ROW))>(cb_b, index_b, Use::ARITHMETIC);
  if (on_math && row >= TILE) raise(Cause::ASSERTION);
#pragma unroll
  for (uint32_t side = 0; side < 2; side++) {
    const Face face{row / FACE % 2 * 2 + side};
    const Operand x = reg(side);
    face.set(x, SRC_B);
    for (uint32_t bit = COLUMN_BITS; bit < ELEMENT_BITS; bit++) {
      if (row << COLUMN_BITS >> bit & 1) face.set(x, x.swapped(bit));
    }
    face.set(x, vector::copy(x).keeping(Keep::ROW));
    fold<vector::bit_or>(x, COLUMN_BITS, ELEMENT_BITS);
  }
  combine<op, ROW>(dst, R0, R1);
}

}  // namespace dojix::compute
