#pragma once

#include <atomic>
#include <functional>

#include "cupti/activity.hpp"
#include "record/call_flow.hpp"
#include "record/recorder.hpp"

namespace cutrace {

// Decides when cuptiFinalize may be called. It alone takes CUPTI's cost away and stops its leak,
// and only an exit callback may call it.
//
// A graph that CUPTI has traced crashes the program afterwards if it was timed whole, or if it is
// launched once records are off or while another thread is finalising. So records stay on to the
// end, and the hooks hold every other thread meanwhile. Where they cannot, no graph may be traced.
class Finalizer {
 public:
  struct Terms {
    Recorder* hooked;           // null in a process that has no hooks
    bool graphs_can_be_undone;  // timed by nodes, by a CUPTI that is new enough
    bool stops_at_graphs;       // rather than trace one that cannot be undone
  };

  Finalizer(Activity& activity, const Terms& terms) : activity_(activity), terms_(terms) {}

  // Runs `enable`, unless a graph has come first.
  void turn_records_on(const std::function<void()>& enable);
  void turn_records_off();

  // From the callbacks.
  void graph_call_began();
  void call_ended(const CallbackCall& call, int result);
  bool has_stopped_at_graph() const { return stopped_at_graph_; }

  // No more records are wanted. Returns whether they stay on, to show when the GPU is at rest.
  bool close();

  // From an exit callback. It may hold every thread until the GPU has done what they gave it.
  void when_safe(const std::function<void()>& finalize);
  bool can_end_unnoticed() const { return !is_forbidden() && lone_graph_thread_ == nullptr; }

  // This holds for every later session too, since the graphs outlive this one.
  static bool is_forbidden() { return forbidden; }

 private:
  enum class Records { not_yet, changing, on, off };

  bool take_records_from(Records from);
  bool others_come_to_rest();

  Activity& activity_;
  const Terms terms_;
  std::atomic<Records> records_{Records::not_yet};
  std::atomic<bool> traced_graph_{false}, stopped_at_graph_{false}, trying_{false};
  std::atomic<const void*> lone_graph_thread_{nullptr};  // which no hook can hold
  StreamCaptures stream_captures_;
  std::atomic<uint64_t> closed_ns_{0}, next_try_ns_{0};
  uint64_t failed_tries_ = 0;  // under `trying_`
  static inline constinit std::atomic<bool> forbidden{false};
};

}  // namespace cutrace
