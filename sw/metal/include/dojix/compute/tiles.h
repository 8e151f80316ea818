// Finds a tile in a circular buffer, checks that the tile engine can take it, and words an unpacker's command.
#pragma once

#include <dojix/circular_buffers.h>
#include <dojix/compute/state.h>
#include <dojix/compute/tables.h>

namespace dojix::compute {

// What an operation needs of its buffer's format.
enum class Use { MOVE, ARITHMETIC, ROWS };

DOJIX_INLINE constexpr bool suits(DataFormat format, Use use) {
  if (is_byte_format(format)) return DST_ACCUM_MODE;
  // A Dst of FP16 cannot hold every pattern in the top half of a word.
  if (format == DataFormat::UInt16) return use != Use::ARITHMETIC && (DST_ACCUM_MODE || !floats_are_fp16);
  if (is_integer(format)) return use != Use::ARITHMETIC && DST_ACCUM_MODE;
  return element_bits(format) && !(use == Use::ROWS && block_bits(format));
}

// What a card keeps of a 32-bit float. Its Src registers have 19 bits, so only one that goes past them is whole.
DOJIX_INLINE constexpr Cut cut_of(uint32_t cb, Use use) {
  const DataFormat format = buffer(cb).format;
  if (!is_word_format(format) || is_integer(format)) return Cut::WHOLE;
  if (DST_ACCUM_MODE && format == DataFormat::Float32 && unpacks_to_dst(cb) && use != Use::ARITHMETIC) return Cut::WHOLE;
  if (floats_are_fp16) return Cut::FP16;
  return DST_ACCUM_MODE || format == DataFormat::Tf32 ? Cut::TF32 : Cut::BF16;
}

// A tile in faces, or with a `stride`, its rows that many units apart: see hw/tensix/tiles.py.
struct Tile {
  uint32_t cb;
  uint32_t address;
  DataFormat format;
  uint32_t stride = 0;
  Cut cut = Cut::WHOLE;
  TileShape shape{};
};

// How the unpacker changes a tile. `row` is the one that Broadcast::ROW or SCALAR takes, of a tile in faces.
struct View {
  bool transpose = false;
  Broadcast broadcast = Broadcast::NONE;
  uint32_t row = 0;
  bool by_face = false, exchange = false;
};

// Operand `b` of an unpack.
DOJIX_INLINE constexpr uint32_t unpack_options(Tile tile, View view = {}) {
  const bool takes_row = view.broadcast == Broadcast::ROW || view.broadcast == Broadcast::SCALAR;
  const bool in_top_half = !DST_ACCUM_MODE && tile.format == DataFormat::UInt16;
  const UnpackOptions options{
      .format = tile.format,
      .height = tile.shape.height,
      .narrow = tile.shape.narrow,
      .stride = takes_row ? view.row % TILE : tile.stride,
      .transpose = view.transpose,
      .broadcast = view.broadcast,
      .cut = in_top_half ? Cut::BF16 : tile.cut,
      .by_face = view.by_face,
      .exchange = view.exchange,
  };
  return options.bits() | tile.cb << BUFFER_SHIFT;
}

// The host finds the buffer in the low byte of what is reported, and the index above it.
DOJIX_INLINE void raise_outside(uint32_t cb, uint32_t index) { raise(Cause::TILE_OUTSIDE_BUFFER, index << 8 | cb); }

// The tile `index` pages after `pointer`.
DOJIX_INLINE Tile tile_at(uint32_t cb, uint32_t pointer, uint32_t index, Use use) {
  const Buffer& pages = buffer(cb);
  const uint32_t address = pointer + index * pages.page_size;
  if (!suits(pages.format, use)) [[unlikely]] raise(Cause::BAD_FORMAT, cb);
  if (index >= pages.pages || address > pages.end() - tile_size(cb)) [[unlikely]] raise_outside(cb, index);
  return {cb, address, pages.format, 0, cut_of(cb, use), tile_shape(cb)};
}

// The tile of that `shape` that starts `column` tiles along the rows at `pointer`, which are `width` tiles long.
DOJIX_INLINE Tile tile_in_rows(uint32_t cb, uint32_t pointer, uint32_t column, uint32_t width, TileShape shape) {
  const Buffer& pages = buffer(cb);
  const uint32_t row_bytes = shape.columns() * element_bits(pages.format) / 8, pitch = width * row_bytes;
  // The unit of a stride is a line, or a row if that is less. No row is more than two lines.
  const uint32_t stride = row_bytes > LINE_BYTES ? 2 * width : width;
  const uint32_t address = pointer + column * row_bytes;
  if (!suits(pages.format, Use::ROWS)) [[unlikely]] raise(Cause::BAD_FORMAT, cb);
  if (stride >> STRIDE_BITS || address + (shape.rows() - 1) * pitch + row_bytes > pages.end()) [[unlikely]] {
    raise_outside(cb, column);
  }
  return {cb, address, pages.format, stride, cut_of(cb, Use::ROWS), shape};
}

DOJIX_INLINE Tile tile_in_rows(uint32_t cb, uint32_t pointer, uint32_t column, uint32_t width) {
  return tile_in_rows(cb, pointer, column, width, tile_shape(cb));
}

}  // namespace dojix::compute
