#pragma once

#include <vector>

#include "model/capture.hpp"

namespace cutrace {

// All launches and syncs made while from `from` to `to` allocations of one kind were live.
struct LiveRow {
  uint64_t from = UINT64_MAX, to = 0;
  CoarseHistogram launches{}, syncs{};
};

// `kind` is managed or pinned.
inline const LiveRange& live_range(const LiveCellBlock& cell, MemoryKind kind) {
  return kind == MemoryKind::managed ? cell.managed : cell.pinned;
}

// In order of count.
std::vector<LiveRow> live_table(const Capture& capture, MemoryKind kind);

}  // namespace cutrace
