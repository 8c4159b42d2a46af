// Threads' states and steps as stretches of time, for the page and the exports.
#pragma once

#include "analysis/budget.hpp"

namespace cutrace {

// The sampler sees moments. A state is taken to hold for half the time between looks beyond them,
// as far as the thread's other states and its long calls allow.
struct StateSpan {
  const SampleEvent* sample = nullptr;
  uint64_t start_ns = 0, end_ns = 0;
};

// Each thread's are in order, and do not overlap.
std::vector<StateSpan> state_spans(const Timeline& timeline);

struct StepSpan {
  uint64_t first = 0, count = 1;  // a long run keeps only the sums of several steps in a row
  uint64_t start_ns = 0, end_ns = 0, max_ns = 0;
  const SlowStepCause* slow = nullptr;  // if this is one of the slowest

  // "step 39", or "steps 32 to 47".
  std::string name() const;
};

// All steps, in order.
std::vector<StepSpan> step_groups(const Steps& steps);

// Those, and the slowest by themselves, in order of start, as far as the timeline reaches.
std::vector<StepSpan> step_spans(const std::optional<Budget>& budget, const Timeline& timeline);

}  // namespace cutrace
