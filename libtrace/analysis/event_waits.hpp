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
class EventWaits {
 public:
  explicit EventWaits(const Timeline& timeline);

  EventWait of(const CallEvent& call) const;
  Wait blame_of(const CallEvent& call) const { return attribute_wait(call, finished_, links_); }

 private:
  const DeviceLinks& links_;
  std::vector<uint32_t> places_;        // in the timeline, of each of `finished_`
  std::vector<FinishedWork> finished_;  // ordered by end
};

}  // namespace cutrace
