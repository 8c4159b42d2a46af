// What a call does to the ledger and to the names of work, read from its arguments.
#pragma once

#include "calls/call_table.hpp"
#include "record/thread_recorder.hpp"

namespace cutrace {

// One sighting of a call that has a row.
struct Invocation {
  const CallRow* row = nullptr;
  Arguments arguments;
  bool per_thread = false;
};

constexpr bool acts_before_call(Effect effect) {
  return effect == Effect::release || effect == Effect::release_physical ||
         effect == Effect::allocate_pooled || effect == Effect::forget_graph ||
         effect == Effect::destroy_stream;
}

// Whether a cuStreamEndCapture that gave this result has ended its capture.
bool ended_capture(int result);

void before_call(ThreadRecorder& thread, const Invocation& invocation);
void after_call(ThreadRecorder& thread, const Invocation& invocation, int result);

}  // namespace cutrace
