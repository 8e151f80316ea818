#include <dojix/work_split.hpp>

std::string tt_xy_pair::str() const { return fmt::format("(x={},y={})", x, y); }

namespace dojix {
namespace {

// Joins each rectangle to an earlier one, or if `keep_order` to the last, where the two make a rectangle.
std::vector<CoreRange> joined(const std::vector<CoreRange>& parts, bool keep_order, auto may_join) {
  std::vector<CoreRange> result;
  for (const CoreRange& part : parts) {
    const auto first = keep_order && !result.empty() ? result.end() - 1 : result.begin();
    const auto earlier = std::find_if(first, result.end(), [&](auto& each) { return may_join(each, part); });
    if (earlier == result.end()) result.push_back(part);
    else earlier->end_coord = part.end_coord;
  }
  return result;
}

bool is_just_left(const CoreRange& a, const CoreRange& b) {
  return a.end_coord.x + 1 == b.start_coord.x && a.start_coord.y == b.start_coord.y && a.end_coord.y == b.end_coord.y;
}

bool is_just_above(const CoreRange& a, const CoreRange& b) {
  return a.end_coord.y + 1 == b.start_coord.y && a.start_coord.x == b.start_coord.x && a.end_coord.x == b.end_coord.x;
}

// Any cores, in any order, as rectangles of whole runs along rows.
std::vector<CoreRange> covering(std::vector<CoreCoord> cores) {
  std::ranges::sort(cores, {}, [](const CoreCoord& core) { return std::pair(core.y, core.x); });
  cores.erase(std::unique(cores.begin(), cores.end()), cores.end());
  return joined(joined({cores.begin(), cores.end()}, true, is_just_left), false, is_just_above);
}

CoreRange whole_grid(CoreCoord size) {
  require(size.x && size.y, "a grid of {}×{} has no cores", size.x, size.y);
  return {{0, 0}, {size.x - 1, size.y - 1}};
}

}  // namespace

CoreRangeSet rectangles(ttsl::Span<const CoreCoord> cores, bool row_wise) {
  const auto runs = joined({cores.begin(), cores.end()}, true, row_wise ? is_just_left : is_just_above);
  return joined(runs, true, row_wise ? is_just_above : is_just_left);
}

}  // namespace dojix

namespace tt::tt_metal {

CoreRange::CoreRange(const CoreCoord& start, const CoreCoord& end) : start_coord(start), end_coord(end) {
  dojix::require(start.x <= end.x && start.y <= end.y,
                 "a CoreRange's end cannot be left of or above its start, as {} is of {}", end, start);
}

std::string CoreRange::str() const { return fmt::format("[{} - {}]", start_coord, end_coord); }

std::optional<CoreRange> CoreRange::intersection(const CoreRange& other) const {
  const CoreCoord start(std::max(start_coord.x, other.start_coord.x), std::max(start_coord.y, other.start_coord.y));
  const CoreCoord end(std::min(end_coord.x, other.end_coord.x), std::min(end_coord.y, other.end_coord.y));
  if (start.x > end.x || start.y > end.y) return std::nullopt;
  return CoreRange(start, end);
}

bool CoreRange::contains(const CoreRangeSet& other) const { return other.empty() || contains(other.bounding_box()); }

std::optional<CoreRange> CoreRange::merge(const CoreRange& other) const {
  const CoreRangeSet both = CoreRangeSet(*this).merge(other);
  return both.size() == 1 ? std::optional(both.ranges().front()) : std::nullopt;
}

CoreRangeSet::CoreRangeSet(std::vector<CoreRange> ranges) : ranges_(std::move(ranges)) {
  for (size_t later = 0; later < size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      dojix::require(!ranges_[earlier].intersects(ranges_[later]),
                     "a CoreRangeSet cannot have both {} and {}, which overlap", ranges_[earlier], ranges_[later]);
    }
  }
}

CoreRangeSet::CoreRangeSet(ttsl::Span<const CoreCoord> cores)
    : ranges_(dojix::covering({cores.begin(), cores.end()})) {}

uint32_t CoreRangeSet::num_cores() const {
  uint32_t count = 0;
  for (const CoreRange& range : ranges_) count += range.size();
  return count;
}

CoreRange CoreRangeSet::bounding_box() const {
  dojix::require(!empty(), "an empty CoreRangeSet has no bounding box");
  auto [start, end] = ranges_.front();
  for (const CoreRange& range : ranges_) {
    start = {std::min(start.x, range.start_coord.x), std::min(start.y, range.start_coord.y)};
    end = {std::max(end.x, range.end_coord.x), std::max(end.y, range.end_coord.y)};
  }
  return {start, end};
}

std::string CoreRangeSet::str() const { return fmt::format("{{{}}}", fmt::join(ranges_, ", ")); }

CoreRangeSet CoreRangeSet::merge(const CoreRangeSet& other) const {
  std::vector<CoreCoord> cores = corerange_to_cores(*this);
  std::ranges::copy(corerange_to_cores(other), std::back_inserter(cores));
  return dojix::covering(cores);
}

CoreRangeSet CoreRangeSet::subtract(const CoreRangeSet& other) const {
  std::vector<CoreCoord> cores = corerange_to_cores(*this);
  std::erase_if(cores, [&](const CoreCoord& core) { return other.contains(core); });
  return dojix::covering(cores);
}

bool CoreRangeSet::contains(const CoreCoord& core) const {
  return std::ranges::any_of(ranges_, [&](const CoreRange& range) { return range.intersects(core); });
}

std::vector<CoreCoord> corerange_to_cores(const CoreRangeSet& set, std::optional<uint32_t> max_cores, bool row_wise) {
  constexpr size_t LONGEST_SIDE = 1024;  // A longer one has come from a negative number.
  std::vector<CoreCoord> cores;
  for (const CoreRange& range : set.ranges()) {
    dojix::require(std::max(range.end_coord.x, range.end_coord.y) < LONGEST_SIDE, "{} is outside any grid", range);
    const size_t before = cores.size();
    for (const CoreCoord& core : range) cores.push_back(core);
    if (!row_wise) std::sort(cores.begin() + before, cores.end());
  }
  cores.resize(std::min<size_t>(cores.size(), max_cores.value_or(UINT32_MAX)));
  return cores;
}

std::vector<CoreCoord> grid_to_cores(uint32_t count, uint32_t columns, uint32_t rows, bool row_wise) {
  return corerange_to_cores(num_cores_to_corerangeset(count, {columns, rows}, row_wise), count, row_wise);
}

std::vector<CoreCoord> grid_to_cores(CoreCoord start, CoreCoord end, bool row_wise) {
  return corerange_to_cores(CoreRange(start, end), std::nullopt, row_wise);
}

dojix::WorkSplit split_work_to_cores(const CoreRangeSet& set, uint32_t units, bool row_wise) {
  if (units == 0) return {};
  const std::vector<CoreCoord> cores = corerange_to_cores(set, units, row_wise);
  dojix::require(!cores.empty(), "there are no cores to split the work over");
  const uint32_t count = cores.size(), share = units / count, busier = units % count;
  const CoreRangeSet all = count == set.num_cores() ? set : dojix::rectangles(cores, row_wise);
  if (busier == 0) return {count, all, all, CoreRangeSet(), share, 0};
  const std::span in_order(cores);
  return {count, all, dojix::rectangles(in_order.first(busier), row_wise),
          dojix::rectangles(in_order.subspan(busier), row_wise), share + 1, share};
}

dojix::WorkSplit split_work_to_cores(CoreCoord grid_size, uint32_t units, bool row_wise) {
  return split_work_to_cores(CoreRangeSet(dojix::whole_grid(grid_size)), units, row_wise);
}

CoreRangeSet num_cores_to_corerangeset_in_subcoregrids(CoreCoord first, uint32_t count, const CoreRangeSet& set,
                                                       bool row_wise) {
  const std::vector<CoreCoord> cores = corerange_to_cores(set, std::nullopt, row_wise);
  const std::span rest(std::ranges::find(cores, first), cores.end());
  dojix::require(count <= rest.size(), "{} has {} cores from {} on, and not {}", set, rest.size(), first, count);
  return dojix::rectangles(rest.first(count), row_wise);
}

CoreRangeSet num_cores_to_corerangeset(CoreCoord first, uint32_t count, CoreCoord grid_size, bool row_wise) {
  return num_cores_to_corerangeset_in_subcoregrids(first, count, dojix::whole_grid(grid_size), row_wise);
}

CoreRangeSet num_cores_to_corerangeset(uint32_t count, CoreCoord grid_size, bool row_wise) {
  return num_cores_to_corerangeset({0, 0}, count, grid_size, row_wise);
}

int find_max_block_size(uint32_t value, uint32_t limit) {
  while (limit > 1 && value % limit) --limit;
  return std::max(limit, 1u);
}

int find_max_divisor(uint32_t value, uint32_t limit) {
  const int divisor = find_max_block_size(value, limit);
  return divisor == 5 || divisor == 7 ? find_max_divisor(value, divisor - 1) : divisor;
}

}  // namespace tt::tt_metal
