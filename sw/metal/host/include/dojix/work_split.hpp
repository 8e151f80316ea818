// Shares work among cores. They are taken column by column, unless `row_wise`.
#pragma once

#include <dojix/cores.hpp>

namespace dojix {

// How many cores have work; those cores; the first group and the second; and the units for a core of each.
using WorkSplit = std::tuple<uint32_t, CoreRangeSet, CoreRangeSet, CoreRangeSet, uint32_t, uint32_t>;

}  // namespace dojix

namespace tt::tt_metal {

// A core of the first group has one unit more than one of the second, which is empty if the units divide evenly.
dojix::WorkSplit split_work_to_cores(const CoreRangeSet& cores, uint32_t units, bool row_wise = false);
dojix::WorkSplit split_work_to_cores(CoreCoord grid_size, uint32_t units, bool row_wise = false);

CoreRangeSet num_cores_to_corerangeset(uint32_t count, CoreCoord grid_size, bool row_wise = false);
CoreRangeSet num_cores_to_corerangeset(CoreCoord first, uint32_t count, CoreCoord grid_size, bool row_wise = false);
CoreRangeSet num_cores_to_corerangeset_in_subcoregrids(CoreCoord first, uint32_t count, const CoreRangeSet& cores,
                                                       bool row_wise = false);

// The greatest divisor of `value` that is at most `limit`. `find_max_divisor` never gives 5 or 7.
int find_max_block_size(uint32_t value, uint32_t limit = 8);
int find_max_divisor(uint32_t value, uint32_t limit);

}  // namespace tt::tt_metal
