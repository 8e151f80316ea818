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
static bool packs_relu, packs_by_adding;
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
    packs_relu = false;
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

template <Setup setup>
DOJIX_INLINE void write(uint32_t dst, Tile tile) {
  // From a 16-bit Dst a card takes even Float32 through its rounding stage, which leaves no −0, subnormal or NaN.
  const DataFormat format = !DST_ACCUM_MODE && tile.format == DataFormat::Float32 ? DataFormat::Tf32 : tile.format;
  const PackOptions options{format, bfp8_pack_precise, packs_relu, tile.stride, packs_kept};
  command<Group::PACK, PACK_WRITE, needing(setup)>(tile.address, options.bits() | tile.cb << BUFFER_SHIFT);
  command<Group::PACK, DrainOp::SEND>(dst);
}

// One element of a 32-bit word, in the top bits of `old` and `more`.
static inline uint32_t sum_of(uint32_t old, uint32_t more) {
  const float sum = __builtin_bit_cast(float, old) + __builtin_bit_cast(float, more);
  const uint32_t word = __builtin_bit_cast(uint32_t, sum);
  return word << 1 > 0xFF000000 ? 0x7FC00000 : word;
}

static inline uint32_t sum_of_words(uint32_t old, uint32_t more, DataFormat format) {
  constexpr uint32_t TOP = 0xFFFF0000, HALF = 0x8000;
  if (is_integer(format)) return old + more;
  if (is_word_format(format)) return sum_of(old, more);
  return ((sum_of(old & TOP, more & TOP) + HALF) & TOP) | (sum_of(old << 16, more << 16) + HALF) >> 16;
}

[[gnu::section(".saved_tile")]] static uint32_t saved_tile[TILE * TILE];

[[gnu::noinline]] static void save_tile(uint32_t address, DataFormat format) {
  const uint32_t* const words = reinterpret_cast<uint32_t*>(address);
  const uint32_t count = tile_bytes(format) / sizeof(uint32_t);
  fenced_command<Group::CONTROL, Control::FINISH>();
  for (uint32_t i = 0; i < count; i++) saved_tile[i] = words[i];
  compiler_fence();
}

[[gnu::noinline]] static void add_saved_tile(uint32_t address, DataFormat format) {
  uint32_t* const words = reinterpret_cast<uint32_t*>(address);
  const uint32_t count = tile_bytes(format) / sizeof(uint32_t);
  fenced_command<Group::CONTROL, Control::FINISH>();
  for (uint32_t i = 0; i < count; i++) words[i] = sum_of_words(saved_tile[i], words[i], format);
}

template <Setup setup>
DOJIX_INLINE void write_or_add(uint32_t dst, Tile tile) {
  if (!packs_by_adding) return write<setup>(dst, tile);
  if (block_bits(tile.format)) return raise(Cause::BAD_FORMAT, tile.cb);
  if (adding_in_doubt) note_switch(Switch::ADDS_IN_DOUBT);
  // The packer cannot read L1, so the pack processor saves the old tile and adds it back, an element at a time.
  await_commit();
  save_tile(tile.address, tile.format);
  write<setup>(dst, tile);
  add_saved_tile(tile.address, tile.format);
}

template <Setup setup = Setup{Routine::PACK_TILES}>
DOJIX_INLINE void pack(uint32_t dst, uint32_t cb, uint32_t index) {
  if constexpr (on_pack) {
    // A card has room for only one tile's exponents.
    if (extra_packs && block_bits(buffer(cb).format)) raise(Cause::BAD_FORMAT, cb);
    for (uint32_t n = 0; n <= extra_packs; n++) {
      write_or_add<setup>(dst + n, tile_at(cb, write_pointer(cb), index + n, Use::MOVE));
    }
  }
}

// Into 32 rows, `width` tiles long, that start `page` pages after the write pointer.
template <Setup setup>
DOJIX_INLINE void pack_into_rows(uint32_t dst, uint32_t cb, uint32_t page, uint32_t column, uint32_t width) {
  if constexpr (on_pack) {
    if (packs_by_adding) raise(Cause::BAD_FORMAT, cb);
    write<setup>(dst, tile_in_rows(cb, write_pointer(cb) + page * buffer(cb).page_size, column, width));
  }
}

}  // namespace dojix::compute
