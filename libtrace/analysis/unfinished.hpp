// What the GPU may still have to do for a process that is running, or had when it was cut short.
#pragma once

#include "analysis/facts.hpp"

namespace cutrace {

// The launches of one kernel or graph from one line.
struct UnfinishedLaunches {
  Ref work = 0;
  Where where;
  uint64_t count = 0;
  uint64_t oldest_ns = 0;
  uint32_t tid = 0;  // of the oldest
};

// Those not yet known to have finished, oldest first. docs/reference/recording.md has the rule.
// For `no_device`, those of every GPU.
std::vector<UnfinishedLaunches> unfinished_launches(const Facts& facts,
                                                    DeviceId device = no_device);

// How long a call has been open, or had been at the last moment that the capture knows of.
inline uint64_t age_of(const Capture& capture, uint64_t start_ns) {
  return minus(std::max(capture.read_ns, capture.last_ns), start_ns);
}

}  // namespace cutrace
