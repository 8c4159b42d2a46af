// The blocks that say how kernels were launched, and what the GPU's counters read. layout.hpp has
// the rules for all blocks.
#pragma once

#include <array>
#include <string_view>

#include "format/gpu_layout.hpp"

namespace cutrace {

inline constexpr size_t max_shapes = 16'384;
inline constexpr size_t max_counted_launches = 65'536;

// NCCL's kernels, which wait for their peers on other GPUs.
inline bool is_collective(std::string_view kernel) { return kernel.starts_with("nccl"); }

struct LaunchShape {
  uint32_t grid[3], block[3];
  uint32_t cluster[3];                                 // zeros if it has none
  uint32_t registers, local_bytes;                     // for each thread
  uint32_t static_shared_bytes, dynamic_shared_bytes;  // for each block
  uint32_t shared_carveout_bytes;                      // for each SM

  uint64_t blocks() const { return uint64_t{grid[0]} * grid[1] * grid[2]; }
  uint64_t threads_per_block() const { return uint64_t{block[0]} * block[1] * block[2]; }

  auto operator<=>(const LaunchShape&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Never changes.
struct ShapeBlock {
  static constexpr BlockType type{21};
  BlockHeader header;
  LaunchShape shape;
};

// The runs of one kernel with one shape in one context. Written by the collector thread.
struct LaunchesBlock {
  static constexpr BlockType type{22};
  static constexpr size_t most = max_shapes;
  BlockHeader header;
  Ref work, shape;
  uint32_t device, context;
  uint64_t count, total_ns;
};

// Never changes.
struct GreenContextBlock {
  static constexpr BlockType type{23};
  BlockHeader header;
  uint32_t context, multiprocessors;
};

enum Counter : size_t {
  counter_compute,
  counter_memory,
  counter_dram,
  counter_l2,
  counter_l1,
  counter_occupancy,
  counter_mean_cycles,
  counter_max_cycles,
  counter_duration,
  counter_kinds,
};

// NVIDIA's name for each.
inline constexpr const char* counter_metrics[counter_kinds] = {
    "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
    "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "lts__throughput.avg.pct_of_peak_sustained_elapsed",
    "l1tex__throughput.avg.pct_of_peak_sustained_active",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "gpc__cycles_elapsed.avg",
    "gpc__cycles_elapsed.max",
    "gpu__time_duration.sum",
};

using CounterValues = std::array<double, counter_kinds>;

// One launch that was replayed under the counters. Never changes.
struct CountersBlock {
  static constexpr BlockType type{24};
  BlockHeader header;
  uint64_t launch;  // among all of the process's kernel launches, from 1
  Ref work;
  Ref problem;  // why it has no values, or 0
  int32_t device;
  uint32_t green_multiprocessors;  // 0 in an ordinary context
  CounterValues values;            // NaN for one that the GPU lacks
};

static_assert(sizeof(ShapeBlock) == 64 && sizeof(LaunchesBlock) == 40);
static_assert(sizeof(GreenContextBlock) == 16 && sizeof(CountersBlock) == 104);

}  // namespace cutrace
