#include "analysis/operations.hpp"

#include <algorithm>
#include <map>

namespace cutrace {

bool Operation::is_called(std::string_view any_name) const {
  return (!any_name.empty() && any_name == runtime_name) ||
         std::any_of(seen_as.begin(), seen_as.end(),
                     [&](const auto& seen) { return seen.first == any_name; });
}

std::vector<Operation> operations_of(const Capture& capture) {
  std::map<std::string_view, Operation> by_key;
  for (const auto& [id, call] : capture.calls) {
    if (call.figures.count == 0) continue;
    Operation& operation = by_key[call.runtime_name.empty() ? call.name : call.runtime_name];
    if (call.api == Api::runtime) operation.name = call.name;
    operation.runtime_name = call.runtime_name;
    operation.category = call.category;
    operation.seen_as.emplace_back(call.name, call.figures.count);
    operation.calls.push_back(id);
    operation.figures.merge(call.figures);
  }
  std::vector<Operation> operations;
  operations.reserve(by_key.size());
  for (auto& [key, operation] : by_key) {
    std::stable_sort(operation.seen_as.begin(), operation.seen_as.end(),
                     [](const auto& a, const auto& b) { return a.second > b.second; });
    if (operation.name.empty()) operation.name = operation.seen_as.front().first;
    operations.push_back(std::move(operation));
  }
  std::stable_sort(operations.begin(), operations.end(), [](const auto& a, const auto& b) {
    return a.figures.total_ns > b.figures.total_ns;
  });
  return operations;
}

std::vector<SlowCallDetail> slow_calls(const Capture& capture, const Operation& operation) {
  const std::vector<KeptWait>& waits = operation.figures.slowest_waits;
  // After a clean end in `full`, a call that was never examined is one that cannot have waited.
  const bool all_judged = capture.header.mode == Mode::full &&
                          capture.state == ProcessState::exited &&
                          capture.header.losses.unattributed == 0;
  std::vector<SlowCallDetail> details;
  for (const KeptCall& call : operation.figures.slowest) {
    const auto wait = std::find_if(waits.begin(), waits.end(), [&](const SlowWait& candidate) {
      return candidate.start_ns == call.start_ns && candidate.correlation == call.correlation;
    });
    SlowCallDetail& detail = details.emplace_back(SlowCallDetail{call, {}, {}});
    if (wait == waits.end() && !all_judged) continue;
    detail.wait = wait != waits.end() ? *wait : KeptWait{};
    const Stalls& stalls = detail.wait->stalls;
    detail.own_ns =
        minus(call.duration_ns, detail.wait->wait_ns + call.startup_ns + stalls.total_ns());
  }
  return details;
}

std::optional<uint64_t> warm_max(const Capture& capture, const Operation& operation) {
  if (operation.category == Category::load) return std::nullopt;
  std::optional<uint64_t> longest;
  for (const auto& [call, wait, own_ns] : slow_calls(capture, operation)) {
    const SiteBlock* site = find_in(capture.sites.calls, call.site);
    const bool first_use = call.startup_ns > 0 ||
                           (site != nullptr && site->cause == Cause::first_launch) ||
                           (wait && wait->stalls.loading_ns() > 0);
    if (first_use) continue;
    longest =
        std::max(longest.value_or(0), minus(call.duration_ns, wait ? wait->stalls.tracer_ns : 0));
  }
  return longest;
}

std::vector<std::pair<Ref, Culprit>> ranked_culprits(const CallFigures& figures) {
  std::vector<std::pair<Ref, Culprit>> ranked(figures.culprits.begin(), figures.culprits.end());
  std::stable_sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) {
    return a.second.time_ns > b.second.time_ns;
  });
  return ranked;
}

std::vector<RangeRow> ranked_ranges(const Capture& capture) {
  std::vector<RangeRow> rows;
  rows.reserve(capture.sites.ranges.size());
  for (const auto& [key, figures] : capture.sites.ranges) {
    rows.push_back({figures, capture.text(key.first), key.second});
  }
  std::stable_sort(rows.begin(), rows.end(),
                   [](const RangeRow& a, const RangeRow& b) { return a.total_ns > b.total_ns; });
  return rows;
}

RunTotals totals_of(const Capture& capture) {
  RunTotals totals{.duration_ns = capture.elapsed_ns(capture.last_ns)};
  uint64_t expected = 0;
  for (const auto& [id, call] : capture.calls) {
    totals.startup_ns += call.figures.startup_ns;
    expected += call.figures.records_expected;
  }
  uint64_t recorded = 0;
  for (const Work* work : works_of(capture, {WorkKind::kernel, WorkKind::graph})) {
    recorded += work->count;
  }
  totals.launches_without_record = expected - std::min(expected, recorded);
  // A launch whose record was dropped is in both of these.
  const Losses& losses = capture.header.losses;
  totals.dropped =
      losses.calls +
      std::max(losses.gpu_dropped + losses.gpu_invalid,
               capture.state == ProcessState::running ? 0 : totals.launches_without_record);
  return totals;
}

RunFigures runs_on(const Work& work, DeviceId device) {
  if (device == no_device) return work;
  const auto own = work.by_device.find(device);
  return own != work.by_device.end() ? own->second : RunFigures{};
}

std::vector<const Work*> works_of(const Capture& capture, std::initializer_list<WorkKind> kinds) {
  std::vector<const Work*> works;
  for (const auto& [ref, work] : capture.works) {
    if (work.count > 0 && std::count(kinds.begin(), kinds.end(), work.kind) > 0) {
      works.push_back(&work);
    }
  }
  std::stable_sort(works.begin(), works.end(),
                   [](const Work* a, const Work* b) { return a->total_ns > b->total_ns; });
  return works;
}

}  // namespace cutrace
