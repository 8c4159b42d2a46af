// A program can call CUDA before this library's constructor and after its destructor, so all state
// here is constant-initialised and never destroyed.
#include "session/session.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <new>

#include "record/call_flow.hpp"
#include "session/attach.hpp"
#include "session/debug_variables.hpp"
#include "session/environment.hpp"
#include "session/exit_summary.hpp"
#include "session/kept_lines.hpp"
#include "session/overtime.hpp"
#include "session/sources.hpp"
#include "support/clock.hpp"
#include "support/dynamic_linker.hpp"
#include "support/log.hpp"
#include "support/minus.hpp"
#include "support/no_fork.hpp"
#include "support/own_stack.hpp"
#include "support/own_thread.hpp"
#include "support/seccomp.hpp"
#include "support/shielded.hpp"

namespace cutrace {
namespace {

struct SessionState {
  std::mutex recorder_mutex;
  std::atomic<Recorder*> recorder{nullptr};
  std::atomic<bool> recorder_failed{false};

  std::mutex starting;                   // held while the sources that need the driver start
  std::atomic<bool> has_started{false};  // them, or found that it could not
  const char* claimed_by = nullptr;      // the CUPTI function that the program called
  const char* inherited_problem = nullptr;

  std::atomic<bool> driver_started{false};
  std::atomic<bool> has_context{false};
  std::atomic<bool> exiting{false};
  std::atomic<bool> answering{false};

  std::atomic<bool> has_prepared_exit{false};
  std::atomic<uint64_t> preparing_ns{0};
  std::atomic<const SummaryDraft*> summary{nullptr};
};

constinit SessionState state;

// Null in a child that was made without fork's handlers, and so shares its parent's file.
Recorder* own_recorder() {
  Recorder* process = state.recorder.load();
  return process != nullptr && process->pid == static_cast<uint32_t>(getpid()) ? process : nullptr;
}

std::string claim_reason(const char* function) {
  return std::string("the program uses CUPTI itself (") + function +
         "); run it without its profiler for GPU times";
}

// This can take a second, in which the program's other threads go on. So it comes before the
// destructors of the objects that they use.
void prepare_exit() {
  Recorder* process = own_recorder();
  if (process == nullptr || state.has_prepared_exit.exchange(true)) return;
  settle_this_thread();
  const uint64_t begin_ns = now_ns();
  process->writer.check_file();
  keep_lines(process->writer, process->writer);
  state.summary = new SummaryDraft(draft_exit_summary(*process, begin_ns));
  state.preparing_ns = now_ns() - begin_ns;
}

// Has the sources stopped before all the exit handlers that are registered by now, and so while
// CUDA is still whole.
void watch_exit() {
  const NoFork no_fork;
  std::atexit([] {
    shielded([] {
      state.exiting = true;
      forbid_attaches();
      stop_sources(StopReason::exit);
      end_attach_at_exit();
      prepare_exit();
    });
  });
}

// Only this thread lives on, and any lock may have been held by one that does not. The child drops
// all that it inherited, and makes a capture of its own if it calls CUDA.
void after_fork_in_child() {
  NoFork::after_fork_in_child();
  forget_bus_errors_in_child();
  forget_unusual_calls_in_child();
  unloads_under_way = 0;
  own_threads = 0;
  const bool had_started = state.has_started;
  if (Recorder* parents = state.recorder.load()) {
    parents->writer.disown();
    parents->coverage.stop_collecting();
  }
  forget_attach_in_child();
  stop_sources(StopReason::forked);
  forget_this_thread();
  note_if_main_thread();
  reshow_ranges_in_child();
  const char* claimed_by = state.claimed_by;
  new (&state) SessionState;
  state.claimed_by = claimed_by;
  state.has_started = had_started;
  if (had_started) state.inherited_problem = "the process was forked after CUDA had started";
}

Recorder* create_recorder(const Settings& settings) {
  const std::lock_guard lock(state.recorder_mutex);
  if (state.recorder != nullptr || state.recorder_failed) return state.recorder;
  for (const std::string& complaint : settings.complaints) log(LogLevel::warn, complaint);
  trust_cycle_counter_if_stable();
  try {
    Recorder* process = nullptr;
    on_own_stack([&] {
      check_seccomp_filter();
      process = new Recorder(recorder_options(capture_folder()));
    });
    if (settings.mode == Mode::full) {
      process->coverage.fall_back_to_light(process->account, state.inherited_problem != nullptr
                                                                 ? state.inherited_problem
                                                                 : "the CUDA driver did not start");
    }
    if (settings.counters) process->writer.set_flag(flag_counters);
    state.recorder = process;
    const NoFork no_fork;
    std::atexit([] { shielded(prepare_exit); });  // for a process that gets no context
  } catch (const std::bad_alloc&) {
    state.recorder_failed = true;
    log(LogLevel::warn, "not tracing: no memory for the capture; lower CUTRACE_MAX_SIZE");
  }
  return state.recorder;
}

bool has_sources_to_start(const Settings& settings) {
  return !state.has_started && std::ranges::any_of(sources, [&](const SourceRow& row) {
    return row.starts_at == StartsAt::driver_start && row.is_wanted(settings);
  });
}

void start_with_driver(const Settings& settings, Recorder& process) {
  constexpr uint64_t longest_wait_ns = 1'000'000'000;
  const uint64_t begin_ns = now_ns();
  // Another thread may be starting CUPTI, and need the dynamic linker's lock, which this one holds
  // if it is in a constructor. So the wait is bounded, and the hooks see its calls meanwhile.
  std::unique_lock lock(state.starting, std::defer_lock);
  while (!lock.try_lock() && now_ns() - begin_ns < longest_wait_ns) CallGate::pause();
  if (!lock || state.has_started) return;
  std::vector<SourceFailure> failures;
  on_own_stack([&] {
    const NoFork no_fork;
    failures =
        start_sources(StartsAt::driver_start,
                      {.settings = settings,
                       .recorder = &process,
                       .account = &process.account,
                       .other_tool = state.claimed_by != nullptr ? claim_reason(state.claimed_by)
                                                                 : other_tool()});
  });
  state.has_started = true;
  for (const auto& [row, reason] : failures) {
    if (row->uses_cupti) process.coverage.fall_back_to_light(process.account, reason);
    log(LogLevel::warn, row->without_it + (": " + reason));
  }
  if (!process.coverage.collecting() && !process.probe.is_on()) return;
  watch_exit();
  add_shared(process.account.header().tracer_startup_ns, now_ns() - begin_ns);
}

class Session final : public Host {
 public:
  const Settings& settings() override { return environment().settings; }

  Recorder* recorder() override {
    Recorder* process = recorder_if_made();
    return process != nullptr || settings().mode == Mode::off ? process
                                                              : create_recorder(settings());
  }
  Recorder* recorder_if_made() override { return state.recorder.load(std::memory_order_acquire); }

  void driver_started() override {
    Recorder* process = recorder();
    if (process == nullptr) return;
    // The driver has read the variable by now, and does not look again.
    if (!state.driver_started.exchange(true)) {
      if (launches_block()) process->writer.set_flag(flag_launch_blocking);
      note_debug_variables(process->writer);
    }
    if (has_sources_to_start(settings())) start_with_driver(settings(), *process);
  }

  void context_created() override {
    if (!state.has_context.exchange(true)) watch_exit();
  }
  bool has_context() override { return state.has_context; }
  bool is_exiting() override { return state.exiting; }

  void answer_attach_request() override {
    Recorder* process = own_recorder();
    if (process == nullptr || state.answering.exchange(true)) return;
    const NoCancellation no_cancellation;
    Control& control = process->writer.header().control;
    const uint64_t token = load(control.request);
    const auto* request = process->writer.bytes().data() + attach_request_offset;
    AttachAnswer answer = AttachAnswer::no_thread;
    if (token != load(control.answered)) {
      shielded([&] {
        on_own_stack([&] {
          answer = attach_to_session(token, *reinterpret_cast<const AttachRequest*>(request),
                                     load(control.forced) != 0);
        });
      });
      store(control.answer, answer);
      publish(control.answered, token);
    }
    state.answering = false;
  }

  void program_wants_cupti(const char* function) override {
    const std::lock_guard lock(state.starting);
    if (state.claimed_by == nullptr) state.claimed_by = function;
    forbid_attaches();
    stop_sources(StopReason::cupti_wanted, claim_reason(function));
  }
};

constinit Session session;

void set_exit_status(const Recorder& process, int status, uint64_t end_ns) {
  store(process.writer.header().exit_status, 1 + static_cast<uint32_t>(status & 0xff));
  store(process.writer.header().end_ns, end_ns);
}

}  // namespace

void begin_session() noexcept {
  static constinit std::atomic<bool> has_begun{false}, watches_forks{false};
  if (has_begun) return;
  shielded([] {
    current_host = &session;
    note_if_main_thread();
    if (!watches_forks.exchange(true)) {
      pthread_atfork(NoFork::before_fork, NoFork::after_fork_in_parent, after_fork_in_child);
    }
    if (session.settings().mode != Mode::off) check_seccomp_filter();
    start_sources(StartsAt::load, {session.settings()});
    has_begun = true;
  });
}

void end_session(int status) noexcept {
  Recorder* process = own_recorder();
  if (process == nullptr) return;
  begin_overtime(status);
  settle_this_thread();
  shielded([&] {
    process->writer.check_file();
    // The tracer's work at exit is no part of the run, but every call is.
    const uint64_t end_ns =
        std::max(now_ns() - state.preparing_ns, process->threads.last_call_ns());
    set_exit_status(*process, status, end_ns);
    process->account.mark_ended(end_ns);
    print_exit_summary(*process, state.summary);
  });
}

// No exit handler has run, so the capture is left cut short, and there is no summary.
void end_session_at_once(int status) noexcept {
  Recorder* process = own_recorder();
  if (process == nullptr) return;
  hold_if_in_overtime();
  const bool may_hold_locks = inside_tracer;
  shielded([&] {
    if (!may_hold_locks) stop_sources(StopReason::exit_in_a_hurry);
    if (process->writer.is_own_file()) set_exit_status(*process, status, now_ns());
  });
}

Standing standing_of_run() {
  Standing standing{};
  Recorder* process = own_recorder();
  if (process == nullptr || !process->totals.has_gpu_records()) {
    Standing::set(standing.path, session.settings().output.empty() ? "." : capture_folder());
    return standing;
  }
  process->writer.check_file();
  const uint64_t start_ns = load(process->writer.header().start_ns);
  standing.state = AttachState::recording;
  standing.elapsed_ns = minus(now_ns(), start_ns);
  standing.complete_ns = minus(process->coverage.complete_until_ns, start_ns);
  Standing::set(standing.path, process->writer.checked_path());
  return standing;
}

AttachAnswer attach_to_session(uint64_t token, const AttachRequest& request, bool forced) {
  const Settings& settings = session.settings();
  if (state.claimed_by != nullptr || state.inherited_problem != nullptr || settings.counters ||
      settings.kernel_lines) {
    return AttachAnswer::cupti_taken;
  }
  check_seccomp_filter();
  // Hooks that have yet to see a call will share this recorder.
  if (state.recorder == nullptr && is_preloaded()) session.recorder();
  Recorder* process = own_recorder();
  if (cupti_presence() == DataSource::Presence::active ||
      (process != nullptr && !state.has_started && settings.mode == Mode::full)) {
    return AttachAnswer::busy;
  }
  if (process != nullptr) process->writer.check_file();
  if (process != nullptr && process->writer.is_lost()) return AttachAnswer::capture_lost;
  if (process == nullptr) stop_sources(StopReason::not_preloaded);
  return begin_attach({token, request, forced, process, watch_exit});
}

}  // namespace cutrace
