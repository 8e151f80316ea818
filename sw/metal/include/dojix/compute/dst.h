// Passes Dst between the math and pack processors.
#pragma once

#include <dojix/compute/tiles.h>

namespace dojix::compute {

DOJIX_INLINE void acquire() {
  if constexpr (on_math) command<Group::MATH, MathOp::ACQUIRE>();
}

DOJIX_INLINE void commit() {
  if constexpr (on_math) command<Group::MATH, MathOp::COMMIT>();
}

DOJIX_INLINE void await_commit() {
  if constexpr (on_pack) command<Group::PACK, DrainOp::WAIT>();
}

DOJIX_INLINE void release() {
  if constexpr (on_pack) command<Group::PACK, DrainOp::RELEASE>();
}

}  // namespace dojix::compute
