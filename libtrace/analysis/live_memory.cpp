#include "analysis/live_memory.hpp"

#include <algorithm>

#include "analysis/operations.hpp"

namespace cutrace {
namespace {

LivePoint operator+(const LivePoint& a, const LivePoint& b) {
  return {a.count + b.count, a.bytes + b.bytes};
}

const AllocationSiteBlock* freed_by(const Capture& capture, Ref site) {
  const SiteBlock* call = find_in(capture.sites.calls, site);
  const AllocationSite* made =
      call != nullptr ? find_in(capture.sites.allocations, call->subject) : nullptr;
  return made != nullptr ? &made->block : nullptr;
}

// `light` has no memory events, so there it is the mean of what that line freed.
uint64_t bytes_freed(const Capture& capture, const Timeline& timeline, const TimedCall& call) {
  for (const MemoryChange& change :
       starting_in(timeline.memory, call.end_ns(), call.end_ns() + 1)) {
    if (change.began_ns == call.start_ns) return change.bytes;
  }
  const SiteBlock& site = capture.sites.calls.at(call.site);
  return site.bytes / std::max<uint64_t>(site.count, 1);
}

// Whether a series, which knows only the peaks of its epochs, shows at one moment what was live
// at an earlier one.
bool in_one_epoch(const LiveSeries& series, uint64_t earlier_ns, uint64_t later_ns) {
  const auto epoch = [&](uint64_t ns) {
    return minus(ns, series.origin_ns) >> (series.shift & 63);
  };
  return epoch(earlier_ns) == epoch(later_ns);
}

}  // namespace

LiveMemory::LiveMemory(const Capture& capture, const Timeline* timeline, size_t count)
    : capture_(capture), count_(count) {
  for (const LiveSeries& series : capture.sites.series) {
    if (series.filled > 0) first_ns_ = std::min(first_ns_, series.origin_ns);
  }
  if (first_ns_ == UINT64_MAX) return;
  step_ns_ = minus(capture.last_call_ns, first_ns_) / count + 1;
  for (const auto& [id, call] : capture.calls) {
    if (call.category != Category::free) continue;
    for (const KeptCall& kept : call.figures.slowest) {
      const uint64_t end_ns = kept.start_ns + kept.duration_ns;
      const AllocationSiteBlock* site = freed_by(capture, kept.site);
      if (site != nullptr && spans_parts(kept.start_ns, end_ns)) {
        frees_.push_back({kept.start_ns, end_ns, kept.bytes, site});
      }
    }
  }
  if (timeline != nullptr) add_frees(*timeline);
}

bool LiveMemory::spans_parts(uint64_t start_ns, uint64_t end_ns) const {
  return minus(start_ns, first_ns_) / step_ns_ != minus(end_ns, first_ns_) / step_ns_;
}

void LiveMemory::add_frees(const Timeline& timeline) {
  constexpr size_t max_frees = 4096;
  std::vector<bool> is_free(max_calls);
  for (const auto& [id, call] : capture_.calls) is_free[id] = call.category == Category::free;
  const auto kept = static_cast<ptrdiff_t>(frees_.size());
  for (const TimedCall& call : timeline.calls) {
    if (!is_free[call.call] || call.result() != 0 || !spans_parts(call.start_ns, call.end_ns())) {
      continue;
    }
    const AllocationSiteBlock* site = freed_by(capture_, call.site);
    const bool is_known = std::any_of(frees_.begin(), frees_.begin() + kept, [&](const Free& free) {
      return free.start_ns == call.start_ns && free.end_ns == call.end_ns();
    });
    if (site == nullptr || is_known) continue;
    frees_.push_back({call.start_ns, call.end_ns(), bytes_freed(capture_, timeline, call), site});
    if (frees_.size() >= max_frees) return;
  }
}

template <typename Filter>
void LiveMemory::add_series(std::vector<LiveSample>& samples, const LiveSeries& series,
                            const MemoryTotals& totals, Filter is_its) const {
  const LivePoint now{totals.live, totals.live_bytes};
  LivePoint before{};
  samples.resize(count_);
  for (size_t i = 0; i < count_; ++i) {
    const uint64_t from_ns = first_ns_ + i * step_ns_, to_ns = from_ns + step_ns_ - 1;
    LivePoint at_first{}, throughout{};  // being freed, and no longer in the series
    for (const Free& free : frees_) {
      if (!is_its(*free.site) || free.start_ns >= from_ns || free.end_ns < from_ns ||
          in_one_epoch(series, free.start_ns, from_ns)) {
        continue;
      }
      at_first = at_first + LivePoint{1, free.bytes};
      if (free.end_ns > to_ns) throughout = throughout + LivePoint{1, free.bytes};
    }
    // The first epoch may also hold what was allocated after those frees had ended.
    const LivePoint first = series.peak(from_ns, from_ns, now) + at_first;
    LivePoint most = series.peak(from_ns, to_ns, now) + throughout;
    most.raise({std::min(first.count, before.count), std::min(first.bytes, before.bytes)});
    before = most;
    samples[i] = {samples[i] + most, capture_.elapsed_ns(from_ns)};
  }
}

std::vector<LiveSample> LiveMemory::of(MemoryKind kind) const {
  std::vector<LiveSample> samples;
  const LiveSeries& series = capture_.sites.series[static_cast<size_t>(kind)];
  if (series.filled == 0) return samples;
  add_series(samples, series, capture_.memory(kind),
             [&](const AllocationSiteBlock& site) { return site.kind == kind; });
  return samples;
}

std::vector<LiveSample> LiveMemory::of(const std::vector<const AllocationSiteBlock*>& sites) const {
  std::vector<LiveSample> samples;
  if (first_ns_ == UINT64_MAX) return samples;
  for (const AllocationSiteBlock* own : sites) {
    add_series(samples, own->series, own->totals,
               [&](const AllocationSiteBlock& site) { return &site == own; });
  }
  return samples;
}

}  // namespace cutrace
