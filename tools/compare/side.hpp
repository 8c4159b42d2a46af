#pragma once

#include "tools/common/job.hpp"
#include "tools/common/roster.hpp"
#include "tools/compare/spending.hpp"

namespace cutrace {

// What is compared of one run, or of several added up.
struct Figures : Job {
  Figures() : Job(true) {}

  void add(const Analysis& analysis);

  // Each of these is for one process, on average.
  double each(uint64_t sum) const;
  // Of one GPU, or with no ordinal of whichever a process used.
  double gpu_busy_ns(std::optional<int32_t> ordinal) const;
  double gpu_idle_ns(std::optional<int32_t> ordinal) const;  // after start-up

  std::map<std::string, JobTimes> ranges;
  std::map<std::string, MemoryTotals> allocations;  // by kind and function, since lines move
  Spending spending;
  uint64_t startup_ns = 0;
};

// One side of a comparison. A job with ranks is one run, and so is any other process.
class Side {
 public:
  // In the order of Inputs. A launcher is left out, since it would only dilute the averages.
  void add(const Analysis& analysis, const Member& member);

  // From the end of start-up, in a run's longest process; on average.
  double length_ns() const;
  bool has_gpu_times() const;

  Figures all;
  std::vector<Figures> runs;
};

uint64_t length_of(const Figures& run);

}  // namespace cutrace
