#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "cupti/api.hpp"
#include "cupti/gpu_clock.hpp"
#include "cupti/graph_tracing.hpp"
#include "record/recorder.hpp"

namespace cutrace {

// Collects CUPTI's records of kernels, copies, memsets and graphs. There is one per process, and it
// must never be destroyed once enabled: CUPTI may hand back a buffer at any time.
class Activity {
 public:
  struct Batch {
    std::vector<GpuEvent> records;
    uint64_t complete_until_ns =
        0;  // all work submitted before this is in this batch or an earlier
  };

  Activity(const CuptiApi& api, Recorder& process) : api_(api), process_(process) {}

  // Throws CuptiUnavailable.
  void enable(GraphTracing graphs);
  void disable();

  // In a forked child, where the locks may be held by threads that no longer exist.
  static void forget_in_child();

  // For the collector thread. It can block for as long as a cudaFree does. `last` also takes the
  // buffers that hold running work, whose records are then lost.
  Batch collect(bool last);

 private:
  struct RawRecord {
    GpuEvent event;        // on CUPTI's clock
    uint64_t earliest_ns;  // when its buffer was handed out
  };

  static void CUPTIAPI on_request(uint8_t** buffer, size_t* size, size_t* max_records);
  static void CUPTIAPI on_complete(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid);
  void take_buffer(uint8_t* buffer, size_t valid);
  std::optional<GpuEvent> decode(const CUpti_Activity& record);
  void observe_clocks();

  const CuptiApi& api_;
  Recorder& process_;
  bool whole_graphs_ = false;
  GpuClock clock_;
  std::mutex mutex_;
  std::map<uint8_t*, uint64_t> handed_out_;
  std::vector<RawRecord> queue_;
};

}  // namespace cutrace
