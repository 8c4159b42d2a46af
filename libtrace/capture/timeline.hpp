#pragma once

#include <vector>

#include "capture/capture.hpp"
#include "capture/event_layout.hpp"
#include "capture/source.hpp"

namespace cutrace {

struct TimedCall : CallEvent {
  uint32_t tid = 0;
};

// The events that the ring still holds, each kind ordered by start.
struct Timeline {
  std::vector<TimedCall> calls;
  std::vector<GpuEvent> gpu;
  std::vector<uint32_t> submitters;  // for each of `gpu`, an index into `calls`
  double share = 1;                  // of all the events of the run

  // Null if the ring no longer holds the call.
  const TimedCall* submitter(size_t work) const {
    return submitters[work] < calls.size() ? &calls[submitters[work]] : nullptr;
  }
};

// Reads the newest 2 GiB of events, and takes at most 1.5 times their size in memory.
Timeline read_timeline(Source& source, const Capture& capture);

}  // namespace cutrace
