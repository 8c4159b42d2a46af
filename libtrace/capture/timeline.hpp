#pragma once

#include <vector>

#include "capture/capture.hpp"
#include "capture/event_layout.hpp"
#include "capture/source.hpp"

namespace cutrace {

struct TimedCall : CallEvent {
  uint32_t tid = 0;
};

struct TimedRange : RangeEvent {
  uint32_t tid = 0;
};

// The events that the ring still holds, each kind ordered by start.
struct Timeline {
  std::vector<TimedCall> calls;
  std::vector<GpuEvent> gpu;
  std::vector<uint32_t> submitters;  // for each of `gpu`, an index into `calls`
  std::vector<TimedRange> ranges;
  std::vector<MemoryEvent> memory;
  std::vector<PagingEvent> paging;
  double share = 1;  // of all the events of the run, those that the capture holds

  size_t size() const {
    return calls.size() + gpu.size() + ranges.size() + memory.size() + paging.size();
  }

  // Null if the ring no longer holds the call.
  const TimedCall* submitter(size_t work) const {
    return submitters[work] < calls.size() ? &calls[submitters[work]] : nullptr;
  }
};

// On the capture's clock.
struct TimeSpan {
  uint64_t from_ns = 0, to_ns = UINT64_MAX;

  bool touches(uint64_t start_ns, uint64_t end_ns) const {
    return start_ns <= to_ns && end_ns >= from_ns;
  }
  bool operator==(const TimeSpan&) const = default;
};

// Reads the newest 2 GiB of events, or those that touch a span, and takes at most 1.5 times their
// size in memory. Throws CaptureError for a span that holds more than that.
Timeline read_timeline(Source& source, const Capture& capture, const TimeSpan& span = {});

}  // namespace cutrace
