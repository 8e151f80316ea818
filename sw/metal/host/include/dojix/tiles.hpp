// The shape of a tile, the order of its elements, and its block-float formats.
#pragma once

#include <dojix/types.hpp>

using PhysicalSize = std::array<uint32_t, 2>;

// Row by row; tile by tile, and within each row by row; or tile by tile, and within each face by face.
enum class TensorLayoutType { LIN_ROW_MAJOR, TILED_SWIZZLED, TILED_NFACES };

namespace tt::tt_metal {

class Tile {
 public:
  Tile(PhysicalSize shape = {constants::TILE_HEIGHT, constants::TILE_WIDTH});
  bool operator==(const Tile&) const = default;

  PhysicalSize get_tile_shape() const { return shape_; }
  PhysicalSize get_face_shape() const { return {std::min(shape_[0], constants::FACE_HEIGHT), constants::FACE_WIDTH}; }
  uint32_t get_height() const { return shape_[0]; }
  uint32_t get_width() const { return shape_[1]; }
  uint32_t get_tile_hw() const { return shape_[0] * shape_[1]; }
  uint32_t get_face_hw() const { return get_face_shape()[0] * get_face_shape()[1]; }
  uint32_t get_num_faces() const { return get_tile_hw() / get_face_hw(); }
  uint32_t get_partial_face() const { return get_height() < constants::TILE_HEIGHT; }
  uint32_t get_narrow_tile() const { return get_width() < constants::TILE_WIDTH; }
  uint32_t get_tile_size(DataFormat format) const { return dojix::tile_bytes(format, get_tile_hw()); }

 private:
  PhysicalSize shape_;
};

}  // namespace tt::tt_metal

namespace dojix {

// Where a batch of matrices has each element, in each layout.
struct Tiling {
  size_t rows, columns;
  PhysicalSize tile, face;

  // Checks that `elements` are whole matrices of `shape`, and those whole tiles.
  Tiling(size_t elements, PhysicalSize shape, std::optional<PhysicalSize> tile, std::optional<PhysicalSize> face);
  size_t index(TensorLayoutType layout, size_t row, size_t column) const;
};

using OptionalTile = std::optional<tt::tt_metal::Tile>;

// Whole tiles of a block float. The host's values of each are row by row if `row_major`, or else face by face.
struct BlockFloats {
  tt::DataFormat format;
  bool row_major, is_exp_a;
  OptionalTile tile;

  std::vector<uint32_t> pack(const std::vector<float>& values) const;
  std::vector<float> unpack(ttsl::Span<const uint32_t> words) const;
};

}  // namespace dojix

template <typename T>
std::vector<T> convert_layout(ttsl::Span<const T> values, const PhysicalSize& shape, TensorLayoutType from,
                              TensorLayoutType to, std::optional<PhysicalSize> tile_shape = std::nullopt,
                              std::optional<PhysicalSize> face_shape = std::nullopt) {
  const dojix::Tiling tiling(values.size(), shape, tile_shape, face_shape);
  std::vector<T> converted(values.size());
  // A row of a face is contiguous in every layout.
  for (size_t row = 0; row < tiling.rows; ++row) {
    for (size_t column = 0; column < tiling.columns; column += tiling.face[1]) {
      std::copy_n(&values[tiling.index(from, row, column)], tiling.face[1], &converted[tiling.index(to, row, column)]);
    }
  }
  return converted;
}

// The last two axes of `shape` are a matrix's.
template <typename T>
std::vector<T> convert_layout(ttsl::Span<const T> values, ttsl::Span<const uint32_t> shape, TensorLayoutType from,
                              TensorLayoutType to, std::optional<PhysicalSize> tile_shape = std::nullopt,
                              std::optional<PhysicalSize> face_shape = std::nullopt) {
  dojix::require(shape.size() >= 2, "convert_layout needs a shape of two axes or more, not {}", shape.size());
  return convert_layout<T>(values, PhysicalSize{shape.end()[-2], shape.back()}, from, to, tile_shape, face_shape);
}

#define DOJIX_CONVERSION(name, from, to)                                                                     \
  template <typename T>                                                                                      \
  std::vector<T> name(const std::vector<T>& values, uint32_t rows, uint32_t columns) {                       \
    return convert_layout<T>(values, PhysicalSize{rows, columns}, TensorLayoutType::from, TensorLayoutType::to); \
  }
DOJIX_CONVERSION(tilize_nfaces, LIN_ROW_MAJOR, TILED_NFACES)
DOJIX_CONVERSION(untilize_nfaces, TILED_NFACES, LIN_ROW_MAJOR)
DOJIX_CONVERSION(tilize_swizzled, LIN_ROW_MAJOR, TILED_SWIZZLED)
DOJIX_CONVERSION(untilize_swizzled, TILED_SWIZZLED, LIN_ROW_MAJOR)
#undef DOJIX_CONVERSION

#define DOJIX_CONVERSION(name, from, to)                                                                       \
  template <typename T>                                                                                        \
  std::vector<T> name(ttsl::Span<const T> tiles, std::optional<PhysicalSize> tile_shape = std::nullopt,        \
                      std::optional<PhysicalSize> face_shape = std::nullopt) {                                 \
    const PhysicalSize shape = tile_shape.value_or(tt::tt_metal::Tile().get_tile_shape());                     \
    return convert_layout<T>(tiles, shape, TensorLayoutType::from, TensorLayoutType::to, shape, face_shape);   \
  }
DOJIX_CONVERSION(convert_layout_tile_swizzled_to_tile_nfaces, TILED_SWIZZLED, TILED_NFACES)
DOJIX_CONVERSION(convert_layout_tile_nfaces_to_tile_swizzled, TILED_NFACES, TILED_SWIZZLED)
#undef DOJIX_CONVERSION

#define DOJIX_BLOCK_FLOAT(bits)                                                                                \
  template <typename T>                                                                                        \
  std::vector<uint32_t> pack_as_bfp##bits##_tiles(ttsl::Span<const T> values, bool row_major, bool is_exp_a,   \
                                                  const dojix::OptionalTile& tile = {}) {                      \
    const dojix::BlockFloats tiles{tt::DataFormat::Bfp##bits##_b, row_major, is_exp_a, tile};                  \
    return tiles.pack({values.begin(), values.end()});                                                         \
  }                                                                                                            \
  inline std::vector<uint32_t> pack_fp32_vec_as_bfp##bits##_tiles(                                             \
      ttsl::Span<const float> values, bool row_major, bool is_exp_a, const dojix::OptionalTile& tile = {}) {   \
    return pack_as_bfp##bits##_tiles(values, row_major, is_exp_a, tile);                                       \
  }                                                                                                            \
  inline std::vector<float> unpack_bfp##bits##_tiles_into_float_vec(                                           \
      ttsl::Span<const uint32_t> words, bool row_major, bool is_exp_a, const dojix::OptionalTile& tile = {}) { \
    return dojix::BlockFloats{tt::DataFormat::Bfp##bits##_b, row_major, is_exp_a, tile}.unpack(words);         \
  }
DOJIX_BLOCK_FLOAT(8)
DOJIX_BLOCK_FLOAT(4)
#undef DOJIX_BLOCK_FLOAT

inline uint32_t round_up_to_mul16(uint32_t value) { return tt::round_up(value, 16u); }
inline uint32_t round_up_to_mul32(uint32_t value) { return tt::round_up(value, 32u); }
inline uint32_t round_up_to_tile(int value, int side) { return tt::round_up(value, side); }
