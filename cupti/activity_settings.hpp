#pragma once

namespace cutrace {

// How a graph launch gets its start and end. The reports are the same either way. `whole` uses
// CUPTI's GRAPH_TRACE. `nodes` goes from the first node's start to the last's end, which slows a
// replay far more, but leaks in fewer programs; see docs/tracing.md.
enum class GraphTracing { nodes, whole };

struct ActivitySettings {
  GraphTracing graphs = GraphTracing::whole;
  bool paging = true;
};

}  // namespace cutrace
