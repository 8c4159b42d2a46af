// The blocks about what a program holds besides CUDA's own allocations: the tensors in a
// framework's cache, and handles. layout.hpp has the rules for all blocks.
#pragma once

#include "format/site_layout.hpp"

namespace cutrace {

enum class Held : uint8_t { tensor, stream, event, graph, module };
inline constexpr size_t held_kinds = 5;

// What one stack has made of one kind, on one device. Written under the holdings' lock.
struct HeldSiteBlock {
  static constexpr BlockType type{42};
  static constexpr size_t most_with_stack = 4096, most = most_with_stack + held_kinds * 64;
  BlockHeader header;
  StackRef stack;
  Ref range;  // of the latest
  Held kind;
  DeviceId device;
  uint8_t reserved[6];
  MemoryTotals totals;
  uint64_t last_ns;   // when the latest was made
  LivePoint at_last;  // and what was live then
  uint64_t fell_ns;   // when one was last made with less than half of the peak live

  // What it had at its cache's peak of that number. If the cache has peaked since, that is
  // `totals`.
  uint64_t peak_number;
  LivePoint at_peak;
  LiveSeries series;  // as each was made
};

// PyTorch's cache on one device. Written under the holdings' lock.
struct TensorCacheBlock {
  static constexpr BlockType type{43};
  static constexpr size_t most = no_device + 1;
  BlockHeader header;
  DeviceId device;
  uint8_t reserved[7];
  MemoryTotals totals;
  uint64_t reserved_bytes, peak_reserved_bytes;
  uint64_t peak_number, peak_ns;  // the number counts each rise of `totals.peak_bytes`
  LiveSeries series, reserved_series;
};

static_assert(sizeof(HeldSiteBlock) == 1160 && sizeof(TensorCacheBlock) == 2168);

}  // namespace cutrace
