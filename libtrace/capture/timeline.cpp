#include "capture/timeline.hpp"

#include <algorithm>

#include "capture/block_walk.hpp"

namespace cutrace {
namespace {

constexpr size_t max_chunks = 32'768;

template <typename Event>
void order_from(std::vector<Event>& events, uint64_t from_ns) {
  std::erase_if(events, [&](const Event& event) { return event.start_ns < from_ns; });
  const auto earlier = [](const Event& a, const Event& b) { return a.start_ns < b.start_ns; };
  if (!std::is_sorted(events.begin(), events.end(), earlier)) {
    std::sort(events.begin(), events.end(), earlier);
  }
}

void join_submitters(Timeline& timeline) {
  if (timeline.gpu.empty()) return;
  std::vector<uint64_t> index;  // a correlation id, then a place in `calls`
  index.reserve(timeline.calls.size());
  for (size_t i = 0; i < timeline.calls.size(); ++i) {
    const TimedCall& call = timeline.calls[i];
    if (!is_sync(call.wait_scope())) index.push_back(uint64_t{call.correlation} << 32 | i);
  }
  if (!std::is_sorted(index.begin(), index.end())) std::sort(index.begin(), index.end());
  timeline.submitters.reserve(timeline.gpu.size());
  for (const GpuEvent& work : timeline.gpu) {
    const auto found =
        std::lower_bound(index.begin(), index.end(), uint64_t{work.correlation} << 32);
    const bool has_call = found != index.end() && *found >> 32 == work.correlation;
    timeline.submitters.push_back(has_call ? static_cast<uint32_t>(*found) : UINT32_MAX);
  }
}

}  // namespace

Timeline read_timeline(Source& source, const Capture& capture) {
  Timeline timeline;
  // Counted first, since a vector that doubles would take three times the room. A running process
  // adds a few meanwhile.
  size_t calls = 0, works = 0;
  read_events(source,
              {[&](const CallEvent&, uint32_t) { ++calls; }, [&](const GpuEvent&) { ++works; }},
              max_chunks);
  timeline.calls.reserve(calls + calls / 16);
  timeline.gpu.reserve(works + works / 16);
  uint64_t ranges = 0;
  const auto on_call = [&](const CallEvent& call, uint32_t tid) {
    if (call.call < max_calls) timeline.calls.push_back({call, tid});
  };
  const auto on_gpu = [&](const GpuEvent& work) {
    if (work.end_ns >= work.start_ns) timeline.gpu.push_back(work);
  };
  const EventsRead read = read_events(
      source, {on_call, on_gpu, [&](const RangeEvent&, uint32_t) { ++ranges; }}, max_chunks);

  const Losses& losses = capture.header.losses;
  const double older =
      static_cast<double>(losses.events_overwritten) + static_cast<double>(read.left_out);
  const double missing = older + static_cast<double>(losses.events_unwritten);
  const auto held = static_cast<double>(timeline.calls.size() + timeline.gpu.size() + ranges);
  if (missing > 0) timeline.share = held / (held + missing);
  // A quiet thread keeps its chunk, so its old events outlive those around them.
  const uint64_t from_ns = older > 0 ? read.oldest_ns : 0;
  order_from(timeline.calls, from_ns);
  order_from(timeline.gpu, from_ns);
  join_submitters(timeline);
  return timeline;
}

}  // namespace cutrace
