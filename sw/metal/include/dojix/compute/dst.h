// Passes Dst between the math and pack processors.
#pragma once

#include <dojix/compute/tiles.h>

namespace dojix::compute {

// On silicon the packer writes zeros around a reduction's result until `reduce_uninit`, whatever a later function
// made of them in Dst. Here the math processor clears them before it hands Dst over. This has a `Keep` for each
// tile. A kernel with no reduction never sets it, so none of this is compiled.
static uint32_t reduced_tiles;
constexpr uint32_t KEEP_BITS = 2, KEEP_MASK = (1 << KEEP_BITS) - 1;

DOJIX_INLINE void note_reduced(uint32_t dst, Keep keep) {
  const uint32_t shift = dst * KEEP_BITS % 32;
  if constexpr (on_math) reduced_tiles = (reduced_tiles & ~(KEEP_MASK << shift)) | uint32_t(keep) << shift;
}

DOJIX_INLINE void forget_reduced() {
  if constexpr (on_math) reduced_tiles = 0;
}

[[gnu::noinline]] static void keep_only(uint32_t keeps) {
  using namespace vector;
  for (uint32_t dst = 0; keeps; dst++, keeps >>= KEEP_BITS) {
    const Keep keep = Keep(keeps & KEEP_MASK);
    if (keep == Keep::ALL) continue;
    choose_tiles(dst, dst);
    Face{0}.set(DST, copy(DST).keeping(keep));
    Face{1}.set(DST, copy(keep == Keep::ROW ? DST : ZERO).keeping(keep));
    Face{2}.set(DST, copy(keep == Keep::COLUMN ? DST : ZERO).keeping(keep));
    Face{3}.set(DST, ZERO);
  }
}

DOJIX_INLINE void mask_reduced() {
  if (on_math && reduced_tiles) keep_only(reduced_tiles);
  forget_reduced();
}

DOJIX_INLINE void acquire() {
  if constexpr (on_math) command<Group::MATH, MathOp::ACQUIRE>();
}

DOJIX_INLINE void commit() {
  mask_reduced();
  if constexpr (on_math) command<Group::MATH, MathOp::COMMIT>();
}

DOJIX_INLINE void await_commit() {
  if constexpr (on_pack) command<Group::PACK, DrainOp::WAIT>();
}

DOJIX_INLINE void release() {
  if constexpr (on_pack) command<Group::PACK, DrainOp::RELEASE>();
}

}  // namespace dojix::compute
