#include <dojix/bfloat16.hpp>
#include <dojix/tiles.hpp>

#include "runtime.hpp"

uint32_t pack_two_bfloat16_into_uint32(std::pair<bfloat16, bfloat16> values) {
  return std::bit_cast<uint32_t>(std::array{values.first, values.second});
}

std::pair<bfloat16, bfloat16> unpack_two_bfloat16_from_uint32(uint32_t word) {
  const auto [low, high] = std::bit_cast<std::array<bfloat16, 2>>(word);
  return {low, high};
}

std::vector<uint32_t> pack_bfloat16_vec_into_uint32_vec(const std::vector<bfloat16>& values) {
  std::vector<uint32_t> words(tt::div_up(values.size(), 2u));
  for (size_t n = 0; n < values.size(); ++n) words[n / 2] |= uint32_t{values[n].to_uint16()} << n % 2 * 16;
  return words;
}

std::vector<bfloat16> unpack_uint32_vec_into_bfloat16_vec(const std::vector<uint32_t>& words,
                                                          const std::function<bfloat16(const bfloat16&)>& transform) {
  std::vector<bfloat16> values(2 * words.size());
  std::ranges::copy(std::as_bytes(std::span(words)), std::as_writable_bytes(std::span(values)).begin());
  std::ranges::transform(values, values.begin(), transform);
  return values;
}

std::vector<bfloat16> create_random_vector_of_bfloat16_native(size_t bytes, float range, int seed, float offset) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<float> uniform(0, range);
  std::vector<bfloat16> values(bytes / sizeof(bfloat16));
  std::ranges::generate(values, [&] { return uniform(generator) + offset; });
  return values;
}

std::vector<uint32_t> create_random_vector_of_bfloat16(size_t bytes, int range, int seed, float offset) {
  const size_t whole_words = tt::round_down(bytes, sizeof(uint32_t));
  return pack_bfloat16_vec_into_uint32_vec(create_random_vector_of_bfloat16_native(whole_words, range, seed, offset));
}

std::vector<uint32_t> create_constant_vector_of_bfloat16(size_t bytes, float value) {
  return pack_bfloat16_vec_into_uint32_vec(std::vector<bfloat16>(bytes / sizeof(bfloat16), value));
}

std::vector<bfloat16> create_identity_matrix(int rows, int columns, int ones) {
  dojix::require(0 <= ones && ones <= std::min(rows, columns), "a {}×{} diagonal cannot hold {} ones", rows, columns,
                 ones);
  std::vector<bfloat16> matrix(size_t(rows) * columns);
  for (size_t row = 0; row < size_t(ones); ++row) matrix[row * (columns + 1)] = 1;
  return matrix;
}

bool is_close(float a, float b, float rtol, float atol) {
  if (std::abs(a - b) <= std::max(atol, rtol * std::max(std::abs(a), std::abs(b)))) return true;
  fmt::print("{} is not close to {}\n", a, b);
  return false;
}

tt::tt_metal::Tile::Tile(PhysicalSize shape) : shape_(shape) {
  const auto [height, width] = shape;
  dojix::require(std::has_single_bit(height) && height <= 32 && (width == 16 || width == 32),
                 "a tile has 1, 2, 4, 8, 16 or 32 rows of 16 or 32 elements, and cannot be {}×{}", height, width);
}

namespace dojix {

Tiling::Tiling(size_t elements, PhysicalSize shape, std::optional<PhysicalSize> tile_shape,
               std::optional<PhysicalSize> face_shape)
    : rows(0), columns(shape[1]), tile(tile_shape.value_or(tt::tt_metal::Tile().get_tile_shape())) {
  face = face_shape ? *face_shape : tt::tt_metal::Tile(tile).get_face_shape();
  const auto divides = [](PhysicalSize part, PhysicalSize whole) {
    return part[0] && part[1] && whole[0] % part[0] == 0 && whole[1] % part[1] == 0;
  };
  require(divides(face, tile), "a {}×{} tile is not whole faces of {}×{}", tile[0], tile[1], face[0], face[1]);
  require(divides(tile, shape), "a {}×{} matrix is not whole tiles of {}×{}", shape[0], shape[1], tile[0], tile[1]);
  if (elements == 0) return;
  const size_t matrix = size_t{shape[0]} * shape[1];
  require(matrix && elements % matrix == 0, "{} elements are not whole matrices of {}×{}", elements, shape[0],
          shape[1]);
  rows = elements / columns;
}

size_t Tiling::index(TensorLayoutType layout, size_t row, size_t column) const {
  // Of an element of a matrix `width` wide, that is stored block by block.
  const auto blocked = [](size_t row, size_t column, size_t width, PhysicalSize block) {
    const size_t number = row / block[0] * (width / block[1]) + column / block[1];
    return (number * block[0] + row % block[0]) * block[1] + column % block[1];
  };
  if (layout == TensorLayoutType::LIN_ROW_MAJOR) return row * columns + column;
  const size_t by_tiles = blocked(row, column, columns, tile);
  if (layout == TensorLayoutType::TILED_SWIZZLED) return by_tiles;
  return blocked(by_tiles / tile[1], by_tiles % tile[1], tile[1], face);
}

namespace {

// Has the runtime turn each tile's `from_size` bytes into `to_size`.
template <typename To, typename From>
std::vector<To> converted(const char* name, const BlockFloats& kind, std::span<From> from, size_t from_size,
                          size_t to_size) {
  require(!kind.is_exp_a, "is_exp_a must be false: the block floats here are those with 8-bit exponents");
  require(from.size_bytes() % from_size == 0, "{} bytes are not whole tiles of {}", from.size_bytes(), from_size);
  std::vector<To> to(from.size_bytes() / from_size * to_size / sizeof(To));
  const Json arguments = {{"format", magic_enum::enum_name(kind.format)},
                          {"by_rows", kind.row_major},
                          {"tile", kind.tile.value_or(tt::tt_metal::Tile()).get_tile_shape()}};
  if (!to.empty()) call(name, arguments, std::as_bytes(from), std::as_writable_bytes(std::span(to)));
  return to;
}

}  // namespace

std::vector<uint32_t> BlockFloats::pack(const std::vector<float>& values) const {
  const auto shape = tile.value_or(tt::tt_metal::Tile());
  return converted<uint32_t>("pack", *this, std::span(values), shape.get_tile_size(tt::DataFormat::Float32),
                             shape.get_tile_size(format));
}

std::vector<float> BlockFloats::unpack(ttsl::Span<const uint32_t> words) const {
  const auto shape = tile.value_or(tt::tt_metal::Tile());
  return converted<float>("unpack", *this, words, shape.get_tile_size(format),
                          shape.get_tile_size(tt::DataFormat::Float32));
}

}  // namespace dojix
