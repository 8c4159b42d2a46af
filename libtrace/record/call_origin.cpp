#include "record/call_origin.hpp"

namespace cutrace {

StackRef CallOrigin::launch_stack(CurrentCall& call, bool wants_whole) {
  if (wants_whole ? !walker_.may_have_python() : skips_python(call.start_ns)) {
    return walker_.native(call.subject, call.in_runtime);
  }
  launched_ns_ = call.start_ns;
  if (until_python_ == 0) until_python_ = python_every - 1;
  call.has_python_frames = true;
  return walker_.whole(call.subject, call.in_runtime, true);
}

// The sync that completes a read-back is put down to the copy's line.
StackRef CallOrigin::other_stack(CurrentCall& call, Cause cause) {
  if (call.type->category == Category::sync && cause == Cause::readback) return readback_stack_;
  const StackRef stack = whole_stack(call);
  if (cause == Cause::queued_readback) readback_stack_ = stack;
  return stack;
}

[[gnu::cold, gnu::noinline]] Ref CallOrigin::name_of(const RangeName& name) {
  const FlatMap<Ref>::Key key{reinterpret_cast<uintptr_t>(&name), 0};
  Ref ref = range_names_.find(key);
  if (ref == 0 && !out_of_room_) {
    ref = writer_.intern(name.text, Need::optional);
    out_of_room_ = ref == 0;
    if (ref != 0) range_names_.insert(key, ref);
  }
  return ref;
}

}  // namespace cutrace
