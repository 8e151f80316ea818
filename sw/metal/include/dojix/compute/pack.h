// Takes tiles from Dst to the circular buffers.
#pragma once

#include <dojix/compute/dst.h>

namespace dojix::compute {

constexpr uint32_t count_buffers() {
  uint32_t count = BUFFERS;
  while (count > 1 && !buffers[count - 1].pages) count--;
  return count;
}

// The pages packed into each buffer since its last push. The last entry stands for every buffer that is missing.
constexpr uint32_t BUFFERS_IN_USE = count_buffers();
static uint32_t packed_pages[BUFFERS_IN_USE + 1];
static Relu packs_relu;
// An FP32 word.
static uint32_t relu_threshold;
static bool packs_by_adding;
static Keep packs_kept;
// Whether it adds only because a long init has v0.67's meaning.
static bool adding_in_doubt;
// How many more tiles than one each pack takes.
static uint32_t extra_packs;

DOJIX_INLINE uint32_t& pages_packed(uint32_t cb) { return packed_pages[cb < BUFFERS_IN_USE ? cb : BUFFERS_IN_USE]; }

// The index of the first of the next `count` pages.
DOJIX_INLINE uint32_t next_pages(uint32_t cb, uint32_t count) {
  if constexpr (!on_pack) return 0;
  return (pages_packed(cb) += count) - count;
}

DOJIX_INLINE void init_packer(Setup setup, Formats formats = {}) {
  set_pack(setup, formats);
  if constexpr (on_pack) extra_packs = 0;
}

DOJIX_INLINE void set_adding(bool adds) {
  if constexpr (on_pack) {
    packs_by_adding = adds;
    adding_in_doubt = false;
  }
}

// For the long inits that v0.81 still has, and in which it ends adding to L1.
DOJIX_INLINE void doubt_adding() {
  if (on_pack && DOJIX_RELEASE > 67 && packs_by_adding) {
    adding_in_doubt = true;
    note_switch(Switch::ADDING_KEPT);
  }
}

DOJIX_INLINE void reset_packer() {
  if constexpr (on_pack) {
    packs_relu = Relu::NONE;
    packs_kept = Keep::ALL;
  }
}

// From now on the packer writes zeros but for what is kept, in every tile.
DOJIX_INLINE void set_mask(Keep keep, bool by_reduction = false) {
  if constexpr (on_pack) {
    packs_kept = keep;
    note(Note::REDUCE_MASK, uint32_t(keep), by_reduction);
  }
}

// `bits` is an FP16 if that is what Dst holds, and otherwise a BF16.
DOJIX_INLINE void set_relu(Relu relu, uint32_t bits) {
  if constexpr (on_pack) {
    constexpr uint32_t FP16_EXPONENT = 0x7C00, REBIAS = (127 - 15) << 23;
    packs_relu = relu;
    relu_threshold = bits << 16;
    if (floats_are_fp16 && !DST_ACCUM_MODE) relu_threshold = bits & FP16_EXPONENT ? (bits << 13) + REBIAS : 0;
  }
}

template <Setup setup>
DOJIX_INLINE void write(uint32_t dst, Tile tile) {
  if (packs_by_adding && !is_summed_format(tile.format)) [[unlikely]] raise(Cause::BAD_FORMAT, tile.cb);
  if (adding_in_doubt) note_switch(Switch::ADDS_IN_DOUBT);
  if (packs_relu > Relu::ZERO) command<Group::CONTROL, Control::HOLD>(relu_threshold);
  const PackOptions options{
      // From a 16-bit Dst a card takes even Float32 through its rounding stage, which leaves no −0, subnormal or NaN.
      .format = !DST_ACCUM_MODE && tile.format == DataFormat::Float32 ? DataFormat::Tf32 : tile.format,
      .height = tile.shape.height,
      .narrow = tile.shape.narrow,
      .stride = tile.stride,
      .precise = bfp8_pack_precise,
      .relu = packs_relu,
      .keep = packs_kept,
      .accumulate = packs_by_adding,
  };
  command<Group::PACK, PACK_WRITE, needing(setup)>(tile.address, options.bits() | tile.cb << BUFFER_SHIFT);
  command<Group::PACK, DrainOp::SEND>(dst);
}

template <Setup setup = Setup{Routine::PACK_TILES}>
DOJIX_INLINE void pack(uint32_t dst, uint32_t cb, uint32_t index) {
  if constexpr (on_pack) {
    // A card has room for only one tile's exponents.
    if (extra_packs && block_bits(buffer(cb).format)) raise(Cause::BAD_FORMAT, cb);
    for (uint32_t n = 0; n <= extra_packs; n++) {
      write<setup>(dst + n, tile_at(cb, write_pointer(cb), index + n, Use::MOVE));
    }
  }
}

// Into a tile's rows, `width` tiles long, that start `page` pages after the write pointer.
template <Setup setup>
DOJIX_INLINE void pack_into_rows(uint32_t dst, uint32_t cb, uint32_t page, uint32_t column, uint32_t width, TileShape shape) {
  if constexpr (on_pack) {
    write<setup>(dst, tile_in_rows(cb, write_pointer(cb) + page * buffer(cb).page_size, column, width, shape));
  }
}

template <Setup setup>
DOJIX_INLINE void pack_into_rows(uint32_t dst, uint32_t cb, uint32_t page, uint32_t column, uint32_t width) {
  pack_into_rows<setup>(dst, cb, page, column, width, tile_shape(cb));
}

}  // namespace dojix::compute
