#include "findings/evidence.hpp"

#include "analysis/unfinished.hpp"

namespace cutrace {

TimeSpan span_of(const Capture& capture, const OwnEvent& event) {
  if (const auto* call = std::get_if<const TimedCall*>(&event)) {
    return {(*call)->start_ns, (*call)->end_ns()};
  }
  if (const auto* run = std::get_if<const GpuEvent*>(&event)) {
    return {(*run)->start_ns, (*run)->end_ns};
  }
  const uint64_t start_ns = std::get<const OpenCall*>(event)->start_ns;
  return {start_ns, start_ns + age_of(capture, start_ns)};
}

EventLister failed_call(const FailedCall& failed) {
  return [failed](const EventSearch& search) {
    for (const TimedCall& call :
         starting_in(search.timeline.calls, failed.time_ns, failed.time_ns + 1)) {
      if (call.tid == failed.tid) search.offer({&call, 1});
    }
  };
}

std::optional<OwnEvent> own_event(const Facts& facts, const EventWaits& waits,
                                  const Evidence& evidence) {
  if (!evidence.events || facts.timeline == nullptr) return std::nullopt;
  Example best;
  evidence.events({facts, *facts.timeline, waits, [&](const Example& example) {
                     if (example.weight == 0 || example.fit < best.fit ||
                         (example.fit == best.fit && example.weight <= best.weight)) {
                       return;
                     }
                     best = example;
                   }});
  return best.weight > 0 ? std::optional(best.event) : std::nullopt;
}

Stalls stalls_in(const Facts& facts, const CallEvent& call) {
  for (const KeptWait& kept : facts.operation_of(call.call).figures.slowest_waits) {
    if (kept.start_ns == call.start_ns && kept.correlation == call.correlation) return kept.stalls;
  }
  return {};
}

}  // namespace cutrace
