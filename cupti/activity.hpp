#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "cupti/api.hpp"
#include "cupti/gpu_clock.hpp"
#include "cupti/record_decoder.hpp"
#include "record/recorder.hpp"
#include "settings/values.hpp"

namespace cutrace {

struct ActivitySettings {
  GraphTracing graphs = GraphTracing::nodes;
  bool paging = true;
  bool late = false, forced = false;  // as in SourceSetup
};

// Collects CUPTI's records of GPU work, stalls and paging. There is one per process, and it
// must never be destroyed once enabled: CUPTI may hand back a buffer at any time.
class Activity {
 public:
  Activity(const CuptiApi& api, Recorder& process, Account& account, bool is_late)
      : api_(api), process_(process), account_(account), is_late_(is_late) {}

  // Both throw CuptiUnavailable.
  void take_buffers();
  void enable(const ActivitySettings& settings);
  void disable();
  // The part of disable() that takes 2 s.
  void disable_paging();
  // Another part, for the sake of whoever starts CUPTI next.
  void restore_pool_limit();

  // In a forked child, where the locks may be held by threads that no longer exist.
  static void forget_in_child();

  // For the collector thread. It can block for as long as a cudaFree does. `last` also takes the
  // buffers that hold running work, whose records are then lost.
  GpuRecords collect(bool last);

  // It does so after a fatal error, and any call would then start it again.
  void cupti_ended_itself(CUptiResult error) { end_ = error; }
  bool has_ended() const { return end_ != CUPTI_SUCCESS; }
  CUptiResult end() const { return end_; }

  // Whether most of the latest records came with no times, as once CUPTI's pool is used up.
  bool has_stopped_timing() const { return untimed_lead_ > 100'000; }

  // For after the last collect() that is wanted.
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
  void set_pool_limit(size_t buffers);
  template <typename Record>
  void move_to_own_clock(const std::vector<Record>& records, uint64_t earliest_ns, bool last,
                         std::vector<Record>& into);
  void flush(bool last);
  void observe_clocks();
  size_t newly_dropped() const;

  const CuptiApi& api_;
  Recorder& process_;
  Account& account_;
  const bool is_late_;
  std::vector<CUpti_ActivityKind> enabled_;
  std::atomic<bool> discards_{false}, declines_{false}, is_enabled_{false};
  std::atomic<CUptiResult> end_{CUPTI_SUCCESS};
  std::atomic<uint64_t> declined_{0};
  size_t earlier_pool_limit_ = 0;
  uint64_t untimed_lead_ = 0;
  bool paging_not_ready_ = false;
  std::vector<StreamKind> streams_;  // by id
  GpuClock clock_;
  std::mutex mutex_;
  std::map<uint8_t*, uint64_t> handed_out_;
  std::vector<Decoded> queue_;
  size_t queued_records_ = 0;
};

}  // namespace cutrace
