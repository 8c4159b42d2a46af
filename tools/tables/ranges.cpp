#include "summary/sections.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

Table range_rows(const Analysis& analysis, const View& view) {
  TableOf table(ranked_ranges(analysis.capture), view);
  table.add({Type::prose, "name", "NVTX range"}, &RangeRow::name);
  table.add({Type::text, "style", "style"},
            [](const RangeRow& row) { return range_style_name(row.style); });
  add_run_times(
      table, view, [](const RangeRow& row) -> const RangeFigures& { return row; },
      [](const RangeRow& row) { return row.style != RangeStyle::mark; });
  table.brief_rows = 10;
  return table;
}

}  // namespace

const TableKind ranges_table{.name = "ranges",
                             .title = "NVTX ranges",
                             .key = "ranges",
                             .rows = range_rows,
                             .if_empty = "No NVTX ranges or marks were recorded."};

}  // namespace cutrace
