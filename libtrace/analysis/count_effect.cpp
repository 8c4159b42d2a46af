#include "analysis/count_effect.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/live_table.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_samples = 20;  // for a cell's median to be used
constexpr double min_rise = 0.10;

struct Visit {
  double live = 0, latency_ns = 0, gpu_ns = 0, samples = 0;
  uint64_t first_ns = 0, last_ns = 0;
};

// Visits that differ in nothing but the count: one call, one kernel, and one count of the other
// kind.
struct Series {
  CallId call = 0;
  std::vector<Visit> visits;  // in order of count

  double span() const { return visits.back().live - visits.front().live; }

  double latency_near(double live) const {
    const auto nearest = std::min_element(visits.begin(), visits.end(), [&](auto& a, auto& b) {
      return std::abs(a.live - live) < std::abs(b.live - live);
    });
    double sum = 0;
    double count = 0;
    for (const Visit& visit : visits) {
      if (visit.live != nearest->live) continue;
      sum += visit.latency_ns;
      ++count;
    }
    return sum / count;
  }
};

// The fit for launches, or for syncs.
struct Side {
  Slope slope;
  double gpu_slope = 0;
  double extra_ns = 0;
  Series widest;

  bool rises() const {
    return slope.low() > 0 &&
           slope.value * widest.span() > min_rise * widest.latency_near(widest.visits.front().live);
  }
};

std::vector<Series> series_of(const Capture& capture, MemoryKind kind, Category category,
                              bool own_cost) {
  const MemoryKind other = kind == MemoryKind::managed ? MemoryKind::pinned : MemoryKind::managed;
  std::map<std::tuple<CallId, Ref, uint32_t>, Series> by_key;
  for (const auto& [ref, cell] : capture.live_cells) {
    const LiveCellBlock& block = cell.block;
    if (block.category != category || block.mixed != 0 || block.count < min_samples ||
        (own_cost && !cell.own_median_ns)) {
      continue;
    }
    const auto samples = static_cast<double>(block.count);
    Series& series =
        by_key[{block.call, block.work, live_range_index(live_range(block, other).min)}];
    series.call = block.call;
    series.visits.push_back({static_cast<double>(live_range(block, kind).sum) / samples,
                             own_cost ? *cell.own_median_ns : block.latency.median(),
                             cell.gpu_mean_ns, samples, block.first_ns, block.last_ns});
  }
  std::vector<Series> all;
  for (auto& [key, series] : by_key) {
    std::stable_sort(series.visits.begin(), series.visits.end(),
                     [](const Visit& a, const Visit& b) { return a.live < b.live; });
    if (series.span() >= 1) all.push_back(std::move(series));
  }
  return all;
}

std::optional<Slope> fit(const std::vector<Series>& all, double Visit::*figure) {
  std::vector<std::vector<Point>> groups;
  for (const Series& series : all) {
    groups.emplace_back();
    for (const Visit& visit : series.visits) groups.back().push_back({visit.live, visit.*figure});
  }
  return fit_shared_slope(groups);
}

std::optional<Side> fit_side(const std::vector<Series>& all) {
  const std::optional<Slope> slope = fit(all, &Visit::latency_ns);
  if (!slope) return std::nullopt;
  Side side{*slope, fit(all, &Visit::gpu_ns).value_or(Slope{}).value, 0,
            *std::max_element(all.begin(), all.end(), [](const Series& a, const Series& b) {
              return a.span() < b.span();
            })};
  for (const Series& series : all) {
    for (const Visit& visit : series.visits) {
      side.extra_ns += visit.samples * slope->value * (visit.live - series.visits.front().live);
    }
  }
  return side;
}

// Looks for a low count both before and after the highest one. Time alone cannot bring latency
// down again, so that is what tells the count from drift.
CountVerdict judge_revisit(const Side& side) {
  const std::vector<Visit>& visits = side.widest.visits;
  const Visit& peak = visits.back();
  const Visit* after = nullptr;
  bool before = false;
  for (const Visit& visit : visits) {
    if (visit.live > peak.live - side.widest.span() / 2) break;
    before = before || visit.first_ns < peak.last_ns;
    if (after == nullptr && visit.last_ns > peak.first_ns) after = &visit;
  }
  if (!before || after == nullptr) return CountVerdict::likely;
  const double rise_ns = peak.latency_ns - visits.front().latency_ns;
  const double expected_ns =
      std::max(side.slope.value, rise_ns / side.widest.span()) * (peak.live - after->live);
  return peak.latency_ns - after->latency_ns >= expected_ns / 2 ? CountVerdict::measured
                                                                : CountVerdict::drift;
}

uint64_t rounded(double live) { return static_cast<uint64_t>(std::min(std::round(live), 1e18)); }

}  // namespace

std::optional<CountEffect> count_effect(const Capture& capture, MemoryKind kind) {
  CountEffect effect;
  const auto launch = fit_side(series_of(capture, kind, Category::launch, false));
  auto sync = fit_side(series_of(capture, kind, Category::sync, true));
  effect.kernel_time_removed = sync.has_value();
  if (!sync) sync = fit_side(series_of(capture, kind, Category::sync, false));
  if (!launch && !sync) return std::nullopt;

  const Side& steepest =
      !sync || (launch && launch->slope.low() >= sync->slope.low()) ? *launch : *sync;
  const double from = steepest.widest.visits.front().live;
  const double to = steepest.widest.visits.back().live;
  effect.from = rounded(from);
  effect.to = rounded(to);
  effect.call = steepest.widest.call;
  for (const std::optional<Side>& side : {launch, sync}) {
    if (!side) continue;
    // The margins are added, since the noise of a launch and of its sync need not be independent.
    effect.total = {effect.total.value + side->slope.value,
                    effect.total.margin + side->slope.margin};
    effect.from_ns += side->widest.latency_near(from);
    effect.to_ns += side->widest.latency_near(to);
    effect.extra_ns += side->extra_ns;
  }
  if (launch) effect.launch = launch->slope;
  if (sync) effect.sync = sync->slope;

  if (effect.total.low() <= 0 || effect.total.value * (to - from) <= min_rise * effect.from_ns) {
    effect.verdict = CountVerdict::flat;
  } else if (launch && launch->rises()) {
    effect.verdict = judge_revisit(*launch);
  } else if (sync && !effect.kernel_time_removed) {
    effect.verdict = CountVerdict::unclear;
  } else if (sync && sync->gpu_slope > sync->slope.value) {
    effect.verdict = CountVerdict::kernels_grew;
  } else {
    effect.verdict = judge_revisit(steepest);
  }
  return effect;
}

std::optional<int> concurrent_managed_access(const Capture& capture) {
  for (const Device& device : capture.devices) {
    if (device.block.concurrent_managed_access >= 0) return device.block.concurrent_managed_access;
  }
  return std::nullopt;
}

}  // namespace cutrace
