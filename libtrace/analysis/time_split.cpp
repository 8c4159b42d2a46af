#include "analysis/time_split.hpp"

#include <algorithm>

namespace cutrace {
namespace {

// What calls alone suggest, where there were no records to measure it by.
struct Inferred {
  uint64_t loading_ns = 0, waiting_ns = 0;
};

std::map<CallId, Inferred> infer(const Capture& capture) {
  std::map<CallId, Inferred> inferred;
  const bool has_stalls = capture.has_flag(flag_had_stalls);
  for (const auto& [ref, site] : capture.sites.calls) {
    if (site.cause == Cause::first_launch && !has_stalls) {
      inferred[site.call].loading_ns += loading_time(capture, site);
    } else if (site.cause == Cause::behind_launches ||
               (site.cause == Cause::deep_queue && !has_stalls)) {
      inferred[site.call].waiting_ns += site.total_ns;
    }
  }
  return inferred;
}

uint64_t& part_for(TimeSplit& split, Category category) {
  switch (category) {
    case Category::allocate:
    case Category::free:
      return split.allocating_ns;
    case Category::launch:
      return split.launching_ns;
    case Category::sync:
      return split.waiting_ns;
    case Category::copy:
      return split.copying_ns;
    case Category::load:
      return split.loading_ns;
    case Category::startup:  // one that found its work done already
    case Category::other:
      break;
  }
  return split.other_ns;
}

uint64_t span_of(const Capture& capture, const RunTotals& totals) {
  const WindowState& window = capture.header.window;
  if (capture.part) return capture.part->time_within();
  if (window.description == 0) return totals.duration_ns;
  return window.open_ns +
         (window.opened_ns != 0 ? window.time_within(window.opened_ns, capture.last_ns) : 0);
}

}  // namespace

uint64_t own_time(const SiteBlock& site) {
  if (site.cause == Cause::startup || site.cause == Cause::behind_launches) return 0;
  const Stalls& stalls = site.stalls;
  return minus(site.total_ns, site.wait_ns + stalls.total_ns());
}

uint64_t loading_time(const Capture& capture, const SiteBlock& site) {
  const bool inferred = site.cause == Cause::first_launch && !capture.has_flag(flag_had_stalls) &&
                        !capture.has_flag(flag_launch_blocking);
  const bool whole = inferred || capture.calls.at(site.call).category == Category::load;
  return site.stalls.loading_ns() + (whole ? own_time(site) : 0);
}

TimeSplit split_time(const Capture& capture, const std::vector<Operation>& operations,
                     const RunTotals& totals) {
  TimeSplit split;
  std::map<CallId, Inferred> inferred = infer(capture);
  // With launches blocking, they wait for as long as their work runs.
  uint64_t blocked_ns = 0;
  if (capture.has_flag(flag_launch_blocking)) {
    for (const Work* work : works_of(capture, {WorkKind::kernel, WorkKind::graph})) {
      blocked_ns += work->total_ns;
    }
  }
  for (const Operation& operation : operations) {
    const CallFigures& figures = operation.figures;
    uint64_t left_ns = figures.total_ns;
    const auto take = [&](uint64_t& part, uint64_t wanted_ns) {
      const uint64_t taken_ns = std::min(left_ns, wanted_ns);
      part += taken_ns;
      left_ns -= taken_ns;
      return taken_ns;
    };
    split.total_ns += left_ns;
    take(split.startup_ns, figures.startup_ns);
    take(split.tracer_ns, figures.stalls.tracer_ns);
    take(split.loading_ns, figures.stalls.loading_ns());
    take(split.waiting_ns, figures.wait_ns + figures.stalls.queue_ns);
    for (const CallId call : operation.calls) {
      take(split.loading_ns, inferred[call].loading_ns);
      take(split.waiting_ns, inferred[call].waiting_ns);
    }
    if (operation.category == Category::launch) blocked_ns -= take(split.waiting_ns, blocked_ns);
    take(part_for(split, operation.category), left_ns);
  }
  split.tracer_startup_ns = std::min(split.startup_ns, capture.header.tracer_startup_ns);
  split.tracer_ns += split.tracer_startup_ns;
  split.startup_ns += split.loading_ns - split.tracer_startup_ns;

  split.span_ns = span_of(capture, totals);
  if (capture.gpu_busy_ns()) {
    // Work that was launched in a window can run on after it.
    split.span_ns = std::max(split.span_ns, capture.header.gpu_busy_ns);
    const uint64_t recorded_ns =
        capture.elapsed_ns(capture.gpu_records_end_ns().value_or(UINT64_MAX));
    split.gpu_span_ns = std::clamp(recorded_ns, capture.header.gpu_busy_ns, split.span_ns);
    split.gpu_busy_ns = capture.header.gpu_busy_ns;
  }
  return split;
}

}  // namespace cutrace
