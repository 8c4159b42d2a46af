// A part's GPU work and NVTX ranges.
#include "tools/narrow/narrow.hpp"

#include <array>

#include "analysis/operations.hpp"

namespace cutrace {
namespace {

void count_run(RunFigures& runs, const GpuEvent& run) {
  const uint64_t duration_ns = run.end_ns - run.start_ns;
  runs = {runs.count + (run.kind == WorkKind::copy ? std::max(run.detail, 1U) : 1),
          runs.total_ns + duration_ns,
          runs.count > 0 ? std::min(runs.min_ns, duration_ns) : duration_ns,
          std::max(runs.max_ns, duration_ns), runs.bytes + run.bytes};
}

void recount_work(Capture& capture, const Timeline& events) {
  for (auto& [ref, work] : capture.works) {
    static_cast<RunFigures&>(work) = {};
    work.by_device.clear();
  }
  std::map<std::array<uint32_t, 3>, LaunchesBlock*> launches;
  for (LaunchesBlock& row : capture.launches) {
    row.count = row.total_ns = 0;
    launches[{row.work, row.shape, row.context}] = &row;
  }
  for (const GpuEvent& run : events.gpu) {
    const auto work = capture.works.find(run.work);
    if (work == capture.works.end()) continue;
    count_run(work->second, run);
    count_run(work->second.by_device[run.device], run);
    const auto row = launches.find({run.work, run.detail, run.context});
    if (row == launches.end()) continue;
    ++row->second->count;
    row->second->total_ns += run.end_ns - run.start_ns;
  }
  std::erase_if(capture.launches, [](const LaunchesBlock& row) { return row.count == 0; });
}

// A stretch of time has the moments of any work that lie in it. A range has all of its own work.
void recount_busy(Capture& capture, const RunPart& part, const std::vector<GpuEvent>& runs) {
  struct Busy {
    uint64_t until_ns = 0, time_ns = 0;
  } any;
  std::array<Busy, no_device + 1> by_device{};
  for (const GpuEvent& run : runs) {
    for (Busy* busy : {&any, &by_device[run.device]}) {
      const uint64_t from_ns = std::max(run.start_ns, busy->until_ns);
      busy->until_ns = std::max(from_ns, run.end_ns);
      busy->time_ns +=
          part.range.empty() ? part.time_within(from_ns, busy->until_ns) : busy->until_ns - from_ns;
    }
  }
  capture.header.gpu_busy_ns = any.time_ns;
  for (Device& device : capture.devices) {
    if (device.busy_ns) device.busy_ns = by_device[device_id(device.block.ordinal)].time_ns;
  }
}

void recount_ranges(Capture& capture, const Timeline& events) {
  capture.sites.ranges.clear();
  for (const TimedRange& range : events.all<RangeEvent>()) {
    if (range.style > RangeStyle::mark || capture.text(range.name).empty()) continue;
    RangeFigures& sum = capture.sites.ranges[{range.name, range.style}];
    const uint64_t duration_ns = range.end_ns - range.start_ns;
    sum = {sum.count + 1, sum.total_ns + duration_ns, std::min(sum.min_ns, duration_ns),
           std::max(sum.max_ns, duration_ns)};
  }
}

}  // namespace

Narrowed::Narrowed(Capture& capture, RunPart part, const Timeline& whole, Symbols* symbols)
    : symbols_(symbols),
      whole_(whole),
      events_(events_in(part, whole)),
      locator_(capture, symbols) {
  // First, since it divides graphs and stalls as the whole run's totals do.
  const Narrowing narrowing{part.spans, !part.range.empty()};
  if (!part.spans.empty()) budget_ = budget_of(capture, locator_, &whole, &narrowing);
  recount_calls(capture, part, whole, events_);
  recount_work(capture, events_);
  recount_busy(capture, part, part.range.empty() ? whole.gpu : events_.gpu);
  recount_ranges(capture, events_);
  capture.part = std::move(part);
}

}  // namespace cutrace
