#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "format/failure_layout.hpp"

namespace cutrace {

// One more or one fewer is live.
[[gnu::hot, gnu::noinline]] inline void count_live(MemoryTotals& totals, LiveSeries* series,
                                                   uint64_t bytes, bool enters, uint64_t time_ns) {
  const LivePoint before{totals.live, totals.live_bytes};
  const LivePoint after = enters ? LivePoint{before.count + 1, before.bytes + bytes}
                                 : LivePoint{before.count - 1, before.bytes - bytes};
  raise_to(totals.peak, after.count);
  raise_to(totals.peak_bytes, after.bytes);
  store(totals.live, after.count);
  store(totals.live_bytes, after.bytes);
  if (series != nullptr) series->record(time_ns, before, after);
}

// Fills `largest` from the front, and returns what they all hold.
inline uint64_t keep_largest(std::vector<MemoryHolder> holders, std::span<MemoryHolder> largest) {
  std::ranges::fill(largest, MemoryHolder{});
  std::ranges::partial_sort_copy(holders, largest, std::greater(), &MemoryHolder::bytes,
                                 &MemoryHolder::bytes);
  uint64_t bytes = 0;
  for (const MemoryHolder& holder : holders) bytes += holder.bytes;
  return bytes;
}

}  // namespace cutrace
