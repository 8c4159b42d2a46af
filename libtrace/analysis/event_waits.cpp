#include "analysis/event_waits.hpp"

#include <algorithm>
#include <numeric>

#include "support/ordering.hpp"

namespace cutrace {

EventWaits::EventWaits(const Timeline& timeline)
    : timeline_(timeline), by_end_(timeline.gpu.size()) {
  std::iota(by_end_.begin(), by_end_.end(), 0);
  order_by(by_end_.begin(), by_end_.end(),
           [&](uint32_t place) { return timeline.gpu[place].end_ns; });
}

std::span<const uint32_t> EventWaits::ending_in(uint64_t after_ns, uint64_t until_ns) const {
  const auto end_of = [&](uint32_t place) { return timeline_.gpu[place].end_ns; };
  const auto first = std::ranges::upper_bound(by_end_, after_ns, {}, end_of);
  return {first, std::ranges::upper_bound(first, by_end_.end(), until_ns, {}, end_of)};
}

// It lasts until the next call.
std::span<const FinishedWork> EventWaits::finished(size_t first, size_t end) const {
  if (first < window_first_ || first - window_first_ > window_.size() / 2) {
    window_.clear();
    window_first_ = first;
  }
  while (window_first_ + window_.size() < end) {
    const uint32_t place = by_end_[window_first_ + window_.size()];
    const TimedCall* call = timeline_.submitter(place);
    const bool was_slow = call != nullptr && call->duration_ns >= min_wait_ns;
    window_.push_back(finished_work(timeline_.gpu[place], was_slow ? call->end_ns() : 0));
  }
  return std::span(window_).subspan(first - window_first_, end - first);
}

Wait EventWaits::blame_of(const CallEvent& call) const {
  if (!can_have_waited(call)) return {};
  const auto [until_ns, beyond] = reach_of(call);
  const auto during = ending_in(call.start_ns, until_ns);
  const auto first = static_cast<size_t>(during.data() - by_end_.data());
  const size_t end = std::min(first + during.size() + beyond, by_end_.size());
  return attribute_wait(call, finished(first, end), timeline_.links);
}

EventWait EventWaits::of(const CallEvent& call) const {
  if (call.correlation == 0) return {};
  const Wait wait = blame_of(call);
  EventWait result{wait.wait_ns, std::nullopt};
  if (wait.blame.empty()) return result;
  // A little past the call's end, since the two clocks differ.
  const uint64_t until_ns = call.end_ns() + call.duration_ns / 100 + min_wait_ns;
  uint64_t longest_ns = 0;
  for (const uint32_t place : ending_in(call.start_ns, until_ns)) {
    const GpuEvent& work = timeline_.gpu[place];
    const uint64_t from_ns = std::max(work.start_ns, call.start_ns);
    if (work.work != wait.blame.front().work || from_ns >= call.start_ns + wait.wait_ns ||
        work.end_ns - from_ns <= longest_ns) {
      continue;
    }
    longest_ns = work.end_ns - from_ns;
    result.culprit = place;
  }
  return result;
}

}  // namespace cutrace
