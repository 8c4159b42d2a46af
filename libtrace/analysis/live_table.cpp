#include "analysis/live_table.hpp"

#include <algorithm>
#include <map>

namespace cutrace {

std::vector<LiveRow> live_table(const Capture& capture, MemoryKind kind) {
  std::map<uint32_t, LiveRow> by_range;
  for (const auto& [ref, cell] : capture.live_cells) {
    const LiveRange& range = live_range(cell.block, kind);
    LiveRow& row = by_range[live_range_index(range.min)];
    row.from = std::min(row.from, range.min);
    row.to = std::max(row.to, range.max);
    (cell.block.category == Category::launch ? row.launches : row.syncs).merge(cell.block.latency);
  }
  std::vector<LiveRow> rows;
  rows.reserve(by_range.size());
  for (const auto& [index, row] : by_range) rows.push_back(row);
  return rows;
}

}  // namespace cutrace
