// Brings tiles into the Src registers, and from there into Dst. Every processor runs each function, for its part.
#pragma once

#include <dojix/compute/tiles.h>

namespace dojix::compute {

enum class Src { A, B };
constexpr Free FREE_A{.a = true}, FREE_BOTH{.a = true, .b = true};

// How the unpacker changes a tile.
struct View {
  bool transpose = false;
  Broadcast broadcast = Broadcast::NONE;
  Part part = Part::WHOLE;
  bool by_face = false, exchange = false;
};

template <Src src, Setup setup>
DOJIX_INLINE void unpack(Tile tile, View view = {}) {
  const UnpackOptions options{tile.format, view.transpose, view.broadcast, view.part, tile.stride, view.by_face, view.exchange};
  command<Group::UNPACK, src, needing(setup)>(tile.address, options.bits() | tile.cb << BUFFER_SHIFT);
}

template <Src src, Setup setup>
DOJIX_INLINE void unpack(uint32_t cb, uint32_t index, Use use, View view = {}) {
  if constexpr (on_unpack) unpack<src, setup>(tile_at(cb, read_pointer(cb), index, use), view);
}

// The last face frees the Srcs.
DOJIX_INLINE constexpr Free after(uint32_t face, Free srcs) { return face == FACES - 1 ? srcs : Free{}; }

// Moves Src A to the tile of Dst that was chosen.
DOJIX_INLINE void move_to_dst() {
  using namespace vector;
#pragma unroll
  for (uint32_t face = 0; face < FACES; face++) Face{face}.set(DST, copy(SRC_A).freeing(after(face, FREE_A)));
}

template <Setup unpacks, Setup moves = unpacks>
DOJIX_INLINE void load(uint32_t cb, uint32_t index, uint32_t dst, View view = {}) {
  unpack<Src::A, unpacks>(cb, index, Use::MOVE, view);
  // A card can unpack 32-bit tiles straight to Dst, whatever its math unit is programmed for.
  if (is_word_format(buffer(cb).format)) {
    begin<Setup{}>(dst);
  } else {
    begin<moves>(dst);
  }
  move_to_dst();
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
