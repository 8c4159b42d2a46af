#include "analysis/event_waits.hpp"

#include <algorithm>
#include <numeric>

namespace cutrace {

EventWaits::EventWaits(const Timeline& timeline)
    : links_(timeline.links), places_(timeline.gpu.size()) {
  std::iota(places_.begin(), places_.end(), 0);
  std::sort(places_.begin(), places_.end(), [&](uint32_t a, uint32_t b) {
    return timeline.gpu[a].end_ns < timeline.gpu[b].end_ns;
  });
  finished_.reserve(places_.size());
  for (const uint32_t place : places_) {
    const TimedCall* call = timeline.submitter(place);
    const bool was_slow = call != nullptr && call->duration_ns >= min_wait_ns;
    finished_.push_back(finished_work(timeline.gpu[place], was_slow ? call->end_ns() : 0));
  }
}

EventWait EventWaits::of(const CallEvent& call) const {
  if (call.correlation == 0) return {};
  const Wait wait = blame_of(call);
  EventWait result{wait.wait_ns, std::nullopt};
  if (wait.blame.empty()) return result;
  // A little past the call's end, since the two clocks differ.
  const uint64_t until_ns = call.end_ns() + call.duration_ns / 100 + min_wait_ns;
  uint64_t longest_ns = 0;
  auto work = std::partition_point(finished_.begin(), finished_.end(), [&](const auto& earlier) {
    return earlier.end_ns <= call.start_ns;
  });
  for (; work != finished_.end() && work->end_ns <= until_ns; ++work) {
    const uint64_t from_ns = std::max(work->start_ns, call.start_ns);
    if (work->work != wait.blame.front().work || from_ns >= call.start_ns + wait.wait_ns ||
        work->end_ns - from_ns <= longest_ns) {
      continue;
    }
    longest_ns = work->end_ns - from_ns;
    result.culprit = places_[static_cast<size_t>(work - finished_.begin())];
  }
  return result;
}

}  // namespace cutrace
