// Which moments a part has, and which events.
#include "budget/range_steps.hpp"
#include "tools/narrow/narrow.hpp"

namespace cutrace {
namespace {

// Once the ring has wrapped, nothing is known of the time before its oldest call.
uint64_t held_from(const Capture& capture, const Timeline& whole) {
  const Losses& losses = capture.header.losses;
  const bool has_start =
      whole.share == 1 || (losses.events_overwritten == 0 && losses.events_unwritten > 0);
  return has_start ? 0 : whole.calls.empty() ? UINT64_MAX : whole.calls.front().start_ns;
}

// Each name that answers to the wanted one, with the number of its ranges in the whole run.
std::map<Ref, uint64_t> ranges_named(const Capture& capture, std::string_view wanted) {
  std::map<Ref, uint64_t> counts;
  for (const auto& [key, figures] : capture.sites.ranges) {
    const std::string_view name = capture.text(key.first);
    if (key.second != RangeStyle::mark && (name == wanted || range_family(name) == wanted)) {
      counts[key.first] += figures.count;
    }
  }
  return counts;
}

}  // namespace

bool has_range(const Capture& capture, std::string_view name) {
  return !ranges_named(capture, name).empty();
}

RunPart part_of(const Capture& capture, const Timeline& whole, const TimeSpan& span,
                const std::string& range) {
  const uint64_t held_ns = held_from(capture, whole);
  uint64_t last_ns = capture.last_ns;
  for (const GpuEvent& work : whole.gpu) last_ns = std::max(last_ns, work.end_ns);
  for (const TimedRange& one : whole.all<RangeEvent>()) last_ns = std::max(last_ns, one.end_ns);
  const uint64_t from_ns = std::max({span.from_ns, held_ns, capture.header.start_ns});
  const uint64_t to_ns = std::min(span.to_ns, last_ns);

  RunPart part{.range = range, .is_cut = span.from_ns < held_ns && span.from_ns < span.to_ns};
  const auto add = [&](TimeSpan more) {
    more = {std::max(more.from_ns, from_ns), std::min(more.to_ns, to_ns)};
    if (more.from_ns >= more.to_ns) return false;
    if (part.spans.empty() || part.spans.back().to_ns < more.from_ns) part.spans.push_back(more);
    part.spans.back().to_ns = std::max(part.spans.back().to_ns, more.to_ns);
    return true;
  };
  if (range.empty()) {
    add(span);
    return part;
  }
  std::map<Ref, uint64_t> unseen = ranges_named(capture, range);
  for (const TimedRange& one : whole.all<RangeEvent>()) {
    const auto count = unseen.find(one.name);
    if (one.style == RangeStyle::mark || count == unseen.end()) continue;
    count->second = minus(count->second, 1);
    if (add({one.start_ns, one.end_ns})) ++part.ranges;
  }
  part.is_cut &= std::ranges::any_of(unseen, [](auto& count) { return count.second > 0; });
  return part;
}

Timeline events_in(const RunPart& part, const Timeline& whole) {
  Timeline events;
  events.links = whole.links;
  std::vector<uint32_t> places(whole.calls.size(), UINT32_MAX);
  for (size_t i = 0; i < whole.calls.size(); ++i) {
    if (!part.has(whole.calls[i].start_ns)) continue;
    places[i] = static_cast<uint32_t>(events.calls.size());
    events.calls.push_back(whole.calls[i]);
  }
  for (size_t i = 0; i < whole.gpu.size(); ++i) {
    const uint32_t call = whole.submitter(i) != nullptr ? places[whole.submitters[i]] : UINT32_MAX;
    if (part.range.empty() ? !part.has(whole.gpu[i].start_ns) : call == UINT32_MAX) continue;
    events.gpu.push_back(whole.gpu[i]);
    events.submitters.push_back(call);
  }
  std::ranges::copy_if(whole.memory, std::back_inserter(events.memory),
                       [&](const MemoryChange& change) { return part.has(change.began_ns); });
  const auto copy = [&]<typename Event>(std::vector<OnThread<Event>>& list) {
    std::ranges::copy_if(whole.all<Event>(), std::back_inserter(list), [&](const Event& event) {
      const auto span = part.reaching(event.start_ns);
      if (span == part.spans.end()) return false;
      if constexpr (std::is_same_v<Event, SampleEvent>) return event.end_ns >= span->from_ns;
      // A range that reaches out of the part would bring its whole time with it.
      if constexpr (std::is_same_v<Event, RangeEvent>) {
        if (event.end_ns > span->to_ns) return false;
      }
      return event.start_ns >= span->from_ns;
    });
  };
  std::apply([&](auto&... lists) { (copy(lists), ...); }, events.plain_events);
  return events;
}

}  // namespace cutrace
