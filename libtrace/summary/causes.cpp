#include "summary/causes.hpp"

#include <algorithm>

namespace cutrace {
namespace {

using BudgetLines = std::vector<const BudgetLine*>;

// The name that has the most time, and that time. Lines with no name are left out.
std::pair<std::string_view, uint64_t> leading(const BudgetLines& lines,
                                              std::string_view (*name_in)(const BudgetLine&)) {
  std::map<std::string_view, uint64_t> sums;
  std::pair<std::string_view, uint64_t> most;
  for (const BudgetLine* line : lines) {
    const std::string_view name = name_in(*line);
    if (name.empty()) continue;
    if (const uint64_t sum = sums[name] += line->time_ns; sum > most.second) most = {name, sum};
  }
  return most;
}

std::string_view own_line_in(const BudgetLine& line) { return own_line(line); }

CauseLine line_from(const BudgetLines& lines) {
  CauseLine sum{lines.front()};
  for (const BudgetLine* line : lines) {
    sum.time_ns += line->time_ns;
    sum.likely |= line->likely;
  }
  if (const auto [op, op_ns] = leading(lines, operator_name); op_ns > sum.time_ns / 2) sum.op = op;
  return sum;
}

CauseShare cause_from(Spent spent, uint64_t time_ns, const BudgetLines& lines) {
  CauseShare cause{spent, time_ns};
  // Work whose line is unknown is told apart by what it is.
  using Key = std::tuple<std::string_view, std::string_view, std::string_view, Ref>;
  std::map<Key, BudgetLines> by_place;
  for (const BudgetLine* line : lines) {
    const std::string& site = line->site->text;
    by_place[{site, line->after->text, own_line(*line), site.empty() ? line->work : 0}].push_back(
        line);
    cause.likely |= line->likely;
  }
  for (const auto& [key, same] : by_place) cause.lines.push_back(line_from(same));
  std::ranges::stable_sort(cause.lines, std::greater(), &CauseLine::time_ns);
  if (const auto [own, own_ns] = leading(lines, own_line_in); own_ns >= time_ns - time_ns / 5) {
    cause.own_line = own;
  }
  std::tie(cause.op, cause.op_ns) = leading(lines, operator_name);
  return cause;
}

}  // namespace

std::vector<CauseShare> causes_on(const DeviceBudget& device) {
  std::array<BudgetLines, spent_kinds> lines;
  for (const auto* list : {&device.busy, &device.idle}) {
    for (const BudgetLine& line : *list) {
      if (!line.is_rest) lines[static_cast<size_t>(line.spent)].push_back(&line);
    }
  }
  std::vector<CauseShare> causes;
  for (size_t kind = 0; kind < spent_kinds; ++kind) {
    if (device.time_ns[kind] == 0) continue;
    causes.push_back(cause_from(static_cast<Spent>(kind), device.time_ns[kind], lines[kind]));
    CauseShare& cause = causes.back();
    const uint64_t least_ns =
        std::clamp((device.busy_ns + device.idle_ns) / 20, cause.time_ns / 5, cause.time_ns / 2);
    cause.is_spread = cause.lines.size() > 4 && cause.lines.front().time_ns < least_ns;
  }
  std::ranges::stable_sort(causes, std::greater(), &CauseShare::time_ns);
  return causes;
}

const DeviceBudget* busiest_device(const Facts& facts) {
  const std::span<const DeviceBudget> devices = budgeted_devices(facts);
  return devices.empty() ? nullptr
                         : &*std::ranges::max_element(devices, {}, &DeviceBudget::busy_ns);
}

}  // namespace cutrace
