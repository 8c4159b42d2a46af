#pragma once

#include <algorithm>
#include <optional>

#include "format/event_ring.hpp"

namespace cutrace {

// Joins one thread's identical looks into one event.
class SampleRuns {
 public:
  explicit SampleRuns(EventWriter& events) : events_(events) {}

  // `look` has its reach back to the look before.
  void add(const SampleEvent& look) {
    if (run_ && look.state == run_->state && look.flags == run_->flags &&
        look.stack == run_->stack && look.range == run_->range && look.detail == run_->detail) {
      run_->end_ns = look.end_ns;
      return;
    }
    end(look.start_ns == look.end_ns ? look.reach_ns : 0);
    run_ = look;
  }

  uint64_t start_ns() const { return run_ ? run_->start_ns : 0; }

  // A thread with no core shows no stack, but it was about where it is next seen to run.
  void place_if_starved(StackRef stack) {
    if (run_ && run_->state == Spent::cpu_starved && run_->stack == 0) run_->stack = stack;
  }

  // The next look came `reach_ns` later, and found something else.
  void end(uint32_t reach_ns) {
    if (!run_) return;
    run_->reach_ns = std::max(run_->reach_ns, reach_ns);
    events_.write(*run_);
    run_.reset();
  }

  // The collector judges time soon after it has passed, so no run is held back for long.
  void end_if_old(uint64_t next_look_ns, uint32_t reach_ns) {
    if (run_ && next_look_ns >= run_->start_ns + longest_ns) end(reach_ns);
  }

 private:
  static constexpr uint64_t longest_ns = 20'000'000;

  EventWriter& events_;
  std::optional<SampleEvent> run_;
};

}  // namespace cutrace
