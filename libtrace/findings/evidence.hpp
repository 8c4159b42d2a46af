// What a finding rests on: its own events, and its own rows of the tables. The page links to them.
#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "analysis/facts.hpp"

namespace cutrace {

class EventWaits;

// It points into the timeline, or into the capture.
using OwnEvent = std::variant<const TimedCall*, const GpuEvent*, const OpenCall*>;

// The best example has the highest `fit`, and then the greatest `weight`. A weight of 0 is none.
struct Example {
  OwnEvent event;
  uint64_t weight = 0;
  unsigned fit = 0;  // how much of what the finding names it has: the line, the kernel
};

struct EventSearch {
  const Facts& facts;
  const Timeline& timeline;
  const EventWaits& waits;
  std::function<void(const Example&)> offer;
};

// Offers each of the finding's events that the timeline holds. It runs only when one is asked for.
using EventLister = std::function<void(const EventSearch&)>;

struct Evidence {
  EventLister events{};
  const AllocationSiteBlock* allocations = nullptr;
  std::optional<LaunchesBlock> launches{};  // where one shape of the culprit is meant
  bool is_paging = false;                   // of the memory that the finding's line allocated
  std::vector<Ref> suspects{};              // other work that the finding names
};

EventLister failed_call(const FailedCall& failed);

// The best example. Nothing if the timeline holds none.
std::optional<OwnEvent> own_event(const Facts& facts, const EventWaits& waits,
                                  const Evidence& evidence);

// An open call lasts until the last moment that the capture knows of.
TimeSpan span_of(const Capture& capture, const OwnEvent& event);

// What is known of a call's stalls, which is nothing unless it is among the slowest.
Stalls stalls_in(const Facts& facts, const CallEvent& call);

}  // namespace cutrace
