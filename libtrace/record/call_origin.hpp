#pragma once

#include "record/cause_judge.hpp"
#include "record/ranges.hpp"
#include "stacks/stack_walker.hpp"

namespace cutrace {

// In a budget, time goes to the line that asked for the work, so every copy and sync has a site.
// Where it is estimated, it is enough that some launches have Python's frames.
enum class LinesWanted : uint8_t { of_slow_calls, of_enough_work, of_all_work };

// Finds where one thread's calls come from. Every launch, allocation, free and read-back has a
// site, and any other call has one if it took long enough for that to cost next to nothing.
class CallOrigin {
 public:
  // In `light`, a quick launch gets Python's frames after a pause that makes their cost small, and
  // otherwise now and then. That is a prime, so that a loop's launches take turns.
  static constexpr uint64_t python_after_ns = 150'000;
  static constexpr uint32_t python_every = 61;

  CallOrigin(CaptureWriter& writer, StackTable& stacks) : walker_(stacks), writer_(writer) {}

  void pass_to_thread(bool is_main_thread) {
    walker_.attach(is_main_thread);
    until_python_ = 0;
  }

  // Gives the outcome its stack and range, if the call gets a site. `in_place` says that the
  // thread's stack is still the call's.
  void locate(CurrentCall& call, Outcome& outcome, bool in_place, LinesWanted wanted) {
    if (in_place && outcome.submits) [[likely]] {
      outcome.stack =
          launch_stack(call, wanted == LinesWanted::of_all_work || call.is_timed ||
                                 call.first_launch || outcome.duration_ns >= slow_call_ns);
    } else if ((in_place || call.stack != 0) && wants_site(call, outcome, wanted)) {
      outcome.stack = other_stack(call, outcome.cause);
    } else {
      return;
    }
    outcome.has_site = true;
    outcome.range = range();
  }

  // With Python's frames. It is taken once for a call, and kept there.
  StackRef whole_stack(CurrentCall& call) {
    if (call.stack == 0) call.stack = walker_.whole(call.type->id, call.in_runtime);
    return call.stack;
  }

  // Whether a quick launch goes without Python's frames. If so, it has had its turn.
  bool skips_python(uint64_t start_ns) {
    if (!walker_.may_have_python()) return true;
    if (until_python_ == 0 || start_ns >= launched_ns_ + python_after_ns) return false;
    launched_ns_ = start_ns;
    --until_python_;
    return true;
  }

  StackWalker& walker() { return walker_; }

  // The name of the enclosing NVTX range, or 0.
  Ref range() {
    const RangeName* name = enclosing_range();
    if (name != last_range_) [[unlikely]] {
      last_range_ref_ = name != nullptr ? name_of(*name) : 0;
      last_range_ = name;
    }
    return last_range_ref_;
  }

  // 0 when there is no room.
  Ref name_of(const RangeName& name);

 private:
  static bool wants_site(const CurrentCall& call, const Outcome& outcome, LinesWanted wanted) {
    const Category category = call.type->category;
    const bool is_gpu_work =
        category == Category::copy || category == Category::sync || category == Category::launch;
    return outcome.cause != Cause::none || category == Category::allocate ||
           category == Category::free || (wanted != LinesWanted::of_slow_calls && is_gpu_work) ||
           outcome.duration_ns >= (category == Category::sync ? 50'000 : 10'000);
  }

  StackRef launch_stack(CurrentCall& call, bool wants_whole);
  StackRef other_stack(CurrentCall& call, Cause cause);

  const RangeName* last_range_ = nullptr;
  Ref last_range_ref_ = 0;
  uint32_t until_python_ = 0;
  uint64_t launched_ns_ = 0;
  StackWalker walker_;
  CaptureWriter& writer_;
  FlatMap<Ref> range_names_;
  StackRef readback_stack_ = 0;
  bool out_of_room_ = false;
};

}  // namespace cutrace
