#include "sampler/thread_watch.hpp"

#include "stacks/python_frames.hpp"
#include "support/clock.hpp"
#include "support/minus.hpp"

namespace cutrace {
namespace {

// Each ring is locked memory, and costs its thread some time at every switch of context.
constexpr size_t most_perf_rings = 16;
constexpr uint64_t keep_perf_ns = 2'000'000'000, retry_perf_ns = 1'000'000'000;

// A Python line that runs this long may be in a native compiler, which only perf can tell.
constexpr uint64_t long_python_line_ns = 50'000'000;

// Only a thread that works between its calls pays for perf: one that is found so at five looks in a
// short while, or at 4% of them. A briefer pause is the making of the next call, which takes a
// framework longer. So is the start of a thread that has just woken, as autograd's does each step.
// A wait for a core is no work at all.
constexpr double least_recent_work = 5, work_fades_to = 1 - 1.0 / 128;
constexpr uint64_t least_pause_ns = 20'000, least_framework_pause_ns = 1'000'000;

bool is_xla_compiling(const RangeName* range) {
  constexpr std::string_view starts[] = {"TSL:XlaCompile", "TSL:XlaEmit", "TSL:XlaOptimize",
                                         "TSL:XlaPass"};
  return range != nullptr && std::ranges::any_of(starts, [&](std::string_view start) {
           return range->text.starts_with(start);
         });
}

// A look that is itself held up sees what the thread did after some later call.
constexpr uint64_t stale_after_ns = 500'000;

// A sixty-fourth of the capture at most.
size_t frames_for_samples(const CaptureWriter& writer) {
  return std::min<size_t>(max_frames / 16,
                          writer.max_chunks() * chunk_bytes / 64 / sizeof(FrameNode));
}

}  // namespace

Lookout::Lookout(Recorder& recorder, const Account& account, Abilities abilities)
    : process(recorder),
      can(std::move(abilities)),
      events(recorder.ring, account),
      python(recorder.stacks),
      native(recorder.stacks, frames_for_samples(recorder.writer)),
      runs_python(process_runs_python()) {}

Ref Lookout::name_of(const RangeName* range) {
  if (range == nullptr) return 0;
  const FlatMap<Ref>::Key key{reinterpret_cast<uintptr_t>(range), 0};
  Ref name = range_names_.find(key);
  if (name == 0 && has_room_for_names_) {
    name = process.writer.intern(range->text, Need::optional);
    has_room_for_names_ = name != 0;
    if (name != 0) range_names_.insert(key, name);
  }
  return name;
}

ThreadWatch::ThreadWatch(Lookout& lookout, const LiveThread& live)
    : thread(live), lookout_(lookout), probe_(live.tid, lookout.can), runs_(lookout.events) {}

bool ThreadWatch::is_in_call() const {
  return thread.recorder != nullptr && thread.recorder->open_call() != 0;
}

uint64_t ThreadWatch::last_call_ns() const {
  return thread.recorder != nullptr ? thread.recorder->last_call_ns() : 0;
}

SampleEvent ThreadWatch::event_at(uint64_t time_ns, const RangeName* range) const {
  SampleEvent event;
  event.flags = static_cast<uint8_t>((thread.tid == lookout_.process.pid ? event.is_main : 0) |
                                     (python_.has_frames ? event.in_python : 0));
  event.thread = thread.tid;
  event.start_ns = event.end_ns = time_ns;
  event.range = lookout_.name_of(range);
  event.reach_ns =
      std::max<uint32_t>(lookout_.interval_ns, is_perf_driven() ? PerfRing::period_ns : 0);
  return event;
}

void ThreadWatch::look() {
  const uint64_t now = now_ns();
  const RangeName* range = enclosing_range_of(thread.tid);
  take_perf_samples(now, range);
  if (perf_ && now > perf_wanted_ns_ + keep_perf_ns) close_perf();
  range_ = range;
  recent_work_ *= work_fades_to;
  if (is_in_call()) {
    lookout_.stirred_ns = now;
    was_blocked_ = false;
    end_run();
  } else {
    look_outside_calls(now);
    read_ns_ = now;
  }
  looked_ns_ = now;
  runs_.end_if_old(now + lookout_.interval_ns, lookout_.interval_ns);
}

void ThreadWatch::look_outside_calls(uint64_t now) {
  const ThreadState state = probe_.read(now, lookout_.interval_ns);
  if (state.kind == ThreadState::gone) return end_run();
  if (sampled_.cpu_ns == 0) sampled_.cpu_ns = probe_.cpu_ns();
  if (state.has_run || state.kind == ThreadState::starved) lookout_.stirred_ns = now;
  const bool was_blocked = std::exchange(was_blocked_, state.kind == ThreadState::blocked);
  awake_ns_ = was_blocked ? state.used_ns : UINT64_MAX;
  if (state.has_run) {
    blocked_stack_.reset();
    other_futex_ = 0;
  }
  if (state.has_run || (python_.has_frames && python_.stack == 0)) look_at_python(now);
  if (python_.compiles) lookout_.compiler = {lookout_.look, python_.stack};
  if (!takes_turn()) return;
  SampleEvent event = event_at(now, range_);
  event.stack = python_.stack;
  if (state.kind == ThreadState::unknown) {
    event.state = python_.compiles ? Spent::compiling : Spent::unexplained;
  } else if (describe_compiler_pool(state, event)) {
    close_perf();
  } else if (state.kind == ThreadState::blocked) {
    describe_blocked(state, event);
  } else if (!describe_ready(state, event)) {
    return;
  }
  if (last_call_ns() > now + stale_after_ns) return;
  if (lookout_.is_late) cover_gap(state, event);
  runs_.add(event);
}

// What kept the sampler from looking has mostly held the thread up too, as a container's quota
// does. The time that it cannot have run in must not go to the work before and after.
void ThreadWatch::cover_gap(const ThreadState& state, SampleEvent& event) const {
  if (looked_ns_ == 0 || state.used_ns > (event.end_ns - looked_ns_) / 2) return;
  event.start_ns = looked_ns_ + state.used_ns;
  if (state.kind != ThreadState::running) return;
  const bool still_waits = lookout_.had_no_core && !probe_.has_run_since_read();
  event.state = still_waits ? Spent::cpu_starved : Spent::unexplained;
}

// Each moment goes to the nearest sample. So beside perf's samples the looks must be just as rare,
// or they would get more than their share.
bool ThreadWatch::takes_turn() {
  if (!is_perf_driven()) return true;
  since_turn_ns_ += lookout_.interval_ns;
  if (since_turn_ns_ < PerfRing::period_ns) return false;
  since_turn_ns_ %= PerfRing::period_ns;
  return true;
}

void ThreadWatch::look_at_python(uint64_t now) {
  const ObservedThread observed{thread.tid, thread.handle};
  PythonSighting seen = lookout_.python.look_at(observed);
  if (seen.has_frames && seen.stack == 0) seen = lookout_.python.look_at(observed);
  if (seen.stack != python_.stack || last_call_ns() > python_since_ns_) python_since_ns_ = now;
  python_ = seen;
}

// XLA compiles on a pool of threads, inside the library that also runs the program. Its NVTX ranges
// mark those threads, and the Python thread that waits for them has the line.
bool ThreadWatch::describe_compiler_pool(const ThreadState& state, SampleEvent& event) {
  if (python_.has_frames || state.futex != 0 || state.kind == ThreadState::starved) return false;
  const bool is_marked = is_xla_compiling(range_);
  const bool is_awaited =
      lookout_.compiler.look != 0 && lookout_.compiler.look + 1 >= lookout_.look;
  is_in_compiler_pool_ |= is_marked;
  if (!is_marked && !(is_in_compiler_pool_ && is_awaited)) return false;
  event.state = Spent::compiling;
  event.stack = is_awaited ? lookout_.compiler.stack : 0;
  return true;
}

void ThreadWatch::describe_blocked(const ThreadState& state, SampleEvent& event) {
  if (state.futex != 0 && state.futex != other_futex_ &&
      lookout_.python.is_interpreter_lock(state.futex)) {
    Lookout::Holder& holder = lookout_.holder;
    if (holder.look != lookout_.look || holder.futex != state.futex) {
      holder = {lookout_.look, state.futex};
      holder.stack = lookout_.python.look_at_holder(state.futex, holder.tid).stack;
    }
    event.state = Spent::gil_wait;
    event.stack = holder.stack;
    event.detail = holder.tid;
    return;
  }
  other_futex_ = state.futex;
  bool compiles = python_.compiles;
  if (!python_.has_frames && state.sp != 0 && lookout_.can.memory) {
    if (!blocked_stack_) {
      blocked_in_compiler_ =
          lookout_.native.unwind({.pc = state.pc, .sp = state.sp}, event.start_ns).compiles;
      // If it has woken meanwhile, only a stack that was seen before can be trusted.
      blocked_stack_ =
          probe_.has_run_since_read() ? lookout_.native.known() : lookout_.native.keep();
    }
    event.stack = *blocked_stack_;
    compiles = blocked_in_compiler_;
  }
  event.state = compiles ? Spent::compiling : Spent::host_blocked;
  if (!compiles) event.detail = state.system_call;
  if (state.futex != 0 && !compiles) event.flags |= SampleEvent::parked;
  if (state.listens && !compiles) event.flags |= SampleEvent::listens;
}

// False if perf's samples stand for this look.
bool ThreadWatch::describe_ready(const ThreadState& state, SampleEvent& event) {
  const uint64_t now = event.start_ns;
  const bool is_starved = state.kind == ThreadState::starved;
  bool compiles = python_.compiles;
  if (python_.has_frames) {
    !compiles&& now > python_since_ns_ + long_python_line_ns ? want_perf(now) : close_perf();
    compiles |= sampled_.compiles && sampled_.time_ns > python_since_ns_;
  } else {
    if (!is_starved && is_worth_perf(state, now)) want_perf(now);
    const bool is_overdue = probe_.cpu_ns() > sampled_.cpu_ns + PerfRing::period_ns * 5 / 4;
    if (!is_starved && perf_ && !is_overdue && !lookout_.is_late) return false;
    // None comes while the thread has no core, and for most users none while it is in the kernel.
    if (blocked_stack_) {
      event.stack = *blocked_stack_;
    } else if (sampled_.time_ns > last_call_ns()) {
      event.stack = sampled_.stack;
      compiles = sampled_.compiles;
    }
  }
  event.state = is_starved         ? Spent::cpu_starved
                : compiles         ? Spent::compiling
                : python_.collects ? Spent::python_gc
                                   : Spent::host_work;
  return true;
}

// The sampler may have taken the thread's core. So unless the thread is on one now, only processor
// time that cannot have come before its last call counts.
bool ThreadWatch::is_worth_perf(const ThreadState& state, uint64_t now) {
  const uint64_t least_ns = lookout_.runs_python ? least_framework_pause_ns : least_pause_ns;
  const uint64_t called_ns = last_call_ns();
  if (now < called_ns + least_ns || awake_ns_ < least_ns) return false;
  const bool has_worked = state.used_ns >= minus(called_ns, read_ns_) + least_ns;
  if (!has_worked && !probe_.has_run_since_read()) return false;
  recent_work_ += 1;
  return recent_work_ >= least_recent_work;
}

void ThreadWatch::want_perf(uint64_t now) {
  perf_wanted_ns_ = now;
  if (perf_ || !lookout_.can.perf || now < perf_retry_ns_) return;
  if (lookout_.perf_rings == most_perf_rings) return;
  ++lookout_.perf_rings;
  sampled_.cpu_ns = probe_.cpu_ns();
  if (perf_.emplace(thread.tid, lookout_.can.perf_in_kernel)) return;
  close_perf();
  perf_retry_ns_ = now + retry_perf_ns;
}

void ThreadWatch::close_perf() {
  if (perf_) --lookout_.perf_rings;
  perf_.reset();
  sampled_ = {};
}

// Each is a look of its own, at its own time. Lent to the next look, it could put work that the GPU
// hid into a gap, whenever a CUDA call lay between the two.
void ThreadWatch::take_perf_samples(uint64_t now, const RangeName* range) {
  for (PerfSample sample; perf_ && perf_->take(sample);) {
    sampled_ = {sample.time_ns, 0, false};
    if (thread.recorder != nullptr && sample.time_ns >= thread.recorder->open_since()) continue;
    const NativeSighting seen = lookout_.native.unwind(sample.top, now);
    if (seen.in_cuda && last_call_ns() >= sample.time_ns) {
      if (!python_.has_frames) end_run();
      continue;
    }
    sampled_.compiles = seen.compiles;
    if (python_.has_frames) continue;
    const uint64_t time_ns = std::clamp(sample.time_ns, looked_ns_, now);
    SampleEvent event = event_at(time_ns, time_ns - looked_ns_ < now - time_ns ? range_ : range);
    event.state = seen.compiles ? Spent::compiling : Spent::host_work;
    event.stack = sampled_.stack = lookout_.native.keep();
    if (lookout_.is_late) continue;  // the ring has overflowed, and the look stands for them all
    if (last_call_ns() < runs_.start_ns()) runs_.place_if_starved(event.stack);
    runs_.add(event);
  }
}

}  // namespace cutrace
