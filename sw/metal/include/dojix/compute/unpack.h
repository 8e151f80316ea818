// Brings tiles into the Src registers, and from there into Dst. Every processor runs each function, for its part.
#pragma once

#include <dojix/compute/matrix.h>

namespace dojix::compute {

enum class Src { A, B };

template <Src src, Setup setup>
DOJIX_INLINE void unpack(Tile tile, View view = {}) {
  command<Group::UNPACK, src, needing(setup)>(tile.address, unpack_options(tile, view));
}

template <Src src, Setup setup>
DOJIX_INLINE void unpack(uint32_t cb, uint32_t index, Use use, View view = {}) {
  if constexpr (on_unpack) unpack<src, setup>(tile_at(cb, read_pointer(cb), index, use), view);
}

// Moves a tile of `cb` from Src A to Dst. A card moves floats into a 32-bit Dst by adding zero to them, and so it
// does in a broadcast of a column or a scalar. Otherwise all but v0.81's `copy_tile` only flush denormals.
template <Setup setup>
DOJIX_INLINE void move_to_dst(uint32_t cb, uint32_t dst, Use use = Use::MOVE, Broadcast broadcast = Broadcast::NONE) {
  const DataFormat format = buffer(cb).format;
  const bool is_exact = is_integer(format) || (is_word_format(format) && cut_of(cb, use) == Cut::WHOLE);
  const bool adds_zero = broadcast == Broadcast::NONE ? DST_ACCUM_MODE : broadcast != Broadcast::ROW;
  const bool flushes = adds_zero || DOJIX_RELEASE == 67 || setup.routine != Routine::COPY;
  const MatrixInstruction move{.op = MatrixOp::MOVE, .free = FREE_A, .flush = flushes && !is_exact, .no_nan = adds_zero && !is_exact};
  if (adds_zero && !DST_ACCUM_MODE && format == DataFormat::Tf32) {
    // Only here does that sum round, which a move cannot do. The zeros are a blank tile, by way of Src B's stash.
    matrix<setup>(dst, {.op = MatrixOp::BLANK});
    matrix<setup>(dst, {.op = MatrixOp::STASH_B});
    matrix<setup>(dst, {.op = MatrixOp::ADD, .free = FREE_A, .stashed = FREE_B});
    return;
  }
  // A card can unpack 32-bit tiles straight to Dst, whatever its math unit is programmed for.
  if (is_word_format(format) && use == Use::MOVE) {
    matrix<Setup{}>(dst, move);
  } else {
    matrix<setup>(dst, move);
  }
}

template <Setup unpacks, Setup moves = unpacks>
DOJIX_INLINE void load(uint32_t cb, uint32_t index, uint32_t dst, View view = {}) {
  unpack<Src::A, unpacks>(cb, index, Use::MOVE, view);
  move_to_dst<moves>(cb, dst, Use::MOVE, view.broadcast);
}

// What `copy_tile` does. The unpacker transposes whole tiles, so half of a transpose needs an exchange of faces.
static bool copies_transposed, copies_exchanged;

// Gives the setup for it.
DOJIX_INLINE Setup choose_copies(bool of_faces, bool within_faces) {
  if constexpr (on_unpack) {
    copies_transposed = within_faces;
    copies_exchanged = of_faces != within_faces;
  }
  return {Routine::COPY, uint32_t(of_faces) | within_faces << 1};
}

}  // namespace dojix::compute
