// What several tables, or a table and a report, have in common.
#pragma once

#include "analysis/live_memory.hpp"
#include "tools/tables/draw.hpp"

namespace cutrace {

// JSON gives the longer details of only so many rows of a table.
inline constexpr size_t max_detailed_rows = 100;

inline Json work_name(const Capture& capture, Ref work) {
  return known_if(work != 0, capture.work(work).name);
}

inline double share_of(uint64_t part, uint64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

inline const char* confidence_name(bool likely) { return likely ? "likely" : "measured"; }

inline double share_of_budget(const Analysis& analysis, uint64_t time_ns) {
  return share_of(time_ns, analysis.budget ? analysis.budget->steady_ns() : 0);
}

// For the budget's tables. People need a GPU's number only where there are several.
inline Column device_column(const Analysis& analysis) {
  const bool several = analysis.budget && analysis.budget->devices.size() > 1;
  return {Type::id, "device", several ? "GPU" : ""};
}

// The columns of a piece of work or a range that was timed. `get` gives an item's figures, and
// `is_timed` says whether people are to see its times.
template <typename Items, typename Get, typename IsTimed>
void add_run_times(TableOf<Items>& table, const View& view, Get get, IsTimed is_timed) {
  const auto add = [&](const char* key, const char* heading, auto time) {
    table.add({Type::time, key, heading, when_known}, [&](const auto& item) {
      return known_if(!view.is_for_people() || is_timed(item), time(get(item)));
    });
  };
  table.add({Type::count, "count", "count"}, [&](auto& item) { return get(item).count; });
  add("total_ns", "total", [](const auto& runs) { return runs.total_ns; });
  add("min_ns", "min", [](const auto& runs) { return runs.min_ns; });
  add("", "mean",
      [](const auto& runs) { return runs.total_ns / std::max<uint64_t>(runs.count, 1); });
  add("max_ns", "max", [](const auto& runs) { return runs.max_ns; });
}

// A finding's evidence.
Json figures_json(std::span<const NamedFigure> figures);

// A graph's kernels.
Json members_json(const Capture& capture, const Work& graph);

// What `report --call` prints.
Lines call_details(const Analysis& analysis, const Operation& operation, const View& view);

Table memory_totals(const MemoryTotals (&memory)[memory_kinds], const char* heading,
                    const View& view);
Json memory_json(const MemoryTotals (&memory)[memory_kinds]);

inline constexpr size_t samples_over_time = 32;
Json samples_json(const std::vector<LiveSample>& samples);

}  // namespace cutrace
