// Decides what one thread is doing, and where, from all that the kernel and Python tell.
#pragma once

#include <optional>

#include "record/recorder.hpp"
#include "sampler/perf_ring.hpp"
#include "sampler/sample_runs.hpp"
#include "sampler/thread_probe.hpp"
#include "stacks/python_observer.hpp"

namespace cutrace {

// What the watches of all threads share.
struct Lookout {
  Lookout(Recorder& recorder, const Account& account, Abilities abilities);

  Ref name_of(const RangeName* range);

  Recorder& process;
  Abilities can;
  EventWriter events;
  PythonObserver python;
  NativeStacks native;
  size_t perf_rings = 0;

  // Many threads can wait for one lock, whose holder is looked at once in each look.
  struct Holder {
    uint64_t look = 0;
    uintptr_t futex = 0;
    StackRef stack = 0;
    uint32_t tid = 0;
  } holder;

  // The latest look that found a Python thread in a compiler, and where.
  struct {
    uint64_t look = 0;
    StackRef stack = 0;
  } compiler;
  const bool runs_python;

  // The look in hand.
  uint64_t look = 0;
  uint32_t interval_ns = 0;  // since the one before
  bool is_late = false;      // by milliseconds
  bool had_no_core = false;  // which is why, rather than that the process was stopped
  uint64_t stirred_ns = 0;   // when a thread last did anything but sleep

 private:
  FlatMap<Ref> range_names_;
  bool has_room_for_names_ = true;
};

class ThreadWatch {
 public:
  ThreadWatch(Lookout& lookout, const LiveThread& live);
  ~ThreadWatch() { close_perf(); }
  ThreadWatch(const ThreadWatch&) = delete;
  ThreadWatch& operator=(const ThreadWatch&) = delete;

  void look();
  void end_run() { runs_.end(lookout_.interval_ns); }

  LiveThread thread;

 private:
  SampleEvent event_at(uint64_t time_ns, const RangeName* range) const;
  bool is_in_call() const;
  uint64_t last_call_ns() const;
  void look_outside_calls(uint64_t now);
  void look_at_python(uint64_t now);
  void describe_blocked(const ThreadState& state, SampleEvent& event);
  bool describe_ready(const ThreadState& state, SampleEvent& event);
  bool describe_compiler_pool(const ThreadState& state, SampleEvent& event);
  bool is_worth_perf(const ThreadState& state, uint64_t now);
  bool is_perf_driven() const { return perf_ && !python_.has_frames; }
  bool takes_turn();
  void cover_gap(const ThreadState& state, SampleEvent& event) const;
  void want_perf(uint64_t now);
  void take_perf_samples(uint64_t now, const RangeName* range);
  void close_perf();

  Lookout& lookout_;
  ThreadProbe probe_;
  SampleRuns runs_;
  uint64_t looked_ns_ = 0;
  bool was_blocked_ = false;  // at that look
  uint64_t read_ns_ = 0;      // the last look that found it outside a call
  uint64_t awake_ns_ = 0;     // the most that it can have run for since it slept
  const RangeName* range_ = nullptr;

  // These hold until the thread runs again.
  PythonSighting python_;
  uint64_t python_since_ns_ = 0;  // on that line
  std::optional<StackRef> blocked_stack_;
  bool blocked_in_compiler_ = false;
  uintptr_t other_futex_ = 0;  // it waits there, and that is not Python's lock

  bool is_in_compiler_pool_ = false;

  std::optional<PerfRing> perf_;
  double recent_work_ = 0;  // looks that found it at work; each fades
  uint64_t perf_wanted_ns_ = 0, perf_retry_ns_ = 0;
  uint64_t since_turn_ns_ = 0;
  struct {
    uint64_t time_ns = 0;
    StackRef stack = 0;
    bool compiles = false;
    uint64_t cpu_ns = 0;  // the thread's, at the first reading after it
  } sampled_;             // last, by perf
};

}  // namespace cutrace
