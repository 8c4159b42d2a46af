#include "session/attached_window.hpp"

#include <unistd.h>

#include <atomic>
#include <cstring>
#include <exception>
#include <mutex>
#include <new>

#include "cupti/session.hpp"
#include "record/process.hpp"
#include "session/environment.hpp"
#include "support/clock.hpp"
#include "support/no_fork.hpp"
#include "support/own_thread.hpp"

namespace cutrace {
namespace {

constexpr useconds_t poll_us = 20'000;
constexpr uint64_t longest_window_ns = uint64_t{24} * 3600 * 1'000'000'000;

// A window's recorder and session are never destroyed, since a thread may be in a late callback.
struct WindowInUse {
  std::atomic<bool> taken{false};
  std::mutex starting;
  bool forbidden = false;  // under `starting`: the process is exiting, or has CUPTI itself
  std::atomic<Recorder*> recorder{nullptr};
  std::atomic<CuptiSession*> session{nullptr};
};

constinit WindowInUse in_use;

struct WindowPlan {
  uint64_t token, duration_ns, max_size;
  std::string folder, cupti;
  bool forced;
  Recorder* hooked;
};

// Graphs that are timed whole cannot be undone, and paging takes 2 s to turn off.
CuptiStart start_window(Recorder& window, const WindowPlan& plan) {
  const std::lock_guard lock(in_use.starting);
  if (in_use.forbidden)
    return {nullptr, "the program is exiting, or has begun to use CUPTI itself"};
  if (std::string problem = other_tool(); !problem.empty()) return {nullptr, problem};
  const NoFork no_fork;
  CuptiStart start = start_cupti(window, plan.hooked,
                                 plan.cupti.empty() ? environment().settings.cupti : plan.cupti,
                                 {GraphTracing::nodes, false, plan.forced});
  in_use.session = start.session;
  if (start.session != nullptr) watch_exit();
  return start;
}

void record_window(Recorder& window, const WindowPlan& plan) {
  Control& control = window.header().control;
  if (launches_block()) window.writer.set_flag(flag_launch_blocking);
  publish(control.state, AttachState::starting);
  publish(control.token, plan.token);
  const auto [session, problem] = start_window(window, plan);
  if (session == nullptr) {
    window.fall_back_to_light(problem);
    window.mark_exited();
    return publish(control.state, AttachState::failed);
  }
  publish(control.state, AttachState::recording);
  const uint64_t until_ns = now_ns() + plan.duration_ns;
  while (now_ns() < until_ns && load(control.close_now) == 0 && window.collecting())
    usleep(poll_us);
  const uint64_t end_ns = now_ns();
  close_cupti_window(*session);
  window.writer.check_file();
  store(window.header().end_ns, end_ns);
  window.writer.set_flag(flag_exited);
  publish(control.state, AttachState::closed);
  while (cupti_hold(*session) == CuptiHold::whole) usleep(poll_us);
  const bool stays = cupti_hold(*session) == CuptiHold::stays_started;
  publish(control.state, stays ? AttachState::cupti_stays : AttachState::released);
}

void run_window(const WindowPlan& plan) {
  try {
    if (plan.hooked == nullptr) trust_cycle_counter_if_stable();
    RecorderOptions options = recorder_options(plan.folder);
    if (plan.max_size != 0) options.capacity = plan.max_size;
    options.attached = true;
    options.window = {};
    in_use.recorder = new Recorder(options);
    unblock_bus_errors();  // this may be the process's first capture
    record_window(*in_use.recorder, plan);
  } catch (const std::exception&) {
    log(LogLevel::warn, "no memory for an attached window; give it a smaller --max-size");
  }
  const std::lock_guard lock(in_use.starting);
  in_use.session = nullptr;
  if (Recorder* window = in_use.recorder.exchange(nullptr)) window->close();
  in_use.taken = false;
}

template <size_t Size>
std::string text_in(const char (&field)[Size]) {
  return {field, strnlen(field, Size)};
}

// The window's thread may need the dynamic linker's lock, which the caller holds if it is in a
// constructor. So the wait for it is bounded.
template <typename Step>
void forbid_windows(Step step) {
  std::unique_lock lock(in_use.starting, std::defer_lock);
  for (int tries = 0; tries < 1000 && !lock.try_lock(); ++tries) CallGate::pause();
  if (!lock) return;
  in_use.forbidden = true;
  if (CuptiSession* session = in_use.session) step(*session, *in_use.recorder);
}

}  // namespace

AttachAnswer open_window(uint64_t token, const AttachRequest& request, bool forced,
                         Recorder* hooked) {
  const WindowPlan plan{token,
                        std::min(request.duration_ns, longest_window_ns),
                        request.max_size,
                        text_in(request.folder),
                        text_in(request.cupti),
                        forced,
                        hooked};
  if (!plan.folder.starts_with('/') || access(plan.folder.c_str(), W_OK | X_OK) != 0) {
    return AttachAnswer::bad_folder;
  }
  if (in_use.taken.exchange(true)) return AttachAnswer::busy;
  if (start_own_thread([plan] { run_window(plan); }) == 0) return AttachAnswer::accepted;
  in_use.taken = false;
  return AttachAnswer::no_thread;
}

void end_window_at_exit() {
  forbid_windows([](CuptiSession& session, Recorder& window) {
    if (window.pid != static_cast<uint32_t>(getpid())) return;
    finish_cupti(session);
    if ((load(window.header().flags) & flag_exited) == 0) window.mark_exited();
  });
}

void hand_over_window() {
  forbid_windows([](CuptiSession& session, Recorder&) { hand_over_cupti(session); });
}

void forget_window_in_child() {
  if (Recorder* parents = in_use.recorder) {
    parents->stop_collecting();
    parents->writer.disown();
  }
  new (&in_use) WindowInUse;
}

}  // namespace cutrace
