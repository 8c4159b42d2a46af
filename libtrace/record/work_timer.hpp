#pragma once

#include "probe/stream_probe.hpp"
#include "record/current_call.hpp"
#include "record/invocation.hpp"
#include "support/flat_map.hpp"

namespace cutrace {

struct Recorder;

// One thread's part in the stream probe.
class WorkTimer {
 public:
  explicit WorkTimer(Recorder& process);

  // Before a launch of work that has been launched before. A first one is never timed: it may load
  // code, or be a kernel that runs for ever, behind which an event could hold up other streams.
  // `until_timed` counts down for that work.
  void before_launch(CurrentCall& call, const Invocation& invocation, uint32_t& until_timed) {
    if (invocation.stream() != last_stream_) [[unlikely]] {
      change_stream(invocation, call.start_ns);
    }
    if (--until_timed == 0 || wants_to_look(call.start_ns)) [[unlikely]] {
      consider(call, invocation, call.subject, until_timed);
    }
  }
  bool wants_to_look(uint64_t now) const { return now >= look_at_ns_; }
  // The thread's next submission is to be timed, whether it is due or not.
  void time_next() {
    wants_next_ = true;
    look_at_ns_ = 0;
  }
  // Before a copy or a fill that does not block.
  void before_copy(CurrentCall& call, const Invocation& invocation);

  // For a call that `is_timed`: as soon as it has returned, and then once it has its site.
  void after_submission(const CurrentCall& call, int result, uint64_t end_ns);
  void after_recording(CurrentCall& call, uint32_t tid);
  void abandon(CurrentCall& call);

  // After a call that has waited for the GPU.
  void after_wait(Drains drains, uint64_t end_ns) {
    if (end_ns >= anchor_at_ns_ || probe_.has_news(end_ns)) [[unlikely]] {
      look_after_wait(drains, end_ns);
    }
  }

  // The WorkBlock that stands for a successful copy or fill, or 0 if nothing ran.
  Ref work_of_copy(CurrentCall& call);

  // What it has taken of the thread's time since this was last asked.
  uint64_t take_cost_ns() { return std::exchange(cost_ns_, 0); }

 private:
  void consider(CurrentCall& call, const Invocation& invocation, ProbePace::Kind kind,
                uint32_t& until_timed);
  void change_stream(const Invocation& invocation, uint64_t now);
  void look_after_wait(Drains drains, uint64_t end_ns);
  bool may_probe() const;

  uint64_t look_at_ns_ = 0;    // when a submission is next to look for finished work
  uint64_t anchor_at_ns_ = 0;  // when a wait is next to be followed by a timed submission
  uint64_t last_stream_ = UINT64_MAX;
  StreamProbe& probe_;
  Recorder& process_;
  bool wants_next_ = false;
  uint64_t cost_ns_ = 0;
  ProbeEvent timed_{};
  FlatMap<uint32_t> copies_until_timed_;
  FlatMap<Ref> copy_works_;
  FlatMap<bool> met_streams_;
};

}  // namespace cutrace
