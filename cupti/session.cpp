#include "cupti/session.hpp"

#include <chrono>
#include <condition_variable>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "cupti/activity.hpp"
#include "cupti/callbacks.hpp"
#include "record/driver_queries.hpp"
#include "record/wait_tracker.hpp"
#include "support/clock.hpp"
#include "support/log.hpp"
#include "support/own_thread.hpp"

namespace cutrace {

using namespace std::chrono_literals;

// After start(), only the collector thread changes CUPTI's state, until it has stopped.
class CuptiSession {
 public:
  enum class Stop { no, at_exit, hand_over, close_window };

  CuptiSession(Recorder& process, Recorder& hooked, const std::string& setting,
               const ActivitySettings& what)
      : process_(process),
        hooked_(hooked),
        api_(setting, driver_version()),
        activity_(api_, process),
        window_end_(activity_, &hooked != &process ? &hooked : nullptr),
        callbacks_(api_, process, window_end_),
        tracker_(std::in_place, process),
        what_(what) {}

  void start() {
    callbacks_.subscribe();
    try {
      activity_.enable(what_);
      start_collector();
    } catch (const CuptiUnavailable&) {
      release();
      throw;
    }
    store(process_.header().cupti_version, api_.version);
    log(LogLevel::info, "using " + api_.path);
    if (process_.is_attached_window()) process_.writer.start_clock();
    process_.start_collecting();
  }

  void stop(Stop why, std::chrono::milliseconds patience) {
    const NoCancellation no_cancellation;
    std::unique_lock lock(mutex_);
    const auto has_stopped = [&] { return stopped_; };
    if (why != Stop::close_window) {
      may_finalize_ = false;
      callbacks_.finalize_at_next_call(false);
    }
    if (stop_ != Stop::no) {
      if (why == Stop::at_exit || !changed_.wait_for(lock, patience, has_stopped)) return;
      if (why == Stop::hand_over) leave_started();
      return;
    }
    stop_ = why;
    changed_.notify_all();
    changed_.wait_for(lock, patience, has_stopped);
    // Only a thread that is inside a call can block the flush. With none, the machine is just slow.
    for (int tries = 0; tries < 100 && process_.oldest_open_call() == UINT64_MAX; ++tries) {
      if (changed_.wait_for(lock, 100ms, has_stopped)) break;
    }
    if (!stopped_) log(LogLevel::info, "gave up waiting for CUPTI's last records");
  }

  CuptiHold hold() {
    const std::lock_guard lock(mutex_);
    if (stopped_ && may_finalize_ && WindowEnd::is_forbidden()) stays_ |= leave_started();
    if (callbacks_.is_subscribed()) return CuptiHold::whole;
    return stays_ ? CuptiHold::stays_started : CuptiHold::none;
  }

 private:
  void release() {
    process_.stop_collecting();
    activity_.disable();
    window_end_.records_were_turned_off();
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

  void start_collector() {
    if (const int error = start_own_thread([this] { collect(); })) {
      throw CuptiUnavailable("cannot start a thread: " + std::generic_category().message(error) +
                             "; raise the limit on processes");
    }
  }

  void take(GpuRecords batch) {
    std::erase_if(batch.work, [&](const GpuEvent& work) {
      return window_end_.came_too_late(work.correlation);
    });
    tracker_->advance(batch);
    watch_leak(batch);
  }

  // A forced flush spoils the records of work that still runs, and loses track of that work. So the
  // window's work gets a second to finish.
  void close_window() {
    process_.stop_collecting();
    window_end_.close();
    const uint64_t closed_ns = now_ns();
    for (int tries = 0; tries < 100; ++tries) {
      GpuRecords batch = activity_.collect(false);
      const bool is_complete = batch.complete_until_ns >= closed_ns;
      take(std::move(batch));
      if (is_complete) return take({.complete_until_ns = UINT64_MAX});
      std::this_thread::sleep_for(10ms);
    }
    window_end_.work_still_runs();
    take(activity_.collect(true));
  }

  // Comes before the last flush, so that no buffer of ours is left for the program's own callback.
  void hold_and_release() {
    constexpr uint64_t longest_hold_ns = 1'000'000'000;
    activity_.disable_paging();
    hooked_.gate.hold_for(longest_hold_ns);
    // A launch is over in microseconds. A thread that stays longer is waiting, and does no harm.
    for (int tries = 0; tries < 50 && hooked_.any_other_thread_in_hook(); ++tries)
      CallGate::pause();
    release();
    hooked_.gate.open();
  }

  // CUPTI loses 32 bytes at each ordinary launch by a thread that has used a graph, and nothing
  // that is safe stops it. All that can be done is to say so before it matters.
  void watch_leak(const GpuRecords& batch) {
    constexpr uint64_t launches_in_256_mib = uint64_t{8} << 20;
    if (!process_.works.has_graphs() || launches_ >= launches_in_256_mib) return;
    for (const GpuEvent& work : batch.work) launches_ += work.kind == WorkKind::kernel ? 1 : 0;
    if (launches_ < launches_in_256_mib) return;
    log(LogLevel::warn,
        "CUPTI leaks 32 bytes for each launch by a thread that has used a graph, which may come to "
        "256 MiB by now; use CUTRACE_MODE=light for long runs");
  }

  void keep_old_cupti_under_graphs() const {
    if (api_.version >= first_cupti_safe_under_graphs) return;
    if (process_.works.has_graphs() || hooked_.works.has_graphs()) WindowEnd::forbid();
  }

  void collect() {
    std::unique_lock lock(mutex_);
    while (!stopped_) {
      changed_.wait_for(lock, 100ms, [&] { return stop_ != Stop::no; });
      const Stop stop = stop_;
      lock.unlock();
      try {
        if (stop == Stop::hand_over) hold_and_release();
        stop == Stop::close_window ? close_window() : take(activity_.collect(stop != Stop::no));
      } catch (const std::exception&) {
        add_shared(process_.losses().gpu_dropped, 1);  // out of memory
      }
      lock.lock();
      stopped_ = stop != Stop::no;
    }
    if (stop_ == Stop::close_window) {
      activity_.discard_records();
      tracker_.reset();
      keep_old_cupti_under_graphs();
      callbacks_.finalize_at_next_call(may_finalize_);
    }
    changed_.notify_all();
  }

  Recorder& process_;
  Recorder& hooked_;
  CuptiApi api_;
  Activity activity_;
  WindowEnd window_end_;
  Callbacks callbacks_;
  std::optional<WaitTracker> tracker_;
  ActivitySettings what_;
  uint64_t launches_ = 0;  // since the first graph

  std::mutex mutex_;
  std::condition_variable changed_;
  Stop stop_ = Stop::no;
  bool stopped_ = false, stays_ = false;
  bool may_finalize_ = true;  // not at exit, nor once the program wants CUPTI
};

CuptiStart start_cupti(Recorder& process, Recorder& hooked, const std::string& setting,
                       const ActivitySettings& what) {
  // Kept even if starting fails half-way, since CUPTI may hold pointers into it.
  static constinit CuptiSession* session = nullptr;
  try {
    session = new CuptiSession(process, hooked, setting, what);
    session->start();
    return {session, ""};
  } catch (const CuptiUnavailable& problem) {
    return {nullptr, problem.what()};
  }
}

void finish_cupti(CuptiSession& session) { session.stop(CuptiSession::Stop::at_exit, 350ms); }

void hand_over_cupti(CuptiSession& session) { session.stop(CuptiSession::Stop::hand_over, 60s); }

void close_cupti_window(CuptiSession& session) {
  session.stop(CuptiSession::Stop::close_window, 3s);
}

CuptiHold cupti_hold(CuptiSession& session) { return session.hold(); }

void forget_cupti_in_child() { Activity::forget_in_child(); }

}  // namespace cutrace
