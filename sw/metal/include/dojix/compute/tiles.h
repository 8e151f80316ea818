// Finds a tile in a circular buffer, and checks that the tile engine can take it.
#pragma once

#include <dojix/circular_buffers.h>
#include <dojix/compute/state.h>
#include <dojix/compute/tables.h>
#include <dojix/vector.h>

namespace dojix::compute {

// What an operation needs of its buffer's format.
enum class Use { MOVE, ARITHMETIC, ROWS };

DOJIX_INLINE constexpr bool suits(DataFormat format, Use use) {
  if (is_integer(format)) return DST_ACCUM_MODE && use != Use::ARITHMETIC;
  return is_engine_format(format) && !(use == Use::ROWS && block_bits(format));
}

// A tile in faces, or with a `stride`, 32 rows that many lines apart.
struct Tile {
  uint32_t cb;
  uint32_t address;
  DataFormat format;
  uint32_t stride = 0;
};

// The host finds the buffer in the low byte of what is reported, and the index above it.
DOJIX_INLINE void raise_outside(uint32_t cb, uint32_t index) { raise(Cause::TILE_OUTSIDE_BUFFER, index << 8 | cb); }

// The tile `index` pages after `pointer`.
DOJIX_INLINE Tile tile_at(uint32_t cb, uint32_t pointer, uint32_t index, Use use) {
  const Buffer& pages = buffer(cb);
  const uint32_t address = pointer + index * pages.page_size;
  if (!suits(pages.format, use)) [[unlikely]] raise(Cause::BAD_FORMAT, cb);
  if (index >= pages.pages || address > pages.end() - tile_bytes(pages.format)) [[unlikely]] raise_outside(cb, index);
  return {cb, address, pages.format};
}

// The tile that starts `column` tiles along the rows at `pointer`, which are `width` tiles long.
DOJIX_INLINE Tile tile_in_rows(uint32_t cb, uint32_t pointer, uint32_t column, uint32_t width) {
  const Buffer& pages = buffer(cb);
  const uint32_t row_bytes = tile_bytes(pages.format) / TILE, pitch = width * row_bytes;
  const uint32_t address = pointer + column * row_bytes;
  if (!suits(pages.format, Use::ROWS)) [[unlikely]] raise(Cause::BAD_FORMAT, cb);
  if (pitch >= LINE_BYTES << STRIDE_BITS || address + (TILE - 1) * pitch + row_bytes > pages.end()) [[unlikely]] {
    raise_outside(cb, column);
  }
  return {cb, address, pages.format, pitch / LINE_BYTES};
}

}  // namespace dojix::compute
