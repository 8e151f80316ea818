// Prints part of a tile in a circular buffer.
#pragma once

#include <dojix/names.h>
#include <dojix/notes.h>

// As numpy's [h0:h1:hs, w0:w1:ws].
struct SliceRange {
  uint8_t h0, h1, hs, w0, w1, ws;

  static constexpr SliceRange hw0_32_16() { return {0, 32, 16, 0, 32, 16}; }
  static constexpr SliceRange hw0_32_8() { return {0, 32, 8, 0, 32, 8}; }
  static constexpr SliceRange hw0_32_4() { return {0, 32, 4, 0, 32, 4}; }
  static constexpr SliceRange h0_w0_32() { return {0, 1, 1, 0, 32, 1}; }
  static constexpr SliceRange h0_32_w0() { return {0, 32, 1, 0, 1, 1}; }
  static constexpr SliceRange h0_32_w1() { return {0, 32, 1, 1, 2, 1}; }
  static constexpr SliceRange hw041() { return {0, 4, 1, 0, 4, 1}; }
};

enum dprint_tslice_cb_t : uint8_t { TSLICE_INPUT_CB, TSLICE_OUTPUT_CB };
enum dprint_tslice_ptr_t : uint8_t { TSLICE_RD_PTR, TSLICE_WR_PTR };

namespace dojix {

struct Slice {
  uint32_t address;
  DataFormat format;
  SliceRange range;
  bool ends_rows, untilized;
  TileShape tile{};

  uint32_t index_of(uint32_t h, uint32_t w) const {
    if (!untilized) return h * tile.columns() + w;
    const uint32_t face = h / FACE * tile.faces_across() + w / FACE;
    return (face * tile.face_rows() + h % FACE) * FACE + w % FACE;
  }

  void print_element(uint32_t index) const {
    const auto* bytes = reinterpret_cast<const volatile uint8_t*>(address);
    if (const uint32_t bits = block_bits(format)) {
      const uint32_t offset = tile.exponent_bytes(format) + index * bits / 8;
      return note_element(format, bytes[offset] >> index * bits % 8, bytes[index / FACE]);
    }
    const uint32_t offset = index * element_bits(format) / 8;
    note_element(format, *reinterpret_cast<const volatile uint32_t*>(bytes + (offset & ~3u)) >> offset % 4 * 8);
  }

  void print() const {
    if (processor == Processor::MATH) return note(Note::TEXT, uintptr_t("<the math processor has no buffers>"));
    if (processor == Processor::PACK) command<Group::CONTROL, Control::FINISH>();
    bool first = true;
    for (uint32_t h = range.h0; h < range.h1; h += range.hs ? range.hs : TILE) {
      for (uint32_t w = range.w0; w < range.w1; w += range.ws ? range.ws : TILE) {
        if (!std::exchange(first, false)) note(Note::CHARACTER, ' ');
        print_element(index_of(h, w));
      }
      if (ends_rows) note(Note::CHARACTER, '\n'), first = true;
    }
  }
};

constexpr auto usual_pointer =
    processor == Processor::NCRISC || processor == Processor::PACK ? TSLICE_WR_PTR : TSLICE_RD_PTR;

}  // namespace dojix

// Silicon prints only so many bytes. Here a slice has no limit.
template <int bytes = 64>
struct TileSlice : dojix::Slice {
  DOJIX_INLINE TileSlice(uint8_t cb, int tile, const SliceRange& range, dprint_tslice_cb_t,
                         dprint_tslice_ptr_t pointer = dojix::usual_pointer, bool ends_rows = true, bool untilized = true)
      : Slice{(pointer == TSLICE_WR_PTR ? dojix::write_pointer(cb) : dojix::read_pointer(cb)) + tile * get_tile_size(cb),
              get_dataformat(cb), range, ends_rows, untilized, dojix::tile_shape(cb)} {}

  DOJIX_INLINE TileSlice(uint8_t cb, int tile, const SliceRange& range, bool ends_rows = true, bool untilized = true)
      : TileSlice(cb, tile, range, TSLICE_INPUT_CB, dojix::usual_pointer, ends_rows, untilized) {}
};

using TSLICE = TileSlice<>;

// Of a tile that is in no buffer.
template <int bytes = 64>
DOJIX_INLINE dojix::Slice tile_slice_from_l1(uint32_t address, DataFormat format, const SliceRange& range) {
  return {address, format, range, true, true};
}
