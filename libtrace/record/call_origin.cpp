#include "record/call_origin.hpp"

namespace cutrace {
namespace {

// Quick launches get Python's frames only now and then. A prime, so that a loop's launches take
// turns.
constexpr uint32_t python_every = 61;

}  // namespace

StackRef CallOrigin::launch_stack(const CurrentCall& call, uint64_t duration_ns) {
  if (until_python_-- == 0 || duration_ns >= slow_call_ns) [[unlikely]] {
    until_python_ = std::min(until_python_, python_every - 1);
    if (process_runs_python()) return walker_.whole(call.subject, call.in_runtime);
  }
  return walker_.native(call.subject, call.in_runtime);
}

// The sync that completes a read-back is put down to the copy's line.
StackRef CallOrigin::other_stack(const CurrentCall& call, Cause cause) {
  if (call.type->category == Category::sync && cause == Cause::readback) return readback_stack_;
  const StackRef stack = call.stack != 0 ? call.stack : whole_stack(call);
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
