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

  // Before a launch of work that has been launched before. A first one is never timed, since it may
  // load code. `until_timed` counts down for that work, and `returned_ns` ended the last call.
  void before_launch(CurrentCall& call, const Invocation& invocation, uint32_t& until_timed,
                     uint64_t returned_ns) {
    if (--until_timed == 0 || wants_to_look_) [[unlikely]] {
      consider(call, invocation, call.subject, until_timed, returned_ns);
    }
  }
  bool wants_to_look() const { return wants_to_look_; }
  // The thread's next submission is to be timed, whether it is due or not.
  void time_next() { wants_next_ = wants_to_look_ = true; }
  // Before a copy or a fill that does not block.
  void before_copy(CurrentCall& call, const Invocation& invocation);

  // For a call that `is_timed`: as soon as it has returned, and then once it has its site.
  void after_submission(const CurrentCall& call, int result, uint64_t end_ns);
  void after_recording(CurrentCall& call, uint32_t tid);
  void abandon(CurrentCall& call);

  // After a call that has waited for the GPU. An event in an idle stream ties the GPU's clock to
  // the host's.
  void after_wait(Drains drains, uint64_t end_ns) {
    constexpr uint64_t between_anchors_ns = 100'000'000;
    if (end_ns >= anchor_at_ns_ && drains != Drains::any) [[unlikely]] {
      anchor_at_ns_ = end_ns + between_anchors_ns;
      time_next();
    }
  }

  // The WorkBlock that stands for a successful copy or fill, or 0 if nothing ran.
  Ref work_of_copy(CurrentCall& call);

  // What it has taken of the thread's time since this was last asked.
  uint64_t take_cost_ns() { return std::exchange(cost_ns_, 0); }

 private:
  void consider(CurrentCall& call, const Invocation& invocation, ProbePace::Kind kind,
                uint32_t& until_timed, uint64_t returned_ns);
  bool may_probe() const;

  bool wants_to_look_ = false, wants_next_ = false;
  uint64_t anchor_at_ns_ = 0;  // when a wait is next to be followed by a timed submission
  StreamProbe& probe_;
  Recorder& process_;
  uint64_t cost_ns_ = 0;
  uint64_t timed_return_ns_ = 0, follow_until_ns_ = 0;  // of the last call that was timed
  ProbeEvent timed_{};
  FlatMap<uint32_t> copies_until_timed_;
  FlatMap<Ref> copy_works_;
};

}  // namespace cutrace
