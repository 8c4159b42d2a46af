#pragma once

#include "format/event_ring.hpp"
#include "record/cause_judge.hpp"
#include "record/ranges.hpp"
#include "stacks/stack_walker.hpp"

namespace cutrace {

// One thread's account of where its calls came from. Every launch, allocation, free and read-back
// has a site, and any other call has one if it took long enough for that to cost next to nothing.
class CallSites {
 public:
  explicit CallSites(Recorder& process);

  void attach(bool is_main_thread) { walker_.attach(is_main_thread); }

  // Whether a call that is no launch gets a site.
  static bool wants(Category category, Cause cause, uint64_t duration_ns) {
    return cause != Cause::none || category == Category::allocate || category == Category::free ||
           duration_ns >= (category == Category::sync ? 50'000 : 10'000);
  }

  // Each returns the call's SiteBlock, or 0. They run on the call's own stack.
  Ref launch(const CurrentCall& call, Cause cause, uint64_t duration_ns);
  Ref other(const CurrentCall& call, Cause cause, uint64_t duration_ns, const CauseJudge& judge);

  // With Python's frames.
  Ref whole_stack(const CurrentCall& call) {
    return walker_.with_python(walker_.native(call.type->id, call.in_runtime));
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

  void count_range(RangeStyle style, const RangeName& name, uint64_t start_ns, uint64_t end_ns,
                   EventWriter& events);

 private:
  SiteBlock* count(const CurrentCall& call, Cause cause, Ref stack, uint64_t duration_ns);
  SiteBlock* new_site(const CurrentCall& call, Cause cause, Ref stack, Ref range);
  SiteBlock* placeless_site(const CallType& type, Cause cause);
  Ref name_of(const RangeName& name);

  Recorder& process_;
  CaptureWriter& writer_;
  StackWalker walker_;
  FlatMap<SiteBlock*> sites_;
  FlatMap<Ref> range_names_;
  FlatMap<RangeBlock*> ranges_;
  const RangeName* last_range_ = nullptr;
  Ref last_range_ref_ = 0;
  Ref readback_stack_ = 0;
  uint32_t until_python_ = 0;
  bool out_of_room_ = false;
};

}  // namespace cutrace
