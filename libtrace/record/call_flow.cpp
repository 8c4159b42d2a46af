#include "record/call_flow.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <exception>
#include <utility>

#include "calls/driver_queries.hpp"
#include "record/host.hpp"
#include "record/recorder.hpp"
#include "support/clock.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

// A cuInit or a context retain that is quicker than this found its work done already.
constexpr uint64_t min_startup_ns = 1'000'000;

// The runtime goes from one step of its start-up to the next in microseconds. A longer gap may be
// the program's own time, so no call adopts it. The steps are still none of the program's calls.
constexpr uint64_t max_startup_gap_ns = 50'000'000;

// The first runtime call of a process runs cuInit, and CUPTI starts only then, so the call's
// entry callback comes late. A cuInit is therefore held back until the thread's next call shows
// whose it was: part of that runtime call, or a call of its own.
enum class LeadIn : uint8_t { none, after_init, in_runtime_start };

// One pass through a wrapper or a driver hook. It has no destructor, so a cancelled thread unwinds
// through the hook without running any of the tracer's code.
struct HookFrame {
  Invocation invocation;
  bool from_lookup = false;  // the pointer came from cuGetProcAddress, as a runtime's pointers do

  ThreadRecorder* thread = nullptr;  // null if the call is not being recorded
  bool outermost = false;
  bool applies_effect = false;
  Effect enclosing_effect = Effect::none;
  uint64_t start_ns = 0;
};

struct ThreadFlow {
  ThreadRecorder* thread = nullptr;
  uint32_t hooks = 0, callbacks = 0;  // how many of each are open
  uint32_t cupti_start = 0;           // to which the open callbacks belong
  Effect effect = Effect::none;       // being applied by an open sighting

  Invocation callback_invocation;  // applied by a callback, where no hook saw the call
  uint32_t callback_effect_depth = 0;
  uint64_t startup_since_ns = 0;

  // The last driver call inside the open one: its end, should the exit callback never come.
  uint64_t inner_end_ns = 0;
  int inner_result = 0;

  LeadIn lead_in = LeadIn::none;
  bool lead_in_had_gap = false;
  uint64_t init_end_ns = 0, lead_in_end_ns = 0;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadFlow flow;

// Out of memory, the tracer loses a call. It must not take the program down with it.
template <typename Step>
void guarded(Step&& step) noexcept {
  const TracerScope scope;
  try {
    if (flow.thread != nullptr) flow.thread->process().writer.check_file();
    step();
  } catch (const std::exception&) {
    if (flow.thread != nullptr) add_shared(flow.thread->process().account.losses().calls, 1);
  }
}

void settle_lead_in() {
  if (flow.lead_in == LeadIn::none) [[likely]] {
    return;
  }
  flow.lead_in = LeadIn::none;
  flow.thread->finish(0, flow.init_end_ns, false);
}

// When CUPTI is handed over in the middle of a call, or that call's callback is turned off, its
// exit callback may never come. If the driver call has been seen, that stands for it; if not, the
// hook that is still to come will.
[[gnu::noinline]] void settle_if_orphan(bool in_place) {
  const Coverage& coverage = flow.thread->process().coverage;
  if (coverage.collecting() && coverage.starts() == flow.cupti_start &&
      !coverage.is_left_to_hooks(*flow.thread->call.type)) {
    return;
  }
  flow.callbacks = flow.callback_effect_depth = 0;
  flow.effect = Effect::none;
  if (flow.inner_end_ns != 0) flow.thread->finish(flow.inner_result, flow.inner_end_ns, in_place);
}

void settle_orphan(bool in_place = false) {
  if (flow.callbacks != 0 && flow.hooks == 0) [[unlikely]] {
    settle_if_orphan(in_place);
  }
}

// A call from a later thread-exit destructor takes a recorder again, and this runs again.
void release_thread(void*) {
  ThreadRecorder* thread = flow.thread;
  if (thread == nullptr) return;
  settle_this_thread();
  if (const Users::Use use{thread->process().users}) {
    guarded([&] { thread->process().threads.release(*thread); });
  }
  forget_this_thread();
}

[[gnu::cold, gnu::noinline]] bool acquire_recorder(Recorder* process) {
  if (process == nullptr) return false;
  process->writer.check_file();
  flow.thread = &process->threads.acquire(static_cast<uint32_t>(syscall(SYS_gettid)));
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  static constinit pthread_key_t key = 0;
  static constinit bool has_key = false;
  pthread_once(&once, [] { has_key = pthread_key_create(&key, release_thread) == 0; });
  if (has_key) pthread_setspecific(key, flow.thread);
  return true;
}

bool has_recorder() { return flow.thread != nullptr || acquire_recorder(host().recorder()); }

void prepare(const CallType& type) {
  flow.thread->prepare(type);
  flow.inner_end_ns = 0;
}

// Makes the usual record of an open call that began as a Repeat.
[[gnu::cold, gnu::noinline]] void open_as_usual(ThreadRecorder& thread) {
  const Repeat& repeat = *std::exchange(repeat_state.open, nullptr);
  const Target& target = *repeat.key.target;
  const CallRow& row = *target.spelling->row;
  const uint64_t freed = thread.call.address;
  prepare(row.type);
  thread.start(thread.last_call_ns());
  thread.call.in_runtime = target.from_lookup;
  thread.call.is_hooked = true;
  if (row.effect == Effect::release) after_removal(thread, freed);
  if (std::exchange(repeat_state.has_launched, false)) {
    thread.call.subject = repeat.subject;
    thread.call.stream_handle = repeat.stream_handle;
  }
  if (row.type.category == Category::launch) thread.last_launch = repeat.launch;
  flow.effect = row.effect;
  flow.hooks = 1;
}

// Before anything else is made of this thread's calls.
void leave_repeats() {
  repeat_state.ready = nullptr;
  if (repeat_state.open != nullptr && flow.thread != nullptr) [[unlikely]]
    open_as_usual(*flow.thread);
}

// All of a call up to the end of a step of start-up is start-up: loading the driver, too.
void note_startup(uint64_t start_ns, uint64_t end_ns) {
  CurrentCall& call = flow.thread->call;
  if (end_ns - start_ns >= min_startup_ns) call.startup_ns = end_ns - call.start_ns;
}

// Handles a callback that arrives while a cuInit is held back. True if it is no call of its own.
bool absorbed_by_lead_in(const CallbackCall& call, uint64_t now) {
  const bool continues = flow.lead_in == LeadIn::in_runtime_start
                             ? call.role != StartupRole::none
                             : call.role == StartupRole::first_query;
  if (now - flow.lead_in_end_ns > max_startup_gap_ns) flow.lead_in_had_gap = true;
  if (continues) {
    flow.lead_in = LeadIn::in_runtime_start;
    flow.lead_in_end_ns = now;
    return true;
  }
  const bool caused_it = !flow.lead_in_had_gap && flow.lead_in == LeadIn::in_runtime_start &&
                         call.type != nullptr && call.type->api == Api::runtime;
  if (!caused_it) settle_lead_in();
  return false;
}

void open_from_callback(const CallType& type) {
  const bool adopts = flow.lead_in != LeadIn::none;
  const uint64_t init_start_ns = flow.thread->call.start_ns;
  flow.lead_in = LeadIn::none;
  prepare(type);
  flow.thread->call.in_runtime = type.api == Api::runtime;
  const uint64_t now = now_ns();
  flow.thread->start(adopts ? init_start_ns : now);
  if (adopts) flow.thread->call.startup_ns = now - init_start_ns;
}

bool is_init(const HookFrame& frame) { return frame.invocation.row == &row_of(Row::of_cuInit); }

// Inside exit(), every runtime tries to release its context and code. By then the driver has shut
// down, or in a forked child never started. Those are no calls of the program's, and no errors.
bool may_be_teardown(const HookFrame& frame) {
  const Effect effect = frame.invocation.row->effect;
  return frame.from_lookup && (effect == Effect::release_primary || effect == Effect::unload_code);
}

// While it is at that, its other threads' calls crash. So the tracer must add next to no time.
bool is_surely_teardown(const HookFrame& frame) {
  return may_be_teardown(frame) &&
         (host().recorder_if_made() == nullptr || (host().is_exiting() && driver_has_shut_down()));
}

// A runtime reads a hundred attributes as it starts. Those are no calls of the program's either.
bool is_runtimes_own_query(const HookFrame& frame) {
  return frame.invocation.row == &row_of(Row::of_cuDeviceGetAttribute) && frame.from_lookup &&
         !host().has_context();
}

bool driver_is_down(int result) {
  constexpr int not_initialized = 3;
  constexpr int deinitialized = 4;
  return result == not_initialized || result == deinitialized;
}

void close_hook(const HookFrame& frame, int result) {
  --flow.hooks;
  flow.effect = frame.enclosing_effect;
  if (frame.outermost) flow.callbacks = flow.callback_effect_depth = 0;
  if (frame.applies_effect) after_call(*frame.thread, frame.invocation, result);
}

// Also for a step of start-up, a failure, and a hook inside another sighting.
[[gnu::hot, gnu::flatten, gnu::noinline]] void leave_any_hook(const HookFrame& frame, int result) {
  ThreadRecorder& thread = *frame.thread;
  const CallType& type = frame.invocation.row->type;
  if (is_init(frame) && result == 0) [[unlikely]] {
    host().driver_started();
  }
  const bool is_startup = type.category == Category::startup;
  const bool does_the_work =
      !frame.outermost && flow.hooks == 1 && type.category == thread.call.type->category;
  const uint64_t end_ns = frame.outermost || is_startup || does_the_work ? now_ns() : 0;
  if (is_startup) note_startup(frame.start_ns, end_ns);
  close_hook(frame, result);

  if (does_the_work) [[likely]] {
    flow.inner_end_ns = end_ns;
    flow.inner_result = result;
    settle_orphan(true);
  } else if (frame.outermost && is_init(frame) && frame.from_lookup && result == 0 &&
             thread.call.startup_ns > 0 && thread.process().totals.has_gpu_records()) {
    thread.origin.whole_stack(thread.call);
    flow.lead_in = LeadIn::after_init;
    flow.lead_in_had_gap = false;
    flow.init_end_ns = end_ns;
    flow.lead_in_end_ns = now_ns();
  } else if (frame.outermost && may_be_teardown(frame) && driver_is_down(result)) {
    thread.abandon();
  } else if (frame.outermost) {
    thread.finish(result, end_ns);
  }
}

[[gnu::hot, gnu::flatten, gnu::noinline]] void enter_hook(HookFrame& frame) noexcept {
  if (inside_tracer) return;
  guarded([&] {
    if (is_surely_teardown(frame) || is_runtimes_own_query(frame) || !has_recorder()) [[unlikely]] {
      return;
    }
    leave_repeats();
    if (flow.hooks == 0) [[likely]] {
      Recorder& process = flow.thread->process();
      const Control& control = process.writer.header().control;
      if (load(control.request) != load(control.answered)) [[unlikely]] {
        host().answer_attach_request();
      }
      process.threads.gate.pass(flow.thread->in_hook);
    }
    settle_lead_in();
    settle_orphan();
    const CallRow& row = *frame.invocation.row;
    frame.outermost = flow.hooks + flow.callbacks == 0;
    if (frame.outermost) [[likely]] {
      prepare(row.type);
      flow.thread->call.in_runtime = frame.from_lookup;
      frame.start_ns = now_ns();
      flow.thread->start(frame.start_ns);
    } else if (row.type.category == Category::startup) {
      frame.start_ns = now_ns();
    }
    flow.thread->call.is_hooked = true;
    frame.enclosing_effect = flow.effect;
    frame.applies_effect = row.effect != Effect::none && row.effect != flow.effect;
    if (frame.applies_effect) {
      if (acts_before_call(row.effect)) before_call(*flow.thread, frame.invocation);
      flow.effect = row.effect;
    }
    ++flow.hooks;
    frame.thread = flow.thread;
  });
}

[[gnu::hot, gnu::flatten, gnu::noinline]] void leave_hook(HookFrame& frame, int result) noexcept {
  // The two differ in a child that was forked inside the call.
  if (frame.thread == nullptr || frame.thread != flow.thread) return;
  guarded([&] {
    ThreadRecorder& thread = *frame.thread;
    if (frame.outermost && result == 0 && frame.invocation.row->type.category != Category::startup)
        [[likely]] {
      const uint64_t end_ns = now_ns();
      close_hook(frame, result);
      thread.finish(result, end_ns);
    } else {
      leave_any_hook(frame, result);
    }
    if (flow.hooks != 0) return;
    thread.in_hook.store(false, std::memory_order_release);
    if (flow.callbacks == 0 && flow.lead_in == LeadIn::none && thread.may_repeat())
      repeat_state.ready = &thread;
  });
}

HookFrame frame_for(const Target& target, const Words& words) {
  const CallRow& row = *target.spelling->row;
  return {.invocation = {&row, {words.data(), row.in_words}, target.spelling->per_thread},
          .from_lookup = target.from_lookup};
}

}  // namespace

[[gnu::hot]] int record_call(const Target& target, const Words& words) {
  HookFrame frame = frame_for(target, words);
  enter_hook(frame);
  const int result = call_with(target.function, words);
  leave_hook(frame, result);
  return result;
}

void finish_as_usual(ThreadRecorder& thread, const Target& target, const Words& words,
                     int result) noexcept {
  guarded(leave_repeats);
  HookFrame frame = frame_for(target, words);
  frame.thread = &thread;
  frame.outermost = true;
  frame.applies_effect = frame.invocation.row->effect != Effect::none;
  leave_hook(frame, result);
}

[[gnu::hot]] bool enter_callback(const CallbackCall& call, const void* parameters,
                                 uint32_t correlation, uint32_t context) noexcept {
  bool started = false;
  guarded([&] {
    if (call.type != nullptr && !has_recorder()) return;
    leave_repeats();
    if (flow.lead_in != LeadIn::none && absorbed_by_lead_in(call, now_ns())) return;
    if (call.type == nullptr) return;
    started = true;
    const Coverage& coverage = flow.thread->process().coverage;
    if (call.type->api == Api::runtime || flow.cupti_start != coverage.starts()) settle_orphan();
    if (flow.hooks + flow.callbacks == 0) open_from_callback(*call.type);
    ++flow.callbacks;
    flow.cupti_start = coverage.starts();
    CurrentCall& current = flow.thread->call;
    if (CallTotals* attach = coverage.attach(); attach != nullptr && current.attach == 0) {
      if (flow.thread->share_with(*attach)) flow.thread->start(now_ns());
    }
    if (current.correlation == 0 || call.type->category == Category::launch) {
      current.correlation = correlation;
    }
    if (context != 0) current.context = context;
    if (CaptureWindow& window = flow.thread->process().window; window.is_limited()) {
      window.note_call(correlation, current.in_window);
    }

    if (call.spelling == nullptr) return;
    const CallRow& row = *call.spelling->row;
    if (row.type.category == Category::startup) flow.startup_since_ns = now_ns();
    if (row.effect == Effect::none || flow.effect != Effect::none) return;
    flow.callback_invocation = {&row, {parameters, row.in_struct}, call.spelling->per_thread};
    before_call(*flow.thread, flow.callback_invocation);
    flow.effect = row.effect;
    flow.callback_effect_depth = flow.callbacks;
  });
  return started;
}

[[gnu::hot]] bool leave_callback(const CallbackCall& call, int result, uint32_t stream) noexcept {
  // With none open, CUPTI was started inside this call, or the call was part of start-up.
  if (call.type == nullptr || flow.callbacks == 0 || flow.thread == nullptr) return false;
  ThreadRecorder& thread = *flow.thread;
  if (flow.cupti_start != thread.process().coverage.starts()) return false;
  guarded([&] {
    const bool applies_effect = flow.callback_effect_depth == flow.callbacks;
    const bool outermost = --flow.callbacks + flow.hooks == 0;
    const bool is_startup = call.spelling != nullptr && call.type->category == Category::startup;
    const uint64_t end_ns = outermost || is_startup ? now_ns() : 0;
    if (stream != 0) thread.call.stream = stream;
    if (is_startup) note_startup(flow.startup_since_ns, end_ns);
    if (applies_effect) {
      flow.callback_effect_depth = 0;
      flow.effect = Effect::none;
      after_call(thread, flow.callback_invocation, result);
    }
    if (outermost) thread.finish(result, end_ns);
  });
  return flow.hooks > 0 || flow.inner_end_ns != 0;
}

void leave_last_callback(const CallbackCall& call, int result) noexcept {
  if (flow.callbacks == 1 && flow.hooks == 0 && flow.thread->call.type == call.type) {
    leave_callback(call, result, 0);
  }
}

bool record_this_thread_in(Recorder& process) noexcept {
  if (flow.thread != nullptr && &flow.thread->process() == &process) return true;
  forget_this_thread();
  guarded([&] { acquire_recorder(&process); });
  return flow.thread != nullptr;
}

ThreadRecorder* own_thread_recorder() { return has_recorder() ? flow.thread : nullptr; }

bool is_inside_hook() { return flow.hooks > 0 || repeat_state.open != nullptr; }

void record_range(RangeStyle style, const RangeName& name, uint64_t start_ns,
                  uint64_t end_ns) noexcept {
  const auto count = [&] {
    if (has_recorder()) flow.thread->count_range(style, name, start_ns, end_ns);
  };
  if (flow.thread != nullptr && flow.thread->process().begins_late) {
    Recorder& process = flow.thread->process();
    const Users::Use use(process.users);
    if (use && process.coverage.collecting() &&
        start_ns >= load(process.account.header().start_ns)) {
      guarded(count);
    }
  } else if (host().recorder_if_made() != nullptr) {
    guarded(count);
  }
}

void settle_this_thread() noexcept {
  if (flow.thread == nullptr) return;
  const Users::Use use(flow.thread->process().users);
  if (!use) return;
  guarded([] {
    settle_lead_in();
    settle_orphan();
  });
}

void forget_this_thread() noexcept {
  flow = {};
  repeat_state = {};
}

}  // namespace cutrace
