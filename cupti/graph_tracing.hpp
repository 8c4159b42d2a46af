#pragma once

namespace cutrace {

// How a graph launch gets its start and end. The reports are the same either way.
//
// `whole` uses CUPTI's GRAPH_TRACE, which slows a replay less. But once that has been on, CUPTI
// leaks 32 bytes for every ordinary launch by a thread that has used a graph, and nothing safe
// stops it; see docs/design.md. So the default is `nodes`: from the first node's start to the
// last's end.
enum class GraphTracing { nodes, whole };

}  // namespace cutrace
