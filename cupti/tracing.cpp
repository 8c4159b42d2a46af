#include "cupti/tracing.hpp"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "calls/driver_queries.hpp"
#include "collect/wait_tracker.hpp"
#include "cupti/activity.hpp"
#include "cupti/callbacks.hpp"
#include "support/clock.hpp"
#include "support/log.hpp"
#include "support/own_thread.hpp"

namespace cutrace {

using namespace std::chrono_literals;

// After start(), only the collector thread changes CUPTI's state, until it has stopped.
class CuptiSession {
 public:
  using Presence = DataSource::Presence;
  enum class Stop { no, at_exit, hand_over, end };

  CuptiSession(Recorder& process, Account& account, const std::string& setting,
               const ActivitySettings& what)
      : process_(process),
        account_(account),
        hooked_(process.begins_late ? nullptr : &process),
        api_(setting, driver_version()),
        activity_(api_, process, account, what.late),
        finalizer_(activity_, {hooked_, what.graphs == GraphTracing::nodes && !is_old(),
                               what.late && !what.forced}),
        leak_(what.graphs),
        callbacks_(api_, process, activity_, finalizer_, leak_, what.late),
        tracker_(std::in_place, process, account),
        what_(what) {}

  bool is_late() const { return what_.late; }
  // False in a child that was made without fork's handlers.
  bool is_own() const { return process_.pid == static_cast<uint32_t>(getpid()); }

  void go_light(std::string_view reason) {
    process_.coverage.fall_back_to_light(account_, reason);
    log(LogLevel::warn, "tracing in light mode: " + std::string(reason));
  }

  void start() {
    if (what_.late && !what_.forced && is_old() &&
        (hooked_ == nullptr || hooked_->works.has_graphs())) {
      throw CuptiUnavailable(
          std::string("its CUPTI is older than 12.6, and cannot be ended safely under the graphs "
                      "that it ") +
          (hooked_ != nullptr ? "uses" : "may use") +
          "; restart it with cutrace run, or add --force and accept slower launches until it "
          "exits");
    }
    callbacks_.subscribe();
    try {
      activity_.take_buffers();
      // A thread that is inside a graph's launch already has had no callback.
      if (what_.late && hooked_ == nullptr && !what_.forced) std::this_thread::sleep_for(100ms);
      finalizer_.turn_records_on([this] { activity_.enable(what_); });
      start_collector();
    } catch (const CuptiUnavailable&) {
      release();
      throw;
    }
    store(account_.header().cupti_version, api_.version);
    log(LogLevel::info, "using " + api_.path);
    if (what_.late) CaptureWriter::start_clock(account_.header());
    process_.coverage.start_collecting(account_);
    if (finalizer_.has_stopped_at_graph()) process_.coverage.stop_collecting();
    const std::lock_guard lock(mutex_);
    started_ = true;
  }

  // True if this is what stopped it.
  bool stop(Stop why, std::chrono::milliseconds patience, bool waits_for_slow_machine = true) {
    const NoCancellation no_cancellation;
    std::unique_lock lock(mutex_);
    const auto has_stopped = [&] { return stopped_; };
    if (why != Stop::end) {
      may_finalize_ = false;
      callbacks_.finalize_at_next_call(false);
    }
    if (stop_ == Stop::at_exit && why == Stop::at_exit) return false;
    if (stop_ != Stop::no) {
      if (changed_.wait_for(lock, patience, has_stopped) && why == Stop::hand_over) leave_started();
      return false;
    }
    stop_ = why;
    told_to_stop_ns_ = now_ns();
    changed_.notify_all();
    changed_.wait_for(lock, patience, has_stopped);
    // Only a thread that is inside a call can block the flush. With none, the machine is just slow.
    for (int tries = 0;
         tries < 100 && waits_for_slow_machine && process_.threads.oldest_open_call() == UINT64_MAX;
         ++tries) {
      if (changed_.wait_for(lock, 100ms, has_stopped)) break;
    }
    return true;
  }

  Presence presence() {
    const std::lock_guard lock(mutex_);
    if (stopped_) give_up_finalizing_if_forbidden();
    if (!stopped_ || callbacks_.is_subscribed()) return Presence::active;
    return stays_ ? Presence::idle : Presence::none;
  }

 private:
  bool is_old() const { return api_.version < first_cupti_safe_under_graphs; }

  void release() {
    process_.coverage.stop_collecting();
    finalizer_.turn_records_off();
    callbacks_.unsubscribe();
  }

  // In place of finalising, once the collector has stopped. False if it is too late.
  bool leave_started() {
    callbacks_.finalize_at_next_call(false);
    if (!callbacks_.is_subscribed()) return false;
    hold_and_release();
    activity_.collect(true);
    return true;
  }

  void give_up_finalizing_if_forbidden() {
    if (may_finalize_ && Finalizer::is_forbidden()) stays_ |= leave_started();
  }

  void start_collector() {
    if (const int error = start_own_thread([this] { collect(); })) {
      throw CuptiUnavailable("cannot start a thread: " + error_text(error) +
                             "; raise the limit on processes");
    }
  }

  void take(GpuRecords batch) {
    // At once, since a thread that still awaits an exit callback loses its next calls.
    if (activity_.has_ended()) process_.coverage.stop_collecting();
    std::erase_if(batch.work,
                  [&](const GpuEvent& work) { return callbacks_.came_too_late(work.correlation); });
    // A busy program's records are taken more often, so that fewer are in memory at once.
    const bool is_busy = batch.work.size() > 200 * static_cast<size_t>(pause_.count());
    pause_ = is_busy ? 25ms : 100ms;
    batch.stopped_ns = told_to_stop_ns_;
    tracker_->advance(batch);
  }

  // The work submitted so far gets a second to finish. A forced flush would lose track of the rest.
  void take_last_records() {
    process_.coverage.stop_collecting();
    const bool must_keep_track = !activity_.has_ended() && finalizer_.close();
    const uint64_t closed_ns = now_ns();
    told_to_stop_ns_ = std::min<uint64_t>(told_to_stop_ns_, closed_ns);
    bool is_complete = false;
    for (int tries = 0; tries < 100 && !is_complete; ++tries) {
      if (tries > 0) std::this_thread::sleep_for(10ms);
      GpuRecords batch = activity_.collect(false);
      is_complete = batch.complete_until_ns >= closed_ns || activity_.has_ended();
      take(std::move(batch));
    }
    take(is_complete || must_keep_track ? GpuRecords{.complete_until_ns = UINT64_MAX}
                                        : activity_.collect(true));
    activity_.discard_records();
    // Otherwise cuptiFinalize would hold the program for the 2 s that this takes.
    if (what_.paging && !activity_.has_ended()) activity_.disable_paging();
  }

  // Comes before the last flush, so that no buffer of ours is left for the program's own callback.
  void hold_and_release() {
    constexpr uint64_t longest_hold_ns = 1'000'000'000;
    activity_.disable_paging();
    if (hooked_ == nullptr) return release();
    hooked_->threads.gate.hold_for(longest_hold_ns);
    // A launch is over in microseconds. A thread that stays longer is waiting, and does no harm.
    for (int tries = 0; tries < 50 && hooked_->threads.any_other_in_hook(); ++tries)
      CallGate::pause();
    release();
    hooked_->threads.gate.open();
  }

  // Why CUPTI cannot go on, with the fix, or "".
  std::string trouble() {
    if (activity_.has_ended()) {
      return "CUPTI ended itself after an error (" + api_.name_of(activity_.end()) +
             "); leave more memory free, or set CUTRACE_CUPTI to another libcupti";
    }
    if (activity_.has_stopped_timing()) {
      return "CUPTI has stopped giving times for GPU work; record a shorter run for those";
    }
    if (!leak_.has_reached_limit(api_.version)) return {};
    const std::string leak = "CUPTI leaks 32 bytes a launch in a program that uses graphs";
    if (finalizer_.can_end_unnoticed()) {
      return leak + ", so it was ended at 48 MiB; use cutrace attach for more GPU times";
    }
    if (!std::exchange(warned_of_leak_, true)) {
      log(LogLevel::warn,
          leak + ", and cannot be ended, since " +
              (what_.graphs == GraphTracing::whole ? "CUTRACE_GRAPHS is whole"
                                                   : "the program's graphs bypass LD_PRELOAD"));
    }
    return {};
  }

  // Returns whether the session must end before it is asked to.
  bool gives_up() {
    Control& control = account_.header().control;
    if (finalizer_.has_stopped_at_graph()) {
      publish(control.stop, AttachStop::graphs);
      return true;
    }
    const std::string reason = trouble();
    if (reason.empty()) return false;
    if (what_.late) {
      store(account_.header().mode_reason, process_.writer.intern(reason, Need::essential));
      publish(control.stop, AttachStop::cupti);
    } else {
      go_light(reason);
    }
    return true;
  }

  void collect() {
    std::unique_lock lock(mutex_);
    while (!stopped_) {
      changed_.wait_for(lock, pause_, [&] { return stop_ != Stop::no; });
      if (!started_) continue;  // no one can ask it to stop before then
      Stop stop = stop_;
      lock.unlock();
      try {
        process_.writer.check_file();
        if (stop == Stop::no) exit_if_program_has_ended();
        if (stop == Stop::hand_over) hold_and_release();
        if (stop != Stop::end) take(activity_.collect(stop != Stop::no));
        const bool asks = stop == Stop::no || stop == Stop::end || activity_.has_ended();
        if (asks && !gave_up_) gave_up_ = gives_up();
        if (gave_up_ && stop == Stop::no) stop = begin_to_end();
        if (stop == Stop::end) take_last_records();
      } catch (const std::exception&) {
        add_shared(account_.losses().gpu_dropped, 1);  // out of memory
      }
      lock.lock();
      stopped_ = stop != Stop::no;
    }
    if (stop_ == Stop::end) {
      tracker_->finish();
      tracker_.reset();
      callbacks_.finalize_at_next_call(may_finalize_);
      give_up_finalizing_if_forbidden();
    }
    changed_.notify_all();
  }

  // Unless it has just been asked to stop for another reason, which is then taken up next.
  Stop begin_to_end() {
    const std::lock_guard lock(mutex_);
    return stop_ == Stop::no ? stop_ = Stop::end : Stop::no;
  }

  Recorder& process_;
  Account& account_;
  Recorder* const hooked_;  // the same, if the process has hooks
  CuptiApi api_;
  Activity activity_;
  Finalizer finalizer_;
  GraphLeak leak_;
  Callbacks callbacks_;
  std::optional<WaitTracker> tracker_;
  ActivitySettings what_;
  std::chrono::milliseconds pause_ = 100ms;
  std::atomic<uint64_t> told_to_stop_ns_{UINT64_MAX};
  bool warned_of_leak_ = false, gave_up_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  Stop stop_ = Stop::no;
  bool started_ = false, stopped_ = false, stays_ = false;
  bool may_finalize_ = true;  // not at exit, nor once the program wants CUPTI
};

std::string CuptiTracing::start(const SourceSetup& setup) {
  // Kept even if starting fails half-way, since CUPTI may hold pointers into it.
  static constinit CuptiSession* session = nullptr;
  try {
    session =
        new CuptiSession(*setup.recorder, *setup.account, setup.settings.cupti,
                         {setup.settings.graphs, setup.settings.paging, setup.late, setup.forced});
    session->start();
    latest_ = session;
    return {};
  } catch (const CuptiUnavailable& problem) {
    return problem.what();
  }
}

void CuptiTracing::stop(StopReason reason, std::string_view explanation) {
  using Stop = CuptiSession::Stop;
  if (reason == StopReason::forked) {
    latest_ = nullptr;
    return Activity::forget_in_child();
  }
  CuptiSession* session = latest_;
  if (session == nullptr || !session->is_own()) return;
  if (reason == StopReason::exit || reason == StopReason::exit_in_a_hurry) {
    session->stop(Stop::at_exit, 350ms, reason == StopReason::exit);
  } else if (reason == StopReason::cupti_wanted) {
    if (session->stop(Stop::hand_over, 60s) && !session->is_late()) session->go_light(explanation);
  } else if (reason == StopReason::attach_over && session->is_late()) {
    session->stop(Stop::end, 3s);
  }
}

DataSource::Presence CuptiTracing::presence() {
  CuptiSession* session = latest_;
  return session != nullptr ? session->presence() : Presence::none;
}

}  // namespace cutrace
