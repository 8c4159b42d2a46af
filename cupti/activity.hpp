#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "cupti/activity_settings.hpp"
#include "cupti/api.hpp"
#include "cupti/gpu_clock.hpp"
#include "cupti/record_decoder.hpp"
#include "record/recorder.hpp"

namespace cutrace {

// Collects CUPTI's records of GPU work, stalls and paging. There is one per process, and it
// must never be destroyed once enabled: CUPTI may hand back a buffer at any time.
class Activity {
 public:
  Activity(const CuptiApi& api, Recorder& process) : api_(api), process_(process) {}

  // Throws CuptiUnavailable.
  void enable(const ActivitySettings& settings);
  void disable();
  // The part of disable() that takes 2 s.
  void disable_paging();

  // In a forked child, where the locks may be held by threads that no longer exist.
  static void forget_in_child();

  // For the collector thread. It can block for as long as a cudaFree does. `last` also takes the
  // buffers that hold running work, whose records are then lost.
  GpuRecords collect(bool last);

  // For after a window's last collect().
  void discard_records() { discards_ = true; }
  // Whether all recorded work is done, and its buffers are back.
  bool is_drained();

 private:
  struct Decoded {
    DecodedRecords records;
    uint64_t earliest_ns = 0;  // when their buffer was handed out
  };

  static void CUPTIAPI on_request(uint8_t** buffer, size_t* size, size_t* max_records);
  static void CUPTIAPI on_complete(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid);
  void take_buffer(uint8_t* buffer, size_t valid);
  bool enable_kind(CUpti_ActivityKind kind);
  void enable_paging();
  template <typename Record>
  void move_to_own_clock(const std::vector<Record>& records, uint64_t earliest_ns, bool last,
                         std::vector<Record>& into);
  void observe_clocks();
  size_t newly_dropped() const;

  const CuptiApi& api_;
  Recorder& process_;
  std::vector<CUpti_ActivityKind> enabled_;
  std::atomic<bool> discards_{false};
  bool paging_not_ready_ = false;
  std::vector<StreamKind> streams_;  // by id
  GpuClock clock_;
  std::mutex mutex_;
  std::map<uint8_t*, uint64_t> handed_out_;
  std::vector<Decoded> queue_;
  size_t queued_records_ = 0;
};

}  // namespace cutrace
