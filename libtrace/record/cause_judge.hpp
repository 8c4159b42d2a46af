#pragma once

#include <array>

#include "record/current_call.hpp"
#include "record/unsynced_launches.hpp"

namespace cutrace {

struct Recorder;

// A call is slow from here on. A launch that nothing holds up takes a quarter of this.
inline constexpr uint64_t slow_call_ns = 20'000;

// Gives each of one thread's successful calls its Cause. docs/reference/findings.md has the rules.
class CauseJudge {
 public:
  explicit CauseJudge(Recorder& process) : process_(process) {}

  Cause launch(const CurrentCall& call, uint64_t duration_ns) {
    // The driver's queue holds about 1,020 launches.
    constexpr uint32_t queue_depth = 1000;
    const uint32_t queued =
        note_launch({call.start_ns, call.stream_handle, call.subject, call.device});
    if (duration_ns < slow_call_ns) [[likely]] {
      return Cause::none;
    }
    if (call.first_launch) return Cause::first_launch;
    return queued > queue_depth ? Cause::deep_queue : Cause::none;
  }

  // These three are all that a call needs that has no cause. The first returns how many are queued.
  uint32_t note_launch(const Launch& launch) {
    recent.add(launch);
    after_readback_ = false;
    return ++launches_since_sync_[launch.device];
  }
  bool awaits_readback() const { return after_readback_; }
  // A stream of 0 stands for all.
  void note_wait_for_only_gpu(DeviceId device, uint64_t stream, uint64_t start_ns) {
    launches_since_sync_[device] = 0;
    stream != 0 ? marks.mark_stream(stream, start_ns) : marks.mark_device(no_device, start_ns);
  }

  // It may learn more of what the call has drained.
  Cause other(CurrentCall& call, uint64_t duration_ns);

  // Before an allocation from this pool, or from the device's own if it is 0.
  void look_at_pool(uint64_t pool);

  SyncMarks marks;

  // What goes with the last cause.
  std::array<Ref, kept_unsynced> unsynced{};
  uint64_t pool_lost_bytes = 0;

  RecentLaunches recent;

 private:
  Cause cause_of(CurrentCall& call, uint64_t duration_ns);
  void note_drained(const CurrentCall& call);
  Cause copy(CurrentCall& call, uint64_t duration_ns);
  Cause pool_allocation(uint64_t duration_ns);
  Cause held_by_launches(const CurrentCall& call, uint64_t duration_ns, uint64_t own_cost_ns);
  Cause list_unsynced(const CurrentCall& call);

  bool after_readback_ = false;
  std::array<uint32_t, no_device + 1> launches_since_sync_{};
  Recorder& process_;

  // A pool is looked at only for a while after it has grown.
  uint64_t pool_ = 0, grown_pool_ = 0;
  uint64_t grown_bytes_ = 0, bytes_before_ = 0, lost_from_bytes_ = 0;
  uint32_t looks_left_ = 0;
};

}  // namespace cutrace
