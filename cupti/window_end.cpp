#include "cupti/window_end.hpp"

#include "support/clock.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

// Each thread has its own copy of that variable.
const void* this_thread() { return &inside_tracer; }

// Correlation ids wrap, and 0 stands for none.
bool is_later(uint32_t id, uint32_t than) {
  return than == 0 || static_cast<int32_t>(id - than) > 0;
}

Effect effect_of(const CallbackCall& call) {
  return call.spelling != nullptr ? call.spelling->row->effect : Effect::none;
}

bool uses_executable_graph(const CallbackCall& call) {
  if (call.type == nullptr) return false;
  const std::string_view name = call.type->name;
  return name == "cuGraphLaunch" || name == "cuGraphUpload" || name.starts_with("cuGraphExec") ||
         name.starts_with("cuGraphInstantiate");
}

}  // namespace

void WindowEnd::call_began(const CallbackCall& call, uint32_t correlation) {
  // The first call after the window could not mark its end: a preempted thread brings an old id.
  for (uint32_t last = last_call_; !closed_ && is_later(correlation, last);) {
    if (last_call_.compare_exchange_weak(last, correlation)) break;
  }
  if (effect_of(call) == Effect::begin_capture) ++stream_captures_;
  if (records_are_off_ || !uses_executable_graph(call)) return;
  const void* first = nullptr;
  if (graph_thread_.compare_exchange_strong(first, this_thread())) return;
  if (first != this_thread() && hooked_ == nullptr) forbid();
}

void WindowEnd::call_ended(const CallbackCall& call, int result) {
  const Effect effect = effect_of(call);
  const bool never_began = effect == Effect::begin_capture && result != 0;
  if ((never_began || effect == Effect::end_capture) && stream_captures_ > 0) --stream_captures_;
}

void WindowEnd::close() {
  closed_ = true;
  if (graph_thread_ != nullptr) return;
  activity_.disable();
  records_were_turned_off();
}

bool WindowEnd::came_too_late(uint32_t correlation) const {
  return closed_ && is_later(correlation, last_call_);
}

void WindowEnd::records_were_turned_off() {
  if (graph_thread_ != nullptr) forbid();
  records_are_off_ = true;
}

void WindowEnd::work_still_runs() const {
  if (!records_are_off_) forbid();
}

// A thread that waits for the GPU comes out by itself, once nobody gives it more work.
bool WindowEnd::others_come_to_rest(uint64_t patience_ns) {
  for (const uint64_t until_ns = now_ns() + patience_ns; now_ns() < until_ns; CallGate::pause()) {
    if (!hooked_->any_other_thread_in_hook() && activity_.is_drained()) return true;
  }
  return false;
}

// Finalising may synchronise, which would spoil a stream capture, so it waits for those to end.
// Threads cannot be held inside a callback instead of a hook: CUPTI then corrupts the heap.
void WindowEnd::when_safe(const std::function<void()>& finalize) {
  constexpr uint64_t second_ns = 1'000'000'000;
  if (is_forbidden() || stream_captures_ > 0) return;
  if (hooked_ == nullptr) {
    if (records_are_off_ || graph_thread_ == this_thread()) finalize();
    return;
  }
  if (holding_.exchange(true)) return;
  hooked_->gate.hold_for(10 * second_ns);
  const bool must_rest = !records_are_off_;
  if (!others_come_to_rest(must_rest ? second_ns : second_ns / 20) && must_rest) forbid();
  if (!is_forbidden() && stream_captures_ <= 0) finalize();
  hooked_->gate.open();
  holding_ = false;
}

}  // namespace cutrace
