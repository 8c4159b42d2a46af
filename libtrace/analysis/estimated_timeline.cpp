#include "analysis/estimated_timeline.hpp"

#include "estimate/work_estimator.hpp"
#include "support/ordering.hpp"

namespace cutrace {
namespace {

constexpr size_t calls_at_once = 4096;

EstimateLookups lookups_in(const Capture& capture) {
  return {.category =
              [&capture](CallId id) {
                const Call* call = find_in(capture.calls, id);
                return call != nullptr ? call->category : Category::other;
              },
          .site = [&capture](Ref site) { return find_in(capture.sites.calls, site); },
          .work =
              [&capture](Ref ref) {
                const Work& work = capture.work(ref);
                return WorkBlock{{}, work.kind, work.direction, work.is_pageable, 0, 0, 0, 0};
              },
          .has_python =
              [&capture](StackRef stack) { return !capture.sites.stacks.at(stack).python.empty(); },
          .launches_block = capture.has_flag(flag_launch_blocking)};
}

void add_estimate(Timeline& timeline, const Estimate& estimate) {
  timeline.calls.insert(timeline.calls.end(), estimate.calls.begin(), estimate.calls.end());
  timeline.gpu.insert(timeline.gpu.end(), estimate.work.begin(), estimate.work.end());
}

// The estimate numbers its calls from 1.
void order_and_join(Timeline& timeline) {
  order_by(timeline.calls.begin(), timeline.calls.end(), &TimedCall::start_ns);
  order_by(timeline.gpu.begin(), timeline.gpu.end(), &GpuEvent::start_ns);
  std::vector<uint32_t> places(timeline.calls.size() + 1);
  for (uint32_t i = 0; i < timeline.calls.size(); ++i) places[timeline.calls[i].correlation] = i;
  for (const GpuEvent& work : timeline.gpu) timeline.submitters.push_back(places[work.correlation]);
}

template <typename Event>
void copy_ending_from(const Timeline& from, uint64_t time_ns, Timeline& into) {
  auto& list = std::get<std::vector<OnThread<Event>>>(into.plain_events);
  std::ranges::copy_if(from.all<Event>(), std::back_inserter(list),
                       [&](const Event& event) { return event.end_ns >= time_ns; });
}

}  // namespace

Timeline estimated_timeline(const Capture& capture, const Timeline& events,
                            std::span<const OnThread<ProbeEvent>> timed, TimeSpan span,
                            size_t most_calls) {
  if (const ProbeBlock* probe = capture.probe(); probe != nullptr && probe->stopped_ns != 0) {
    span.to_ns = std::min(span.to_ns, probe->stopped_ns);
  }
  std::span<const TimedCall> calls = starting_in(events.calls, span.from_ns, span.to_ns);
  calls = calls.last(std::min(calls.size(), most_calls));
  Timeline timeline;
  timeline.links = events.links;
  if (calls.empty()) return timeline;
  const bool is_from_start = calls.data() == events.calls.data();
  timeline.share = is_from_start ? events.share
                                 : events.share * static_cast<double>(calls.size()) /
                                       static_cast<double>(events.calls.size());
  copy_ending_from<SampleEvent>(events, is_from_start ? 0 : calls.front().start_ns, timeline);
  copy_ending_from<RangeEvent>(events, is_from_start ? 0 : calls.front().start_ns, timeline);
  timeline.calls.reserve(calls.size());
  timeline.gpu.reserve(calls.size());

  WorkEstimator estimator(lookups_in(capture));
  std::span samples(timeline.all<SampleEvent>());
  while (!calls.empty()) {
    const std::span batch = calls.first(std::min(calls.size(), calls_at_once));
    calls = calls.subspan(batch.size());
    for (; !timed.empty() && timed.front().start_ns <= batch.back().start_ns;
         timed = timed.subspan(1)) {
      estimator.add(timed.front());
    }
    for (; !samples.empty() && samples.front().start_ns <= batch.back().start_ns;
         samples = samples.subspan(1)) {
      estimator.add(samples.front());
    }
    for (const TimedCall& call : batch) estimator.add(call);
    add_estimate(timeline, estimator.advance(calls.empty() ? UINT64_MAX : calls.front().start_ns));
  }
  order_and_join(timeline);
  return timeline;
}

}  // namespace cutrace
