#include "read/timeline_reader.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "read/block_walk.hpp"

namespace cutrace {
namespace {

constexpr size_t max_chunks = 32'768;

// The events that touch a span, among those of the newest chunks.
struct Wanted {
  TimeSpan span;
  size_t chunks;
};

// With small pages, faults take a third of a large report's time.
template <typename Item>
void reserve_on_huge_pages(std::vector<Item>& list, size_t count) {
  constexpr size_t huge_page = size_t{2} << 20;
  list.reserve(count);
  void* start = list.data();
  size_t bytes = count * sizeof(Item);
  if (std::align(huge_page, huge_page, start, bytes) != nullptr) {
    madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  }
}

template <typename Event>
void order_from(std::vector<Event>& events, uint64_t from_ns) {
  // What the probe timed long ago still says how long that work runs.
  if constexpr (!std::is_base_of_v<ProbeEvent, Event>) {
    std::erase_if(events, [&](const Event& event) { return event.start_ns < from_ns; });
  }
  const auto earlier = [](const Event& a, const Event& b) { return a.start_ns < b.start_ns; };
  if (!std::is_sorted(events.begin(), events.end(), earlier)) {
    std::sort(events.begin(), events.end(), earlier);
  }
}

void join_submitters(Timeline& timeline) {
  if (timeline.gpu.empty()) return;
  std::vector<uint64_t> index;  // a correlation id, then a place in `calls`
  reserve_on_huge_pages(index, timeline.calls.size());
  for (size_t i = 0; i < timeline.calls.size(); ++i) {
    const TimedCall& call = timeline.calls[i];
    if (!is_sync(call.scope)) index.push_back(uint64_t{call.correlation} << 32 | i);
  }
  if (!std::is_sorted(index.begin(), index.end())) std::sort(index.begin(), index.end());
  reserve_on_huge_pages(timeline.submitters, timeline.gpu.size());
  for (GpuEvent& work : timeline.gpu) {
    const auto found =
        std::lower_bound(index.begin(), index.end(), uint64_t{work.correlation} << 32);
    const bool has_call = found != index.end() && *found >> 32 == work.correlation;
    timeline.submitters.push_back(has_call ? static_cast<uint32_t>(*found) : UINT32_MAX);
    if (has_call && work.site == 0) work.site = timeline.calls[static_cast<uint32_t>(*found)].site;
  }
}

// A memory event follows its call's. A chunk may end between them, and other threads' come next.
class LastCalls {
 public:
  void add(const TimedCall& call) {
    if (call.tid != last_.tid) ends_by_start_[last_.start_ns] = last_.end_ns();
    last_ = call;
  }

  MemoryChange change_of(const MemoryEvent& event) const {
    MemoryChange change{event, event.start_ns};
    if (last_.start_ns == event.start_ns) {
      change.start_ns = last_.end_ns();
    } else if (const auto end = ends_by_start_.find(event.start_ns); end != ends_by_start_.end()) {
      change.start_ns = end->second;
    }
    return change;
  }

 private:
  TimedCall last_;
  std::unordered_map<uint64_t, uint64_t> ends_by_start_;  // of the last call of each run of them
};

// The ledger lets memory go as its free begins, so other threads' figures lack it meanwhile.
void count_unreturned_frees(std::vector<MemoryChange>& changes) {
  const auto began_earlier = [](auto* a, auto* b) { return a->began_ns < b->began_ns; };
  std::vector<const MemoryChange*> frees;  // a heap of those that end later
  LivePoint held[memory_kinds] = {};
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
    for (; !frees.empty() && frees.front()->began_ns >= change->start_ns; frees.pop_back()) {
      std::pop_heap(frees.begin(), frees.end(), began_earlier);
      LivePoint& sum = held[static_cast<size_t>(frees.back()->kind)];
      sum = {sum.count - 1, sum.bytes - frees.back()->bytes};
    }
    LivePoint& sum = held[static_cast<size_t>(change->kind)];
    change->live += sum.count;
    change->live_bytes += sum.bytes;
    if (change->frees == 0) continue;
    sum = {sum.count + 1, sum.bytes + change->bytes};
    frees.push_back(&*change);
    std::push_heap(frees.begin(), frees.end(), began_earlier);
  }
}

template <typename Step>
void for_each_list(Timeline& timeline, Step step) {
  step(timeline.calls);
  step(timeline.gpu);
  step(timeline.memory);
  std::apply([&](auto&... lists) { (step(lists), ...); }, timeline.plain_events);
}

// Passes each event to `take`, with the list that it belongs in, and whether it is sound and
// touches the span.
template <typename Take>
EventsRead sort_events(Source& source, const Capture& capture, const Wanted& part,
                       Timeline& timeline, Take take) {
  const auto is_wanted = [&](const auto& event, uint64_t start_ns, uint64_t end_ns) {
    if constexpr (requires { event.is_sound(); }) {
      if (!event.is_sound()) return false;
    }
    return end_ns >= start_ns && part.span.touches(start_ns, end_ns);
  };
  LastCalls last_calls;
  const Overloaded visitor{
      [&](const CallEvent& call, uint32_t tid) {
        const TimedCall timed{call, tid};
        last_calls.add(timed);
        take(timeline.calls, timed, is_wanted(call, call.start_ns, call.end_ns()));
      },
      [&](const GpuEvent& work, uint32_t) {
        take(timeline.gpu, work, is_wanted(work, work.start_ns, work.end_ns));
      },
      [&](const MemoryEvent& event, uint32_t) {
        const MemoryChange change = last_calls.change_of(event);
        take(timeline.memory, change, is_wanted(change, change.began_ns, change.start_ns));
      },
      [&]<typename Event>(const Event& event, uint32_t tid) {
        take(std::get<std::vector<OnThread<Event>>>(timeline.plain_events),
             OnThread<Event>{event, tid}, is_wanted(event, event.start_ns, event.end_ns));
      }};
  return read_events(source, capture, visitor, part.chunks);
}

// A vector that doubles would take three times the room. A running process adds a few meanwhile.
void make_room(Source& source, const Capture& capture, const Wanted& part, Timeline& timeline) {
  std::vector<std::pair<const void*, size_t>> counts;  // by list, of which few have any events
  const auto count_of = [&](const auto& list) -> size_t& {
    for (auto& [known, count] : counts) {
      if (known == &list) return count;
    }
    return counts.emplace_back(&list, 0).second;
  };
  uint64_t words = 0;
  sort_events(source, capture, part, timeline, [&](auto& list, const auto& event, bool wanted) {
    if (!wanted) return;
    ++count_of(list);
    if constexpr (requires { event.head; }) {
      words += event.head.words;
    } else {
      words += CallEvent::least_words;
    }
  });
  if (part.chunks > max_chunks && 8 * words > max_chunks * chunk_bytes) {
    throw CaptureError("that span holds more than 2 GiB of events; choose a shorter one");
  }
  for_each_list(timeline, [&](auto& list) {
    reserve_on_huge_pages(list, count_of(list) + count_of(list) / 16);
  });
}

Timeline read_part(Source& source, const Capture& capture, const Wanted& part) {
  Timeline timeline;
  timeline.links = capture.links;
  make_room(source, capture, part, timeline);
  double held = 0;
  const EventsRead read =
      sort_events(source, capture, part, timeline, [&](auto& list, const auto& event, bool wanted) {
        ++held;
        if (wanted) list.push_back(event);
      });

  const Losses& losses = capture.header.losses;
  const double older =
      static_cast<double>(losses.events_overwritten) + static_cast<double>(read.left_out);
  const double missing = older + static_cast<double>(losses.events_unwritten);
  if (missing > 0) timeline.share = held / (held + missing);
  // A quiet thread keeps its chunk, so its old events outlive those around them.
  const uint64_t from_ns = older > 0 ? read.whole_from_ns : 0;
  for_each_list(timeline, [&](auto& list) { order_from(list, from_ns); });
  count_unreturned_frees(timeline.memory);
  std::erase_if(timeline.memory, [&](auto& change) { return change.start_ns > part.span.to_ns; });
  join_submitters(timeline);
  return timeline;
}

}  // namespace

Timeline read_timeline(Source& source, const Capture& capture, const TimeSpan& span) {
  return read_part(source, capture, {span, span == TimeSpan{} ? max_chunks : SIZE_MAX});
}

Timeline read_timeline_end(Source& source, const Capture& capture, size_t bytes) {
  return read_part(source, capture, {{}, bytes / chunk_bytes});
}

}  // namespace cutrace
