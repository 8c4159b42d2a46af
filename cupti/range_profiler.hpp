#pragma once

#include <atomic>
#include <map>
#include <vector>

#include "cupti/counter_calls.hpp"
#include "format/kernel_layout.hpp"

namespace cutrace {

// CUPTI's range profiler, for one kernel at a time. The driver replays the kernel for as many
// passes as the counters need, and puts its memory back before each. The counters are held only
// meanwhile, and no clock or setting is touched. Each function throws CuptiUnavailable.
class RangeProfiler : CounterCalls {
 public:
  explicit RangeProfiler(const CuptiApi& api);

  // Before and after one launch. After a failure, call release().
  void begin(CUcontext context, int device);
  CounterValues end(uint32_t green_multiprocessors);
  void release();

  // From then on, CUPTI 13.0 lets no green context be made. So it starts only in begin().
  bool has_started() const { return has_started_; }

 private:
  // What a kind of GPU can count, and how.
  struct Plan {
    void* host = nullptr;
    std::vector<size_t> counters;
    std::vector<const char*> metrics;
    std::vector<uint8_t> availability, config;
  };

  // Null if the chip lacks one of the metrics.
  void* new_host(const char* chip, const std::vector<uint8_t>& availability,
                 std::vector<const char*> metrics) const;
  void delete_host(void* host) const;
  Plan make_plan(CUcontext context, int device) const;

  std::atomic<bool> has_started_{false};
  std::map<int, Plan> plans_;
  Plan* plan_ = nullptr;
  void* profiler_ = nullptr;
  std::vector<uint8_t> image_;
};

}  // namespace cutrace
