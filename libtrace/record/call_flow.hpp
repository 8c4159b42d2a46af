// Makes one record out of the up to four sightings of a call. From the outside in, they are:
//
//   exported runtime wrapper > CUPTI runtime callback > driver hook > CUPTI driver callback
//
// The outermost one on a thread times the call. The outermost one that can read the arguments
// applies its effect. The rest add what only they know.
#pragma once

#include <cstdint>

#include "calls/target.hpp"
#include "record/effects.hpp"

namespace cutrace {

// Passes a call on from a wrapper or a driver hook, and records it.
int record_call(const Target& target, const Words& words);

// For a call that began as a Repeat on that thread, and has returned.
void finish_as_usual(ThreadRecorder& thread, const Target& target, const Words& words,
                     int result) noexcept;

// What a call is to the runtime's start-up, which CUPTI shows before the call that caused it.
enum class StartupRole : uint8_t { none, first_query, device_query };

// What is known in advance of the call behind a CUPTI callback id.
struct CallbackCall {
  const CallType* type = nullptr;      // null for a getter that is not recorded
  const Spelling* spelling = nullptr;  // for a driver call whose arguments can be read
  StartupRole role = StartupRole::none;
  bool uses_graph = false;  // a driver call that makes, changes or launches an executable one
};

// Returns false while the thread is still inside the runtime's start-up.
bool enter_callback(const CallbackCall& call, const void* parameters, uint32_t correlation,
                    uint32_t context) noexcept;
// Returns whether a hook saw the call too.
bool leave_callback(const CallbackCall& call, int result, uint32_t stream) noexcept;
// The same once an attach has stopped collecting, for a call that it saw begin.
void leave_last_callback(const CallbackCall& call, int result) noexcept;

// In a process with no hooks, each attach brings a recorder of its own. Hold a Use of it from
// before this until the callback is over. False if there was no memory for this thread.
bool record_this_thread_in(Recorder& process) noexcept;

// Whether the gate could have held this thread before its present call.
bool is_inside_hook();

// The calling thread's, or null if nothing is being recorded. Call it in a TracerScope.
ThreadRecorder* own_thread_recorder();

// Ranges that end before the first CUDA call are not recorded. Call it in a TracerScope.
void record_range(RangeStyle style, const RangeName& name, uint64_t start_ns,
                  uint64_t end_ns) noexcept;

// Records whatever this thread still holds back. For the thread that is exiting the process.
void settle_this_thread() noexcept;

// In a forked child: this thread's recorder was the parent's.
void forget_this_thread() noexcept;

}  // namespace cutrace
