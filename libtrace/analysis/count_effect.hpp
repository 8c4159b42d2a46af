// Whether launches and syncs slow down with the number of live allocations.
// docs/reference/findings.md gives the method.
#pragma once

#include <optional>

#include "analysis/line_fit.hpp"
#include "model/capture.hpp"

namespace cutrace {

enum class CountVerdict {
  flat,          // no rise above the threshold that the interval supports
  drift,         // it rose, but stayed up when the count came down again
  kernels_grew,  // only syncs rose, and their kernels rose by more
  unclear,       // only syncs rose, and without GPU records the kernels cannot be ruled out
  likely,        // it rose, but no count was visited twice
  measured,      // it rose, and fell again with the count
};

struct CountEffect {
  CountVerdict verdict = CountVerdict::flat;
  std::optional<Slope> launch, sync;  // nanoseconds for each live allocation
  Slope total;
  bool kernel_time_removed = false;  // from the syncs
  uint64_t from = 0, to = 0;         // the counts compared
  double from_ns = 0, to_ns = 0;     // launch + sync at those counts
  double extra_ns = 0;               // over the run, above the latency at `from`
  CallId call = 0;                   // the launch or sync that rose most

  bool is_effect() const { return verdict >= CountVerdict::likely; }
};

// Nothing if the run did not repeat the same work at enough different counts.
std::optional<CountEffect> count_effect(const Capture& capture, MemoryKind kind);

// Of the first device that gave an answer.
std::optional<int> concurrent_managed_access(const Capture& capture);

}  // namespace cutrace
