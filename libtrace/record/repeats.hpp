// The short way through the recorder, for a loop's launches, syncs, allocations and frees in
// `light`.
//
// The driver leaves little of the recorder in the processor's caches, so a call costs about as much
// as its path is long. A call that is like an earlier one, from the same stack, takes over what was
// worked out for that one. All that is left is to count it and to write its event. Whatever turns
// out otherwise, before the call or after it, is handed to the usual path.
#pragma once

#include <memory>

#include "calls/target.hpp"
#include "format/call_layout.hpp"
#include "record/current_call.hpp"
#include "stacks/stack_walker.hpp"

namespace cutrace {

class ThreadRecorder;
struct RangeName;

struct alignas(64) Repeat {
  // What a call must have in common with it.
  struct Key {
    const Target* target = nullptr;
    uint64_t function = 0, stream = 0;
    uintptr_t frame = 0;

    bool operator==(const Key&) const = default;
  } key;
  uint64_t circumstances = 0;
  const RangeName* range = nullptr;
  uint16_t left = 0;  // calls, before one takes the usual path again
  uint16_t misses = 0, outcome = 0;
  DeviceId device = no_device;
  bool is_runtimes = false;
  SiteBlock* site = nullptr;

  std::vector<StackWalker::Reads> reads;
  CallStatsBlock* stats = nullptr;
  uint32_t* until_timed = nullptr;  // of a launch's kernel
  uint64_t stream_handle = 0;
  Ref site_ref = 0, subject = 0, range_name = 0;
  StackRef stack = 0;

  DriverLaunch launch;
};

// One thread's. Each has the one place that its key gives it.
struct Repeats {
  static constexpr unsigned bits = 9;

  std::unique_ptr<std::array<Repeat, 1 << bits>> places;  // null until it has made many calls
  uint32_t calls_without = 0;
};

struct RepeatState {
  ThreadRecorder* ready = nullptr;  // between calls, on a thread that may repeat them
  const Repeat* open = nullptr;     // while the driver is in such a call
  bool has_launched = false;        // that is a shared runtime's, and has made the launch expected
};
[[gnu::tls_model("initial-exec")]] inline constinit thread_local RepeatState repeat_state;

// Changes whenever something does that a Repeat rests on, other than its stack.
inline constinit std::atomic<uint64_t> repeats_ended{0};

// Null for a call that is never repeated.
CallRoute repeat_route(const CallRow& row);

}  // namespace cutrace
