// Cores, rectangles of them, and sets of rectangles.
#pragma once

#include <dojix/errors.hpp>

struct tt_xy_pair {
  size_t x = 0, y = 0;

  constexpr tt_xy_pair() = default;
  constexpr tt_xy_pair(size_t x, size_t y) : x(x), y(y) {}
  constexpr auto operator<=>(const tt_xy_pair&) const = default;
  std::string str() const;
};

namespace tt::tt_metal {

using CoreCoord = tt_xy_pair;
class CoreRangeSet;

// It includes both corners, and iterates row by row.
class CoreRange {
 public:
  class CoreIterator {
   public:
    using value_type = CoreCoord;
    using difference_type = std::ptrdiff_t;

    CoreIterator() = default;
    CoreIterator(CoreCoord core, size_t last_x) : core_(core), first_x_(core.x), last_x_(last_x) {}
    const CoreCoord& operator*() const { return core_; }
    const CoreCoord* operator->() const { return &core_; }
    CoreIterator& operator++() {
      core_ = core_.x == last_x_ ? CoreCoord(first_x_, core_.y + 1) : CoreCoord(core_.x + 1, core_.y);
      return *this;
    }
    CoreIterator operator++(int) { return std::exchange(*this, ++CoreIterator(*this)); }
    bool operator==(const CoreIterator&) const = default;

   private:
    CoreCoord core_;
    size_t first_x_ = 0, last_x_ = 0;
  };

  CoreCoord start_coord, end_coord;

  CoreRange(const CoreCoord& core) : start_coord(core), end_coord(core) {}
  CoreRange(const CoreCoord& start, const CoreCoord& end);
  auto operator<=>(const CoreRange&) const = default;

  CoreCoord grid_size() const { return {end_coord.x - start_coord.x + 1, end_coord.y - start_coord.y + 1}; }
  size_t size() const { return grid_size().x * grid_size().y; }
  CoreIterator begin() const { return {start_coord, end_coord.x}; }
  CoreIterator end() const { return {{start_coord.x, end_coord.y + 1}, end_coord.x}; }
  std::string str() const;

  std::optional<CoreRange> intersection(const CoreRange& other) const;
  bool intersects(const CoreRange& other) const { return intersection(other).has_value(); }
  bool contains(const CoreRange& other) const { return intersection(other) == other; }
  bool contains(const CoreRangeSet& other) const;
  // Their union, if that is a rectangle.
  std::optional<CoreRange> merge(const CoreRange& other) const;
};

// Rectangles that do not overlap, in the order given.
class CoreRangeSet {
 public:
  CoreRangeSet() = default;
  CoreRangeSet(std::vector<CoreRange> ranges);
  CoreRangeSet(const CoreRange& range) : ranges_{range} {}
  CoreRangeSet(std::initializer_list<CoreRange> ranges) : CoreRangeSet(std::vector(ranges)) {}
  CoreRangeSet(const std::set<CoreRange>& ranges) : CoreRangeSet(std::vector(ranges.begin(), ranges.end())) {}
  CoreRangeSet(ttsl::Span<const CoreRange> ranges) : CoreRangeSet(std::vector(ranges.begin(), ranges.end())) {}
  CoreRangeSet(ttsl::Span<const CoreCoord> cores);
  bool operator==(const CoreRangeSet& other) const { return contains(other) && other.contains(*this); }

  const std::vector<CoreRange>& ranges() const { return ranges_; }
  bool empty() const { return ranges_.empty(); }
  // Of its ranges.
  size_t size() const { return ranges_.size(); }
  uint32_t num_cores() const;
  CoreRange bounding_box() const;
  std::string str() const;

  CoreRangeSet merge(const CoreRangeSet& other) const;
  CoreRangeSet merge_ranges() const { return merge({}); }
  CoreRangeSet subtract(const CoreRangeSet& other) const;
  CoreRangeSet intersection(const CoreRangeSet& other) const { return subtract(subtract(other)); }
  bool intersects(const CoreRangeSet& other) const { return !intersection(other).empty(); }
  bool intersects(const CoreCoord& core) const { return contains(core); }
  bool contains(const CoreRangeSet& other) const { return other.subtract(*this).empty(); }
  bool contains(const CoreCoord& core) const;

 private:
  std::vector<CoreRange> ranges_;
};

// These list cores range by range, and within each by columns unless `row_wise`.
std::vector<CoreCoord> corerange_to_cores(const CoreRangeSet& cores, std::optional<uint32_t> max_cores = std::nullopt,
                                          bool row_wise = false);
std::vector<CoreCoord> grid_to_cores(uint32_t num_cores, uint32_t columns, uint32_t rows, bool row_wise = false);
std::vector<CoreCoord> grid_to_cores(CoreCoord start, CoreCoord end, bool row_wise = false);

}  // namespace tt::tt_metal

using tt::tt_metal::CoreCoord, tt::tt_metal::CoreRange, tt::tt_metal::CoreRangeSet;
using tt::tt_metal::corerange_to_cores, tt::tt_metal::grid_to_cores;

namespace dojix {

using Cores = std::variant<CoreCoord, CoreRange, CoreRangeSet>;

template <typename T>
concept CoreShape = std::same_as<T, CoreCoord> || std::same_as<T, CoreRange> || std::same_as<T, CoreRangeSet>;

template <typename... Kinds>
CoreRangeSet as_set(const std::variant<Kinds...>& cores) {
  return std::visit([](const auto& each) { return CoreRangeSet(each); }, cores);
}

// The same cores in the same order, as few rectangles. A run goes along a row if `row_wise`, or else down a column.
CoreRangeSet rectangles(ttsl::Span<const CoreCoord> cores, bool row_wise);

}  // namespace dojix

template <>
struct fmt::is_range<CoreRange, char> : std::false_type {};

template <dojix::CoreShape T>
struct fmt::formatter<T> : fmt::formatter<std::string> {
  auto format(const T& cores, fmt::format_context& context) const {
    return fmt::formatter<std::string>::format(cores.str(), context);
  }
};

inline std::ostream& operator<<(std::ostream& stream, const CoreCoord& core) { return stream << core.str(); }

namespace tt::tt_metal {
inline std::ostream& operator<<(std::ostream& stream, const CoreRange& range) { return stream << range.str(); }
inline std::ostream& operator<<(std::ostream& stream, const CoreRangeSet& set) { return stream << set.str(); }
}  // namespace tt::tt_metal

template <>
struct std::hash<CoreCoord> {
  size_t operator()(const CoreCoord& core) const { return core.x << 8 ^ core.y; }
};

template <>
struct std::hash<CoreRange> {
  size_t operator()(const CoreRange& range) const {
    return std::hash<CoreCoord>()(range.start_coord) << 16 ^ std::hash<CoreCoord>()(range.end_coord);
  }
};
