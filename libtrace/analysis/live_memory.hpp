// Live allocations over time. The ledger lets memory go as its free begins, since another thread
// may get the address at once. But a free can wait for a long kernel, which is still using the
// memory, so here it stays live until the free returns.
#pragma once

#include <vector>

#include "model/timeline.hpp"

namespace cutrace {

struct LiveSample : LivePoint {
  uint64_t from_ns = 0;  // since the first CUDA call
};

// The most that was live in each of `count` equal parts of the time from the first allocation to
// the last call. Without a timeline, only each call's slowest frees are known.
class LiveMemory {
 public:
  LiveMemory(const Capture& capture, const Timeline* timeline, size_t count);

  // Empty if there was no allocation.
  std::vector<LiveSample> of(MemoryKind kind) const;
  std::vector<LiveSample> of(const std::vector<const AllocationSiteBlock*>& sites) const;

 private:
  struct Free {
    uint64_t start_ns, end_ns, bytes;
    const AllocationSiteBlock* site;
  };

  bool spans_parts(uint64_t start_ns, uint64_t end_ns) const;
  void add_frees(const Timeline& timeline);

  // Adds to `samples` what one series held, with the frees that `is_its` accepts.
  template <typename Filter>
  void add_series(std::vector<LiveSample>& samples, const LiveSeries& series,
                  const MemoryTotals& totals, Filter is_its) const;

  const Capture& capture_;
  uint64_t first_ns_ = UINT64_MAX, step_ns_ = 1;
  size_t count_;
  std::vector<Free> frees_;  // that begin in one part and end in another
};

}  // namespace cutrace
