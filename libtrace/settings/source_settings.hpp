#pragma once

#include <cstdint>
#include <string>

namespace cutrace {

// How a graph launch gets its start and end. `nodes` goes from the first node's start to the last's
// end, and gives each kernel its launch statistics. `whole` uses CUPTI's GRAPH_TRACE, which slows a
// replay less, but after which CUPTI cannot be ended, nor its leak stopped; see docs/tracing.md.
enum class GraphTracing { nodes, whole };

struct ActivitySettings {
  GraphTracing graphs = GraphTracing::nodes;
  bool paging = true;
  bool late = false;    // for an attach, in a process that is running already
  bool forced = false;  // an attach that may leave CUPTI started for good
};

// Which kernel launches `cutrace counters` replays.
struct CounterSettings {
  bool on = false;
  std::string kernel;  // a POSIX extended regular expression; empty for all
  uint64_t skip = 0;
  uint64_t count = 20;  // 0 for as many as a capture holds
};

// The window is open while all of the conditions that are set hold.
struct WindowSettings {
  std::string range;          // an NVTX range of this name is open, on any thread
  bool profiler_api = false;  // between cudaProfilerStart and cudaProfilerStop
  uint64_t delay_ns = 0;      // from the first CUDA call
  uint64_t duration_ns = 0;   // from the end of the delay
  bool never = false;         // kernels are being replayed, so no latency means anything
};

}  // namespace cutrace
