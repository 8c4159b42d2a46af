#include "analysis/allocations.hpp"

#include "summary/sections.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

Table allocation_table_rows(const Analysis& analysis, const View& view) {
  using Row = AllocationRow;
  std::vector<Row> rows = allocation_rows(analysis);
  if (!view.whole) std::erase_if(rows, [](const Row& row) { return row.live == 0; });
  const auto age = [](const Row& row, size_t place) {
    return row.ages_ns.empty() ? Json() : Json(row.ages_ns[place]);
  };
  TableOf table(rows, view);
  table.add_place(analysis, "allocated at", &Row::where, not_in_csv);
  table.add({Type::text, "call", "call", not_in_text},
            [&](const Row& row) { return analysis.capture.call_name(row.call); });
  table.add({Type::text, "kind", "kind"},
            [](const Row& row) { return memory_kind_name(row.kind); });
  table.add({Type::count, "allocations", "made"}, &Row::allocations);
  table.add({Type::count, "live", "live"}, &Row::live);
  table.add({Type::bytes, "live_bytes", "live size"}, &Row::live_bytes);
  table.add({Type::count, "listed", "", not_in_csv},
            [](const Row& row) { return row.ages_ns.size(); });
  table.add({Type::time, "max_age_ns", "oldest"},
            [&](const Row& row) { return age(row, row.ages_ns.size() - 1); });
  table.add({Type::time, "median_age_ns", "median", not_in_csv},
            [&](const Row& row) { return age(row, row.ages_ns.size() / 2); });
  table.add({Type::time, "min_age_ns", "newest", not_in_csv},
            [&](const Row& row) { return age(row, 0); });
  std::optional<LiveMemory> live;  // it takes a pass over the events, and only JSON needs it
  table.add({Type::nested, "over_time"}, [&](const Row& row) {
    if (!live) live.emplace(analysis.capture, analysis.timeline, samples_over_time);
    const auto place = static_cast<size_t>(&row - rows.data());
    return place < max_detailed_rows ? samples_json(live->of(row.sites)) : Json();
  });
  table.brief_rows = 10;
  return table;
}

// Whether live memory grew is the next thing to ask, so that follows.
Lines allocations_text(const Analysis& analysis, const View& view) {
  Lines lines = table_text(allocation_table_rows(analysis, view), "allocations", view);
  if (lines.empty()) return lines;
  const TableKind& course = memory_over_time_table;
  append_paragraph(lines, table_text(course.rows(analysis, view), course.name, view));
  return lines;
}

}  // namespace

const TableKind allocations_table{.name = "allocations",
                                  .title = "Allocations",
                                  .key = "allocations",
                                  .rows = allocation_table_rows,
                                  .if_empty = "No allocations were recorded.",
                                  .is_of_whole_run = true,
                                  .text = allocations_text};

}  // namespace cutrace
