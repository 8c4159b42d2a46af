#include "collect/probing.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>

#include "calls/error_names.hpp"
#include "collect/estimate_tracker.hpp"
#include "stacks/python_frames.hpp"
#include "support/clock.hpp"
#include "support/log.hpp"
#include "support/own_thread.hpp"
#include "support/seccomp.hpp"

namespace cutrace {

using namespace std::chrono_literals;

std::string probe_problem() {
  if (!is_address_space_limited()) return {};
  return "its threads would take 216 MiB of what ulimit -v allows; lift that, or trace in full "
         "mode";
}

namespace {

// Its thread never ends, since that would call the driver once more, perhaps while it shuts down.
[[noreturn]] void watch_events(StreamProbe& probe) {
  // Otherwise each of its pauses would last 50 µs longer.
  if (const UnusualCalls allowed; allowed) prctl(PR_SET_TIMERSLACK, 1000);
  probe.watch();
  for (;;) {
    usleep(250'000);
    exit_if_program_has_ended();
  }
}

}  // namespace

class ProbeSession {
 public:
  ProbeSession(Recorder& process, ProbeBlock& block)
      : process_(process), block_(block), tracker_(std::in_place, process, block) {}

  bool is_own() const { return process_.pid == static_cast<uint32_t>(getpid()); }

  void collect() {
    std::unique_lock lock(mutex_);
    for (auto pause = 100ms; tracker_;) {
      changed_.wait_for(lock, pause, [&] { return stop_at_ns_ != UINT64_MAX; });
      if (const int error = process_.probe.error(); error != 0) {
        end_early("CUDA gave " + error_name(Api::driver, error) +
                  " for one of its events; mend the program's first error");
      }
      const uint64_t stop_at_ns = stop_at_ns_;
      lock.unlock();
      try {
        if (stop_at_ns == UINT64_MAX) exit_if_program_has_ended();
        // A busy program's calls are taken more often, so that fewer are in memory at once.
        const size_t calls =
            tracker_->advance(std::min(now_ns(), stop_at_ns), stop_at_ns != UINT64_MAX);
        const bool is_busy = calls > 50 * static_cast<size_t>(pause.count());
        pause = is_busy ? 25ms : 100ms;
      } catch (const std::exception&) {
        add_shared(process_.account.losses().unattributed, 1);  // out of memory
      }
      lock.lock();
      if (stop_at_ns != UINT64_MAX) tracker_.reset();
    }
    changed_.notify_all();
  }

  void stop(std::string_view problem, std::chrono::milliseconds patience) {
    const NoCancellation no_cancellation;
    process_.probe.turn_off();
    std::unique_lock lock(mutex_);
    if (!problem.empty()) end_early(problem);
    stop_at_ns_ = std::min(stop_at_ns_, now_ns());
    changed_.notify_all();
    changed_.wait_for(lock, patience, [&] { return !tracker_; });
  }

 private:
  void end_early(std::string_view problem) {
    if (stop_at_ns_ != UINT64_MAX) return;
    stop_at_ns_ = now_ns();
    process_.writer.check_file();
    store(block_.stopped_ns, stop_at_ns_);
    publish(block_.problem, process_.writer.intern(problem, Need::essential));
  }

  Recorder& process_;
  ProbeBlock& block_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<EstimateTracker> tracker_;  // until it has stopped
  uint64_t stop_at_ns_ = UINT64_MAX;
};

// Its problems go into the capture, and are told where a budget is missed.
std::string Probing::start(const SourceSetup& setup) {
  Recorder& process = *setup.recorder;
  if (setup.late || process.coverage.starts() > 0) return {};
  const uint32_t samples_lines = process_runs_python() ? 1 : 0;
  auto* block = process.account.append<ProbeBlock>(
      Need::essential, [&](ProbeBlock& fresh) { fresh.samples_lines = samples_lines; });
  if (block == nullptr) return {};
  std::string problem = setup.other_tool.empty() ? probe_problem() : setup.other_tool;
  if (problem.empty()) {
    auto* session = new ProbeSession(process, *block);
    process.probe.turn_on(*block);
    int error = start_own_thread([&process] { watch_events(process.probe); });
    if (error == 0) error = start_own_thread([session] { session->collect(); });
    if (error != 0) {
      process.probe.turn_off();
      problem = "cannot start a thread: " + error_text(error) + "; raise the limit on processes";
      delete session;
    } else {
      process.writer.set_flag(flag_estimated);
      session_ = session;
    }
  }
  publish(block->problem, process.writer.intern(problem, Need::essential));
  return {};
}

void Probing::stop(StopReason reason, std::string_view explanation) {
  if (reason == StopReason::forked) session_ = nullptr;
  ProbeSession* session = session_;
  if (session == nullptr || !session->is_own()) return;
  if (reason == StopReason::exit || reason == StopReason::cupti_wanted) {
    session->stop(explanation, 10s);
  } else if (reason == StopReason::exit_in_a_hurry) {
    session->stop({}, 350ms);
  }
}

}  // namespace cutrace
