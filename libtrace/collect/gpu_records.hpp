// What CUPTI hands to the collector thread, on the capture's clock.
#pragma once

#include <vector>

#include "format/event_layout.hpp"

namespace cutrace {

// Time inside a call. Where they overlap, the earlier kind counts.
struct StallRecord {
  enum Kind : uint8_t { paging_setup, tracer, jit, load, queue } kind = tracer;
  uint32_t correlation = 0;
  uint64_t start_ns = 0, end_ns = 0;
};

struct GpuRecords {
  // A graph may have one for each node, with the node's own work, and its id in place of `bytes`.
  std::vector<GpuEvent> work{};
  // All work submitted before this has now arrived. UINT64_MAX in the last batch.
  uint64_t complete_until_ns = 0;
  uint64_t stopped_ns = UINT64_MAX;  // when recording was told to stop, if it has been
  std::vector<StallRecord> stalls{};
  std::vector<PagingEvent> paging{};
};

}  // namespace cutrace
