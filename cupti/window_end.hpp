#pragma once

#include <atomic>
#include <functional>

#include "cupti/activity.hpp"
#include "record/call_flow.hpp"
#include "record/recorder.hpp"

namespace cutrace {

// Decides when an attached window may call cuptiFinalize, which alone takes all of CUPTI's cost
// away, and which only an exit callback may call.
//
// In CUPTI 13, a traced graph that is launched after records were turned off, or while another
// thread is finalising, faults on the GPU and ends the program's context. So under graphs, records
// stay on to the end, and no other thread may launch one meanwhile.
class WindowEnd {
 public:
  // `hooked` is null in a process that has no hooks to hold its threads at.
  WindowEnd(Activity& activity, Recorder* hooked) : activity_(activity), hooked_(hooked) {}

  // From every callback.
  void call_began(const CallbackCall& call, uint32_t correlation);
  void call_ended(const CallbackCall& call, int result);

  // From an exit callback. It may hold every thread for a second.
  void when_safe(const std::function<void()>& finalize);

  // Work from here on is not the window's, although CUPTI may still record it.
  void close();
  bool came_too_late(uint32_t correlation) const;

  void records_were_turned_off();
  void work_still_runs() const;

  // These hold for every later window too, since the graphs outlive this one.
  static void forbid() { forbidden = true; }
  static bool is_forbidden() { return forbidden; }

 private:
  bool others_come_to_rest(uint64_t patience_ns);

  Activity& activity_;
  Recorder* const hooked_;
  std::atomic<bool> closed_{false}, records_are_off_{false}, holding_{false};
  std::atomic<uint32_t> last_call_{0};  // the window's latest correlation id
  std::atomic<int> stream_captures_{0};
  std::atomic<const void*> graph_thread_{nullptr};  // the first to use a graph
  static inline constinit std::atomic<bool> forbidden{false};
};

}  // namespace cutrace
