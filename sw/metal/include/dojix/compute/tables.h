// The tables that Metalium generates for a kernel, with an entry for each circular buffer.
#pragma once

#include <dojix/calls.h>

namespace dojix::compute {

// It is indexed as an array is, but takes no memory.
template <uint32_t entry(DataFormat)>
struct Table {
  DOJIX_INLINE constexpr uint32_t operator[](uint32_t cb) const { return entry(buffer(cb).format); }
};

template <uint32_t value>
constexpr uint32_t always(DataFormat) {
  return value;
}

constexpr uint32_t in_l1(DataFormat format) { return uint32_t(format); }

DOJIX_INLINE constexpr bool is_integer(DataFormat format) {
  return format == DataFormat::Int32 || format == DataFormat::UInt32;
}

#ifdef COMPILE_FOR_TRISC
// Only a 32-bit Dst keeps a Float32 whole.
constexpr uint32_t in_registers(DataFormat format) {
  const bool narrows = !DST_ACCUM_MODE && is_word_format(format) && !is_integer(format);
  return uint32_t(narrows ? DataFormat::Float16_b : format);
}
#endif

}  // namespace dojix::compute

#define DOJIX_TABLES(name, ...) inline constexpr dojix::compute::Table<__VA_ARGS__> unpack_##name, pack_##name;
DOJIX_TABLES(tile_size, dojix::tile_bytes)
DOJIX_TABLES(tile_r_dim, dojix::compute::always<dojix::TILE>)
DOJIX_TABLES(tile_c_dim, dojix::compute::always<dojix::TILE>)
DOJIX_TABLES(tile_face_r_dim, dojix::compute::always<dojix::FACE>)
DOJIX_TABLES(tile_num_faces, dojix::compute::always<dojix::FACES>)
DOJIX_TABLES(partial_face, dojix::compute::always<false>)
DOJIX_TABLES(narrow_tile, dojix::compute::always<false>)
#undef DOJIX_TABLES

inline constexpr dojix::compute::Table<dojix::compute::in_l1> unpack_src_format, pack_dst_format;
#ifdef COMPILE_FOR_TRISC
inline constexpr dojix::compute::Table<dojix::compute::in_registers> unpack_dst_format, pack_src_format;
#endif
