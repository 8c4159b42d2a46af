// The library's entry points, and the life of the process's recorder and CUPTI session.
//
// A program can call CUDA before this library's constructor and after its destructor, so all state
// here is constant-initialised and never destroyed.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <new>

#include "cupti/counters.hpp"
#include "cupti/session.hpp"
#include "record/call_flow.hpp"
#include "record/process.hpp"
#include "session/attached_window.hpp"
#include "session/environment.hpp"
#include "session/exit_summary.hpp"
#include "support/clock.hpp"
#include "support/dynamic_linker.hpp"
#include "support/log.hpp"
#include "support/no_fork.hpp"
#include "support/own_stack.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

struct Lifecycle {
  std::mutex recorder_mutex;
  std::atomic<Recorder*> recorder{nullptr};
  std::atomic<bool> recorder_failed{false};

  std::mutex cupti_mutex;
  std::atomic<CuptiSession*> session{nullptr};
  std::atomic<bool> cupti_decided{false};
  const char* claimed_by = nullptr;  // the CUPTI function that the program called
  const char* inherited_problem = nullptr;

  std::atomic<bool> driver_started{false};
  std::atomic<bool> has_context{false};
  std::atomic<bool> exiting{false};
  std::atomic<bool> answering{false};
};

constinit Lifecycle state;

// The tracer's own failure, for want of memory, must not become the program's.
template <typename Step>
void shielded(Step&& step) noexcept {
  const TracerScope scope;
  try {
    step();
  } catch (const std::exception&) {
    return;
  }
}

// Null in a child that was made without fork's handlers, and so shares its parent's file.
Recorder* own_recorder() {
  Recorder* process = state.recorder.load();
  return process != nullptr && process->pid == static_cast<uint32_t>(getpid()) ? process : nullptr;
}

std::string claim_reason(const char* function) {
  return std::string("the program uses CUPTI itself (") + function +
         "); run it without its profiler for GPU times";
}

// Registered after CUDA's own exit handlers, so that it runs while CUDA is still whole.
void on_exit_begun() {
  shielded([] {
    state.exiting = true;
    CuptiSession* session = state.session.load();
    if (session != nullptr && own_recorder() != nullptr) finish_cupti(*session);
    end_window_at_exit();
  });
}

void count_kernels(Recorder& process, std::string problem) {
  const Settings& settings = environment().settings;
  if (problem.empty()) {
    on_own_stack([&] {
      const NoFork no_fork;
      problem = start_counters(process, settings.cupti, settings.counters);
    });
  }
  state.cupti_decided = true;
  process.fall_back_to_light(problem);
  if (!problem.empty()) log(LogLevel::warn, "no counters: " + problem);
}

void start_full_mode() {
  constexpr uint64_t longest_wait_ns = 1'000'000'000;
  if (environment().settings.mode != Mode::full || state.cupti_decided) return;
  Recorder* process = process_recorder();
  if (process == nullptr) return;
  const uint64_t begin_ns = now_ns();
  // Another thread may be starting CUPTI, and need the dynamic linker's lock, which this one holds
  // if it is in a constructor. So the wait is bounded, and the hooks see its calls meanwhile.
  std::unique_lock lock(state.cupti_mutex, std::defer_lock);
  while (!lock.try_lock() && now_ns() - begin_ns < longest_wait_ns) CallGate::pause();
  if (!lock || state.cupti_decided) return;
  CuptiStart start{nullptr,
                   state.claimed_by != nullptr ? claim_reason(state.claimed_by) : other_tool()};
  const Settings& settings = environment().settings;
  if (settings.counters.on) return count_kernels(*process, start.problem);
  if (start.problem.empty()) {
    on_own_stack([&] {
      const NoFork no_fork;
      start = start_cupti(*process, process, settings.cupti, settings.activity);
    });
  }
  state.session = start.session;
  state.cupti_decided = true;
  if (start.session == nullptr) return go_light(*process, start.problem);
  watch_exit();
  add_shared(process->header().tracer_startup_ns, now_ns() - begin_ns);
}

// Only this thread lives on, and any lock may have been held by one that does not. The child drops
// all that it inherited, and makes a capture of its own if it calls CUDA.
void after_fork_in_child() {
  NoFork::after_fork_in_child();
  forget_bus_errors_in_child();
  unloads_under_way = 0;
  const bool had_cupti = state.cupti_decided;
  if (Recorder* parents = state.recorder.load()) {
    parents->stop_collecting();
    parents->writer.disown();
  }
  forget_cupti_in_child();
  forget_counters_in_child();
  forget_window_in_child();
  forget_this_thread();
  const char* claimed_by = state.claimed_by;
  new (&state) Lifecycle;
  state.claimed_by = claimed_by;
  state.cupti_decided = had_cupti;
  if (had_cupti) state.inherited_problem = "the process was forked after CUDA had started";
}

void watch_forks() {
  static constinit std::atomic<bool> watching{false};
  if (watching.exchange(true)) return;
  pthread_atfork(NoFork::before_fork, NoFork::after_fork_in_parent, after_fork_in_child);
}

Recorder* create_recorder() {
  watch_forks();
  const Settings& settings = environment().settings;
  const std::lock_guard lock(state.recorder_mutex);
  if (state.recorder != nullptr || state.recorder_failed) return state.recorder;
  for (const std::string& complaint : settings.complaints) log(LogLevel::warn, complaint);
  trust_cycle_counter_if_stable();
  try {
    Recorder* process = nullptr;
    on_own_stack([&] { process = new Recorder(recorder_options(capture_folder())); });
    if (settings.mode == Mode::full) {
      process->fall_back_to_light(state.inherited_problem != nullptr
                                      ? state.inherited_problem
                                      : "the CUDA driver did not start");
    }
    if (settings.counters.on) process->writer.set_flag(flag_counters);
    state.recorder = process;
  } catch (const std::bad_alloc&) {
    state.recorder_failed = true;
    log(LogLevel::warn, "not tracing: no memory for the capture; lower CUTRACE_MAX_SIZE");
  }
  return state.recorder;
}

AttachAnswer attach(uint64_t token, const AttachRequest& request, bool forced) {
  Recorder* hooked = own_recorder();
  if (state.claimed_by != nullptr || state.inherited_problem != nullptr ||
      environment().settings.counters.on) {
    return AttachAnswer::cupti_taken;
  }
  const bool starts_full = environment().settings.mode == Mode::full && !state.cupti_decided;
  CuptiSession* session = state.session;
  const bool has_cupti = session != nullptr && cupti_hold(*session) == CuptiHold::whole;
  if (has_cupti || (hooked != nullptr && starts_full)) return AttachAnswer::busy;
  return open_window(token, request, forced, hooked);
}

void at_very_end(int status, void*) {
  settle_this_thread();
  shielded([&] {
    Recorder* process = own_recorder();
    if (process == nullptr) return;
    process->writer.check_file();
    process->set_exit_status(status);
    process->mark_exited();
    print_exit_summary(*process);
  });
}

[[gnu::constructor]] void on_load() {
  shielded([] {
    watch_forks();
    if (tracing_enabled() && is_preloaded()) pass_settings_on();
  });
}

// The destructors of the program's libraries run after this one, and may call CUDA. A handler that
// is registered now, for no library, runs after all of them.
[[gnu::destructor]] void on_unload() {
  const NoFork no_fork;
  if (on_exit(at_very_end, nullptr) != 0) at_very_end(0, nullptr);
}

}  // namespace

bool tracing_enabled() {
  bool enabled = false;
  shielded([&] { enabled = environment().settings.mode != Mode::off; });
  return enabled;
}

Recorder* process_recorder() {
  Recorder* process = state.recorder.load(std::memory_order_acquire);
  return process != nullptr || !tracing_enabled() ? process : create_recorder();
}

bool process_has_recorder() { return state.recorder != nullptr; }

void driver_started() {
  // The driver has read the variable by now, and does not look again.
  if (!state.driver_started.exchange(true) && state.recorder != nullptr && launches_block()) {
    state.recorder.load()->writer.set_flag(flag_launch_blocking);
  }
  start_full_mode();
}

void watch_exit() {
  const NoFork no_fork;
  std::atexit(on_exit_begun);
}

void context_created() {
  if (!state.has_context.exchange(true)) watch_exit();
}

bool process_has_context() { return state.has_context; }

std::string_view window_range() { return environment().settings.window.range; }

bool process_is_exiting() { return state.exiting; }

// No exit handler has run, so the capture is left cut short, and there is no summary.
void process_leaves_at_once(int status) noexcept {
  Recorder* process = own_recorder();
  if (process == nullptr) return;
  const bool may_hold_locks = inside_tracer;
  shielded([&] {
    CuptiSession* session = state.session.load();
    if (session != nullptr && !may_hold_locks) finish_cupti(*session, true);
    if (process->writer.is_own_file()) process->set_exit_status(status);
  });
}

void answer_attach_request(Recorder& process) {
  if (own_recorder() != &process || state.answering.exchange(true)) return;
  const NoCancellation no_cancellation;
  Control& control = process.header().control;
  const uint64_t token = load(control.request);
  const auto* request = process.writer.bytes().data() + attach_request_offset;
  AttachAnswer answer = AttachAnswer::no_thread;
  if (token != load(control.answered)) {
    shielded([&] {
      on_own_stack([&] {
        answer = attach(token, *reinterpret_cast<const AttachRequest*>(request),
                        load(control.forced) != 0);
      });
    });
    store(control.answer, answer);
    publish(control.answered, token);
  }
  state.answering = false;
}

void program_claims_cupti(const char* function) {
  const std::lock_guard lock(state.cupti_mutex);
  if (state.claimed_by == nullptr) state.claimed_by = function;
  hand_over_window();
  stop_counters();
  CuptiSession* session = state.session.exchange(nullptr);
  if (session != nullptr && hand_over_cupti(*session)) {
    go_light(*state.recorder, claim_reason(function));
  }
}

// The driver calls this from inside cuInit if the user has pointed CUDA_INJECTION64_PATH here,
// which reaches a program that gets past the hooks. The library never sets that variable itself:
// Nsight Compute refuses to start when it is set.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  shielded([] {
    if (tracing_enabled()) process_recorder();
    driver_started();
  });
  return 1;
}

// What a debugger calls, for `cutrace attach`, once it has loaded this library into a process.
extern "C" [[gnu::visibility("default")]] int cutrace_attach(uint64_t token, uint64_t duration_ns,
                                                             uint64_t max_size, const char* folder,
                                                             const char* cupti, int forced) {
  AttachAnswer answer = AttachAnswer::no_thread;
  shielded([&] {
    const auto request =
        std::make_unique<AttachRequest>(AttachRequest{duration_ns, max_size, {}, {}});
    std::string_view(folder).copy(request->folder, sizeof request->folder - 1);
    std::string_view(cupti).copy(request->cupti, sizeof request->cupti - 1);
    answer = attach(token, *request, forced != 0);
  });
  return static_cast<int>(answer);
}

// Without this, a program built with AddressSanitizer refuses to start under any preload.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}

// ThreadSanitizer cannot see how CUPTI passes buffers between threads, and would fail the program.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_suppressions() {
  return "race:libcupti.so";
}

}  // namespace cutrace
