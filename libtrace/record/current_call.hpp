#pragma once

#include "calls/call_table.hpp"
#include "calls/driver_queries.hpp"
#include "format/site_layout.hpp"

namespace cutrace {

// What a copy's arguments say. An address is 0 where it is known to be the device's.
struct CopyArguments {
  uint64_t to = 0, from = 0;
  bool seen = false, is_async = false;
  bool unified = false;  // either address may be the host's or the device's
  std::optional<Place> to_place{}, from_place{};

  // Each asks the driver once at most.
  Place place_of_to() { return ask(to, to_place); }
  Place place_of_from() { return ask(from, from_place); }

 private:
  static Place ask(uint64_t address, std::optional<Place>& known) {
    if (!known) known = address != 0 ? place_of(address) : Place::device;
    return *known;
  }
};

// A kernel's launch, as the driver was given it.
struct DriverLaunch {
  uint64_t function = 0, stream = 0;
  bool per_thread = false;

  bool operator==(const DriverLaunch&) const = default;
};

// The call that a thread is in. Each source that sees it adds what it knows.
struct CurrentCall {
  const CallType* type = nullptr;
  uint64_t start_ns = 0;
  uint64_t startup_ns = 0;
  uint64_t bytes = 0;
  uint64_t address = 0;        // allocated or freed
  uint64_t stream_handle = 0;  // launched on or waited for, whichever way the call spelled it
  uint32_t correlation = 0, context = 0, stream = 0;
  Ref subject = 0;            // as in SiteBlock
  Ref subject_in_attach = 0;  // an allocation's or a free's, since each account has its own
  Ref site = 0;               // in the whole run, once it has been recorded
  StackRef stack = 0;         // if it has been taken already
  AccountId attach = 0;       // that counts it too, if any
  WaitScope scope = WaitScope::never;
  Drains drains = Drains::nothing;
  DeviceId device = no_device;
  bool has_device = false;    // or else it is the thread's current one
  bool is_elsewhere = false;  // on another device than that
  bool is_hooked = false;
  MemoryKind memory = MemoryKind::device;
  bool captured = false;  // into a graph, so nothing ran
  bool first_launch = false;
  bool in_runtime = false;  // the outermost sighting is from inside a runtime
  bool in_window = true;
  bool from_pool = false;
  bool is_timed = false;           // by the stream probe
  bool holds_probe = false;        // so that it keeps out of the driver
  bool has_python_frames = false;  // a launch, as far as its thread has any
  CopyArguments copy{};
};

// What is known of a call once it is over.
struct Outcome {
  int result = 0;
  uint64_t duration_ns = 0;
  bool submits = false;
  Cause cause = Cause::none;
  bool has_site = false;
  StackRef stack = 0;
  Ref range = 0;  // the name of the enclosing NVTX range
};

}  // namespace cutrace
