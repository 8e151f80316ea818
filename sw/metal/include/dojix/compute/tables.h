// The tables that Metalium generates for a kernel, with an entry for each circular buffer.
#pragma once

#include <dojix/calls.h>

namespace dojix::compute {

// It is indexed as an array is, but takes no memory.
template <auto entry>
struct Table {
  DOJIX_INLINE constexpr uint32_t operator[](uint32_t cb) const { return uint32_t(entry(cb)); }
};

DOJIX_INLINE constexpr bool is_integer(DataFormat format) { return is_integer_format(format); }

#ifdef COMPILE_FOR_TRISC
// Whether the host has asked, by `unpack_to_dest_mode`, that the buffer's Float32 goes to Dst whole.
DOJIX_INLINE constexpr bool unpacks_to_dst(uint32_t cb) { return uint64_t(DOJIX_UNPACK_TO_DEST_MODE) >> cb % BUFFERS & 1; }

constexpr DataFormat HALF_FLOAT = floats_are_fp16 ? DataFormat::Float16 : DataFormat::Float16_b;

DOJIX_INLINE constexpr DataFormat unpacked_format(uint32_t cb) {
  if (buffer(cb).format != DataFormat::Float32 || unpacks_to_dst(cb)) return buffer(cb).format;
  return DST_ACCUM_MODE && !floats_are_fp16 ? DataFormat::Tf32 : HALF_FLOAT;
}

DOJIX_INLINE constexpr DataFormat format_in_dst(uint32_t cb) {
  const DataFormat format = buffer(cb).format;
  return !DST_ACCUM_MODE && is_word_format(format) && !is_integer(format) ? HALF_FLOAT : format;
}
#endif

}  // namespace dojix::compute

#define DOJIX_TABLE(entry) inline constexpr dojix::compute::Table<[](uint32_t cb) { return entry; }>
DOJIX_TABLE(dojix::tile_size(cb)) unpack_tile_size, pack_tile_size;
DOJIX_TABLE(dojix::tile_shape(cb).rows()) unpack_tile_r_dim, pack_tile_r_dim;
DOJIX_TABLE(dojix::tile_shape(cb).columns()) unpack_tile_c_dim, pack_tile_c_dim;
DOJIX_TABLE(dojix::tile_shape(cb).face_rows()) unpack_tile_face_r_dim, pack_tile_face_r_dim;
DOJIX_TABLE(dojix::tile_shape(cb).faces()) unpack_tile_num_faces, pack_tile_num_faces;
DOJIX_TABLE(dojix::tile_shape(cb).rows() < dojix::TILE) unpack_partial_face, pack_partial_face;
DOJIX_TABLE(dojix::tile_shape(cb).narrow) unpack_narrow_tile, pack_narrow_tile;
DOJIX_TABLE(dojix::buffer(cb).format) unpack_src_format, pack_dst_format;
#ifdef COMPILE_FOR_TRISC
DOJIX_TABLE(dojix::compute::unpacked_format(cb)) unpack_dst_format;
DOJIX_TABLE(dojix::compute::format_in_dst(cb)) pack_src_format;
#endif
#undef DOJIX_TABLE
