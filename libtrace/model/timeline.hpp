#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "model/capture.hpp"

namespace cutrace {

template <typename Event>
struct OnThread : Event {
  uint32_t tid = 0;
};

using TimedCall = OnThread<CallEvent>;
static_assert(sizeof(TimedCall) <= 40);
using TimedRange = OnThread<RangeEvent>;

// It takes effect as its call returns, so `start_ns` is that moment, and the live figures include
// what other threads were still freeing then.
struct MemoryChange : MemoryEvent {
  uint64_t began_ns = 0;  // the call
};

// The events that the ring still holds, each kind ordered by start.
struct Timeline {
  std::vector<TimedCall> calls;
  std::vector<GpuEvent> gpu;
  std::vector<uint32_t> submitters;  // for each of `gpu`, an index into `calls`
  std::vector<MemoryChange> memory;
  Events::Vectors<OnThread> plain_events;
  DeviceLinks links;  // the capture's
  double share = 1;   // of all the events of the run, those that the capture holds

  // The events of a type that has no member above.
  template <typename Event>
  const std::vector<OnThread<Event>>& all() const {
    return std::get<std::vector<OnThread<Event>>>(plain_events);
  }

  size_t size() const {
    const auto sum = [](const auto&... lists) { return (lists.size() + ...); };
    return sum(calls, gpu, memory) + std::apply(sum, plain_events);
  }

  // Null if the ring no longer holds the call.
  const TimedCall* submitter(size_t work) const {
    return submitters[work] < calls.size() ? &calls[submitters[work]] : nullptr;
  }
};

// Those of one of a timeline's lists that begin from one moment, and before another.
template <typename Event>
std::span<const Event> starting_in(const std::vector<Event>& events, uint64_t from_ns,
                                   uint64_t until_ns) {
  const auto is_before = [](const Event& event, uint64_t ns) { return event.start_ns < ns; };
  const auto first = std::lower_bound(events.begin(), events.end(), from_ns, is_before);
  return {first, std::lower_bound(first, events.end(), until_ns, is_before)};
}

}  // namespace cutrace
