// What the timeline says of NVTX ranges: their GPU time and idle time, and their place on the GPU.
#pragma once

#include <map>
#include <vector>

#include "analysis/facts.hpp"

namespace cutrace {

using RangeKey = std::pair<Ref, RangeStyle>;  // as in Sites::ranges

// Of those ranges of one name that the timeline holds. docs/ranges.md says what the figures mean.
struct RangeTimes {
  std::vector<uint64_t> durations_ns, gpu_times_ns;  // one for each range, in rising order
  uint64_t gpu_ns = 0, gpu_runs = 0, idle_ns = 0;
};

// Marks have none.
std::map<RangeKey, RangeTimes> range_times(const Facts& facts);

// A range as Nsight Systems projects it onto the GPU: from the start of the first piece of work
// that its own thread submitted inside it, to the end of the last.
struct ProjectedRange {
  const TimedRange* range = nullptr;
  uint64_t start_ns = UINT64_MAX, end_ns = 0;
  uint64_t runs = 0;
  uint64_t level = 0, children = 0;  // among its thread's ranges that have work
};

// Those that have any work.
std::vector<ProjectedRange> projected_ranges(const Facts& facts);

}  // namespace cutrace
