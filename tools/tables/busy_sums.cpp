// The budget's busy lines, added up by operator and by NVTX range.
#include "summary/budget_words.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

// A GPU's busy lines that have one name, added up.
struct BusySum {
  DeviceId device = 0;
  std::string_view name{};
  uint64_t count = 0, time_ns = 0, backward_ns = 0;
  bool likely = false;
};

// Empty if no line has a name. Otherwise each GPU's rows add up to its busy time.
std::vector<BusySum> busy_sums(const Analysis& analysis,
                               std::string_view (*name_in)(const BudgetLine&)) {
  std::map<std::pair<DeviceId, std::string_view>, BusySum> by_name;
  for (const DeviceBudget& device : budgeted_devices(analysis)) {
    for (const BudgetLine& line : device.busy) {
      const BusySum first{device.ordinal, name_in(line)};
      BusySum& sum = by_name.try_emplace({first.device, first.name}, first).first->second;
      sum.count += line.count;
      sum.time_ns += line.time_ns;
      sum.backward_ns += line.op.backward.empty() ? 0 : line.time_ns;
      sum.likely |= line.likely;
    }
  }
  std::vector<BusySum> sums;
  sums.reserve(by_name.size());
  for (const auto& [key, sum] : by_name) sums.push_back(sum);
  if (std::ranges::all_of(sums, [](const BusySum& sum) { return sum.name.empty(); })) return {};
  std::stable_sort(sums.begin(), sums.end(), [](const BusySum& a, const BusySum& b) {
    return std::pair(a.device, b.time_ns) < std::pair(b.device, a.time_ns);
  });
  return sums;
}

Table busy_sum_table(const Analysis& analysis, const View& view, const char* key,
                     const char* heading, std::string_view (*name_in)(const BudgetLine&)) {
  using Sum = const BusySum&;
  TableOf table(busy_sums(analysis, name_in), view);
  table.add({Type::prose, key, heading}, [&](Sum sum) {
    return sum.name.empty() && view.is_for_people() ? Json("(none)") : or_null(sum.name);
  });
  table.add(device_column(analysis), &BusySum::device);
  table.add({Type::count, "count", "runs"}, &BusySum::count);
  table.add({Type::time, "time_ns", "GPU busy"}, &BusySum::time_ns);
  table.add({Type::time, "backward_ns", "backward", when_known}, [&](Sum sum) {
    return known_if(sum.backward_ns > 0 || !view.is_for_people(), sum.backward_ns);
  });
  table.add({Type::share, "share", "share"},
            [&](Sum sum) { return share_of_budget(analysis, sum.time_ns); });
  table.add({Type::text, "confidence"}, [](Sum sum) { return confidence_name(sum.likely); });
  table.add({Type::text, "", "estimate", when_known},
            [](Sum sum) { return known_if(sum.likely, "likely"); });
  table.is_notable = !table.rows.empty();
  table.brief_rows = 8;
  return table;
}

Table operator_rows(const Analysis& analysis, const View& view) {
  return busy_sum_table(analysis, view, "operator", "operator", operator_name);
}

Table busy_range_rows(const Analysis& analysis, const View& view) {
  return busy_sum_table(analysis, view, "range", "launched in NVTX range",
                        [](const BudgetLine& line) { return line.range; });
}

}  // namespace

const TableKind operators_table{.name = "operators",
                                .title = "GPU time by operator",
                                .key = "operators",
                                .rows = operator_rows,
                                .if_empty = "No GPU work was launched in a PyTorch operator."};

const TableKind busy_ranges_table{.name = "busy-ranges",
                                  .title = "GPU time by NVTX range",
                                  .key = "busy_ranges",
                                  .rows = busy_range_rows,
                                  .if_empty = "No GPU work was launched in an NVTX range."};

}  // namespace cutrace
