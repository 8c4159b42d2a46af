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
  const std::vector<SlowWait>& waits = operation.figures.slowest_waits;
  // After a clean end in `full`, a call that was never examined is one that cannot have waited.
  const bool all_judged = capture.header.mode == Mode::full &&
                          capture.state == ProcessState::exited &&
                          capture.header.losses.unattributed == 0;
  std::vector<SlowCallDetail> details;
  for (const SlowCall& call : operation.figures.slowest) {
    const auto wait = std::find_if(waits.begin(), waits.end(), [&](const SlowWait& candidate) {
      return candidate.start_ns == call.start_ns && candidate.correlation == call.correlation;
    });
    SlowCallDetail& detail = details.emplace_back(SlowCallDetail{call, {}, {}});
    if (wait == waits.end() && !all_judged) continue;
    detail.wait = wait != waits.end() ? *wait : SlowWait{};
    detail.own_ns =
        call.duration_ns - std::min(call.duration_ns, detail.wait->wait_ns + call.startup_ns);
  }
  return details;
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
