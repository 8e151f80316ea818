// Shapes of meshes of chips, and places in them. Only a mesh of one chip can be opened.
#pragma once

#include <dojix/errors.hpp>

namespace dojix {

// A number for each axis of a mesh.
class Axes {
 public:
  explicit Axes(std::vector<uint32_t> values) : values_(std::move(values)) {}
  explicit Axes(uint32_t a) : values_{a} {}
  Axes(uint32_t a, uint32_t b) : values_{a, b} {}
  Axes(uint32_t a, uint32_t b, uint32_t c) : values_{a, b, c} {}
  bool operator==(const Axes&) const = default;
  bool operator<(const Axes& other) const { return values_ < other.values_; }

  size_t dims() const { return values_.size(); }
  uint32_t operator[](int axis) const { return values_.at(axis < 0 ? axis + dims() : axis); }
  const std::vector<uint32_t>& coords() const { return values_; }

  friend std::string format_as(const Axes& axes);
  friend std::ostream& operator<<(std::ostream& stream, const Axes& axes) { return stream << format_as(axes); }

 private:
  std::vector<uint32_t> values_;
};

}  // namespace dojix

namespace tt::tt_metal {

class Shape2D {
 public:
  Shape2D(size_t height, size_t width) : height_(height), width_(width) {}
  bool operator==(const Shape2D&) const = default;
  size_t height() const { return height_; }
  size_t width() const { return width_; }

 private:
  size_t height_, width_;
};

namespace distributed {

struct MeshShape : dojix::Axes {
  using Axes::Axes;
  size_t mesh_size() const { return std::accumulate(coords().begin(), coords().end(), size_t{1}, std::multiplies()); }
};

struct MeshCoordinate : dojix::Axes {
  using Axes::Axes;
  static MeshCoordinate zero_coordinate(size_t dims) { return MeshCoordinate(std::vector<uint32_t>(dims)); }
};

// It can only be the one chip, at the origin.
class MeshCoordinateRange {
 public:
  MeshCoordinateRange(const MeshCoordinate& start, const MeshCoordinate& end);
  explicit MeshCoordinateRange(const MeshCoordinate& chip) : MeshCoordinateRange(chip, chip) {}
  explicit MeshCoordinateRange(const MeshShape& shape);
  bool operator==(const MeshCoordinateRange&) const { return true; }

  size_t dims() const { return chip_.dims(); }
  const MeshCoordinate& start_coord() const { return chip_; }
  const MeshCoordinate& end_coord() const { return chip_; }
  bool contains(const MeshCoordinate& chip) const { return chip == chip_; }
  const MeshCoordinate* begin() const { return &chip_; }
  const MeshCoordinate* end() const { return &chip_ + 1; }

 private:
  MeshCoordinate chip_;
};

}  // namespace distributed

}  // namespace tt::tt_metal

namespace dojix {

void check_is_the_chip(const tt::tt_metal::distributed::MeshCoordinate& chip);
void check_is_one_chip(const tt::tt_metal::distributed::MeshShape& shape);

}  // namespace dojix

template <>
struct std::hash<tt::tt_metal::distributed::MeshCoordinateRange> {
  size_t operator()(const tt::tt_metal::distributed::MeshCoordinateRange&) const { return 0; }
};
