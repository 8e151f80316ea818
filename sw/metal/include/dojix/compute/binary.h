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
constexpr MatrixOp matrix_op() {
  static_assert(op == ELWADD || op == ELWSUB || op == ELWMUL, "an element-wise operation adds, subtracts or multiplies");
  return op == ELWADD ? MatrixOp::ADD : op == ELWSUB ? MatrixOp::SUBTRACT : MatrixOp::MULTIPLY;
}

// `row` is the one that a broadcast of a row repeats. A product always adds to Dst, as on silicon.
template <EltwiseBinaryType op, BroadcastType type>
DOJIX_INLINE void binary(uint32_t cb_a, uint32_t cb_b, uint32_t index_a, uint32_t index_b, uint32_t dst, uint32_t row = 0) {
  constexpr Setup setup = binary_setup(op, type);
  if (on_unpack && row >= TILE) [[unlikely]] raise(Cause::ASSERTION);
  unpack<Src::A, setup>(cb_a, index_a, Use::ARITHMETIC);
  unpack<Src::B, through_b(setup)>(cb_b, index_b, Use::ARITHMETIC, {.broadcast = broadcast_of(type), .row = row % TILE});
  matrix<setup>(dst, {
      .op = matrix_op<op>(),
      .free = FREE_BOTH,
      .last_phase = LAST_PHASE,
      .overwrite = op != ELWMUL && !sums_add_to_dst,
      .integer = are_integers(cb_a, cb_b),
  });
}

// Dst is the first operand with DEST_TO_SRCA, and the second with DEST_TO_SRCB. The result replaces it.
template <EltwiseBinaryType op, EltwiseBinaryReuseDestType reuse>
DOJIX_INLINE void binary_with_dst(uint32_t cb, uint32_t index, uint32_t dst) {
  static_assert(reuse != EltwiseBinaryReuseDestType::NONE, "choose DEST_TO_SRCA or DEST_TO_SRCB");
  constexpr Setup setup = reuse_setup(op, reuse);
  constexpr bool dst_first = reuse == EltwiseBinaryReuseDestType::DEST_TO_SRCA;
  if (on_unpack && is_integer(buffer(cb).format)) [[unlikely]] raise(Cause::BAD_FORMAT, cb);
  unpack<dst_first ? Src::B : Src::A, through_b(setup, dst_first)>(cb, index, Use::ARITHMETIC);
  matrix<setup>(dst, {.op = dst_first ? MatrixOp::STASH_A : MatrixOp::STASH_B, .cut = dst_first ? src_a_cut : src_b_cut});
  matrix<setup>(dst, {
      .op = matrix_op<op>(),
      .free = dst_first ? FREE_B : FREE_A,
      .last_phase = LAST_PHASE,
      .overwrite = true,
      .stashed = {.a = dst_first, .b = !dst_first},
  });
}

}  // namespace dojix::compute
