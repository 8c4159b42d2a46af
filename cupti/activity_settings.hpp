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
  bool forced = false;  // a window that may leave CUPTI started for good
};

// Which kernel launches `cutrace counters` replays.
struct CounterSettings {
  bool on = false;
  std::string kernel;  // a POSIX extended regular expression; empty for all
  uint64_t skip = 0;
  uint64_t count = 20;  // 0 for as many as a capture holds
};

}  // namespace cutrace
