#pragma once

#include "collect/budget_tracker.hpp"
#include "estimate/work_estimator.hpp"

namespace cutrace {

// Keeps the budget in `light`, where estimates stand in for the GPU's records. It follows the event
// ring, so it costs the program's threads nothing. For one thread: the collector's.
class EstimateTracker {
 public:
  EstimateTracker(Recorder& process, const ProbeBlock& probe);

  // Returns how many calls it took in. The last time, `polled_ns` is where the budget ends, and may
  // lie in the past.
  size_t advance(uint64_t polled_ns, bool is_last);

 private:
  void pass_on(const Estimate& estimate);

  Recorder& process_;
  EventTail tail_;
  WorkEstimator estimator_;
  BudgetTracker budget_;
  uint64_t polled_ns_ = 0;
};

}  // namespace cutrace
