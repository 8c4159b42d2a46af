#pragma once

#include "record/cause_judge.hpp"
#include "record/ranges.hpp"
#include "stacks/stack_walker.hpp"

namespace cutrace {

// Finds where one thread's calls come from. Every launch, allocation, free and read-back has a
// site, and any other call has one if it took long enough for that to cost next to nothing.
//
// While GPU work is recorded, its time goes to the line that asked for it. So then every copy and
// sync has a site too, and every launch has its whole stack.
class CallOrigin {
 public:
  CallOrigin(CaptureWriter& writer, StackTable& stacks) : walker_(stacks), writer_(writer) {}

  void pass_to_thread(bool is_main_thread) {
    walker_.attach(is_main_thread);
    until_python_ = 0;
  }

  // Gives the outcome its stack and range, if the call gets a site. `in_place` says that the
  // thread's stack is still the call's.
  void locate(CurrentCall& call, Outcome& outcome, bool in_place, bool has_gpu_records) {
    if (in_place && outcome.submits) [[likely]] {
      outcome.stack = launch_stack(call, has_gpu_records || outcome.duration_ns >= slow_call_ns);
    } else if ((in_place || call.stack != 0) && wants_site(call, outcome, has_gpu_records)) {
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
  static bool wants_site(const CurrentCall& call, const Outcome& outcome, bool has_gpu_records) {
    const Category category = call.type->category;
    const bool is_gpu_work =
        category == Category::copy || category == Category::sync || category == Category::launch;
    return outcome.cause != Cause::none || category == Category::allocate ||
           category == Category::free || (has_gpu_records && is_gpu_work) ||
           outcome.duration_ns >= (category == Category::sync ? 50'000 : 10'000);
  }

  StackRef launch_stack(const CurrentCall& call, bool wants_whole);
  StackRef other_stack(CurrentCall& call, Cause cause);

  const RangeName* last_range_ = nullptr;
  Ref last_range_ref_ = 0;
  uint32_t until_python_ = 0;
  StackWalker walker_;
  CaptureWriter& writer_;
  FlatMap<Ref> range_names_;
  StackRef readback_stack_ = 0;
  bool out_of_room_ = false;
};

}  // namespace cutrace
