// Runs code on tiles of Dst, from the math processor or the pack processor.
#pragma once

#include <dojix/sfpi/parameters.h>
#include <dojix/sfpu/modes.h>
#include <sfpi.h>

namespace dojix::vector {

constexpr uint32_t FACE_VECTORS = 8, TILE_VECTORS = FACES * FACE_VECTORS;

// The tiles that a launch reaches through `vector_of`.
template <size_t count>
struct Tiles {
  uint32_t numbers[count];
};
template <typename... Numbers>
Tiles(Numbers...) -> Tiles<sizeof...(Numbers)>;

DOJIX_INLINE auto vector_of(uint32_t tile, uint32_t index) { return sfpi::dst_reg[tile * TILE_VECTORS + index]; }

// Makes `dst_reg[0]` the first vector of a tile.
DOJIX_INLINE void set_offset(uint32_t tile) {
  TT_SETC16(DEST_TARGET_REG_CFG_MATH_Offset_ADDR32, tile % 16 * TILE_VECTORS * sfpi::SFP_DESTREG_STRIDE);
}

// Faults unless the kernel has both tiles, and tells the host which function is starting.
template <uint32_t tagged = 0>
DOJIX_INLINE void check_tiles(uint32_t a, uint32_t b) {
  if constexpr (processor == Processor::PACK) command<Group::PACK, DrainOp::TILES, tagged>(a, b);
  else command<Group::MATH, MathOp::TILES, tagged>(a, b);
}

template <uint32_t tagged>
DOJIX_INLINE void start(uint32_t tile) {
  check_tiles<tagged>(tile, tile);
  set_offset(tile);
  DOJIX_PLACEHOLDER("launch", 0);
}

template <uint32_t tagged, size_t count>
DOJIX_INLINE void start(Tiles<count> tiles) {
  static_assert(count <= 4);
  check_tiles<tagged>(tiles.numbers[0], tiles.numbers[count - 1]);
  if constexpr (count > 2) check_tiles(tiles.numbers[1], tiles.numbers[count - 2]);
  set_offset(0);
  DOJIX_PLACEHOLDER("launch", 0);
}

DOJIX_INLINE void next_face() {
  ckernel::math::inc_dst_addr<FACE / 2>();
  ckernel::math::inc_dst_addr<FACE / 2>();
}

// `where` is one tile's number, which `dst_reg` then starts at, or some `Tiles`. Only the processor `on` does anything.
template <uint32_t tagged, Processor on = Processor::MATH>
[[gnu::flatten]] DOJIX_INLINE void launch(auto where, auto&& body) {
  if constexpr (processor == on) {
    start<tagged>(where);
    body();
    ckernel::math::clear_dst_reg_addr();
  }
}

// Runs `body` with the counter at each face of `mode`.
[[gnu::flatten]] DOJIX_INLINE void for_faces(int mode, auto&& body) {
  using ckernel::VectorMode;
  const uint32_t faces = mode == VectorMode::RC ? FACES : mode == VectorMode::R || mode == VectorMode::C ? 2 : 1;
#pragma nounroll
  for (uint32_t face = 0; face < faces; face++) {
    body();
    if (faces > 1) next_face();
    if (mode == VectorMode::C) next_face();
  }
}

template <uint32_t tagged, Processor on = Processor::MATH>
DOJIX_INLINE void each_face(auto where, auto&& body, int mode = ckernel::VectorMode::RC) {
  launch<tagged, on>(where, [&] { for_faces(mode, body); });
}

// Runs `body(n)` for each vector `dst_reg[n]` of a face. The compiler interleaves `together` of them, each with its own code.
template <uint32_t together>
[[gnu::flatten]] DOJIX_INLINE void for_vectors(auto&& body) {
#pragma nounroll
  for (uint32_t first = 0; first < FACE_VECTORS; first += together) {
#pragma unroll
    for (uint32_t n = 0; n < together; n++) body(n);
    if constexpr (together < FACE_VECTORS) sfpi::dst_reg += together;
  }
}

// Replaces each vector x of a tile, read as a `T`, by f(x).
template <uint32_t tagged, Processor on = Processor::MATH, typename T = sfpi::vFloat, uint32_t together = FACE_VECTORS>
DOJIX_INLINE void each_vector(uint32_t tile, auto&& f, int mode = ckernel::VectorMode::RC) {
  each_face<tagged, on>(tile, [&] {
    for_vectors<together>([&] [[gnu::flatten]] (uint32_t n) { sfpi::dst_reg[n] = f(T(sfpi::dst_reg[n])); });
  }, mode);
}

// The last tile takes f of the others' vectors.
template <uint32_t tagged, Processor on = Processor::MATH, typename T = sfpi::vFloat, uint32_t together = FACE_VECTORS,
          size_t count>
DOJIX_INLINE void each_vector(Tiles<count> tiles, auto&& f, int mode = ckernel::VectorMode::RC) {
  const auto one = [&]<size_t... inputs> [[gnu::always_inline, gnu::flatten]] (uint32_t n, std::index_sequence<inputs...>) {
    vector_of(tiles.numbers[count - 1], n) = f(T(vector_of(tiles.numbers[inputs], n))...);
  };
  each_face<tagged, on>(tiles, [&] {
    for_vectors<together>([&](uint32_t n) { one(n, std::make_index_sequence<count - 1>()); });
  }, mode);
}

}  // namespace dojix::vector
