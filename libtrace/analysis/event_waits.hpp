#pragma once

#include <optional>

#include "model/timeline.hpp"
#include "waits/wait_attribution.hpp"

namespace cutrace {

struct EventWait {
  uint64_t wait_ns = 0;
  std::optional<size_t> culprit;  // in the timeline's `gpu`: the run that had most of the wait
};

// The capture keeps only totals of waiting. This judges single calls again, by the same rules.
// That is quickest in the order of the calls.
class EventWaits {
 public:
  explicit EventWaits(const Timeline& timeline);

  EventWait of(const CallEvent& call) const;
  Wait blame_of(const CallEvent& call) const;

 private:
  std::span<const uint32_t> ending_in(uint64_t after_ns, uint64_t until_ns) const;
  std::span<const FinishedWork> finished(size_t first, size_t end) const;

  const Timeline& timeline_;
  std::vector<uint32_t> by_end_;  // places in the timeline's `gpu`
  // A stretch of `by_end_`, since all of it would double a report's memory.
  mutable std::vector<FinishedWork> window_;
  mutable size_t window_first_ = 0;
};

}  // namespace cutrace
