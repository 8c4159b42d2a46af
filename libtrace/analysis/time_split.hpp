#pragma once

#include "analysis/operations.hpp"

namespace cutrace {

// Where the time went. Each moment of each call is in exactly one of the seven parts.
struct TimeSplit {
  uint64_t startup_ns = 0, waiting_ns = 0, copying_ns = 0, allocating_ns = 0, launching_ns = 0;
  uint64_t other_ns = 0, tracer_ns = 0;
  uint64_t total_ns = 0;  // inside calls, over all threads

  uint64_t span_ns = 0;                 // the run, or as much of it as the window was open
  uint64_t gpu_span_ns = 0;             // as much of the span as GPU work was recorded for
  std::optional<uint64_t> gpu_busy_ns;  // at most that

  uint64_t loading_ns = 0;         // the part of start-up that went on loading code
  uint64_t tracer_startup_ns = 0;  // the part of the tracer's that went on starting

  uint64_t steady_ns() const { return minus(span_ns, startup_ns + tracer_startup_ns); }
};

TimeSplit split_time(const Capture& capture, const std::vector<Operation>& operations,
                     const RunTotals& totals);

// What a site's calls spent on loading code: measured where there are records, else inferred.
uint64_t loading_time(const Capture& capture, const SiteBlock& site);

// A site's time, less all that has another cause: start-up, loading, waiting and the tracer.
uint64_t own_time(const SiteBlock& site);

}  // namespace cutrace
