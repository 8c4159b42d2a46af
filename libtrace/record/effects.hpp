// What a call does to the ledger and to the names of work, read from its arguments.
#pragma once

#include "record/invocation.hpp"
#include "record/thread_recorder.hpp"

namespace cutrace {

constexpr bool acts_before_call(Effect effect) {
  using enum Effect;
  constexpr uint64_t those = [] {
    uint64_t bits = 0;
    for (const Effect one :
         {release_primary,  reset_primary,  destroy_context, allocate_pooled, release,
          release_physical, launch_kernel,  launch_graph,    forget_graph,    begin_capture,
          copy_to_host,     copy_from_host, copy_unified,    copy_2d,         copy_3d,
          queue_copy,       queue_memset,   destroy_stream,  destroy_event,   unload_code,
          end_some_context}) {
      bits |= uint64_t{1} << static_cast<int>(one);
    }
    return bits;
  }();
  return (those >> static_cast<int>(effect) & 1) != 0;
}

// Whether a cuStreamEndCapture that gave this result has ended its capture.
bool ended_capture(int result);

void before_call(ThreadRecorder& thread, const Invocation& invocation);
// In its place, for a free whose allocation has left the ledger already.
void after_removal(ThreadRecorder& thread, uint64_t address);
void after_call(ThreadRecorder& thread, const Invocation& invocation, int result);

}  // namespace cutrace
