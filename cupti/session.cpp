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
        callbacks_(api_, process),
        activity_(api_, process),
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
      if (why != Stop::hand_over || !callbacks_.is_subscribed()) return;
      hold_and_release();
      activity_.collect(true);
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
    if (callbacks_.is_subscribed()) return CuptiHold::whole;
    return stays_ ? CuptiHold::stays_started : CuptiHold::none;
  }

 private:
  void release() {
    process_.stop_collecting();
    activity_.disable();
    callbacks_.unsubscribe();
  }

  void start_collector() {
    if (const int error = start_own_thread([this] { collect(); })) {
      throw CuptiUnavailable("cannot start a thread: " + std::generic_category().message(error) +
                             "; raise the limit on processes");
    }
  }

  void take(GpuRecords batch) {
    std::erase_if(batch.work,
                  [&](const GpuEvent& work) { return callbacks_.came_too_late(work.correlation); });
    tracker_->advance(batch);
    watch_leak(batch);
  }

  // The last flush spoils the records of work that still runs, so that gets a second to finish.
  //
  // Records stay on until cuptiFinalize. In CUPTI 13, a graph that is launched between turning
  // them off and that call faults at its next launch, which ends the program's context.
  void let_work_finish() {
    process_.stop_collecting();
    callbacks_.close_window();
    const uint64_t closed_ns = now_ns();
    for (int tries = 0; tries < 100; ++tries) {
      GpuRecords batch = activity_.collect(false);
      const bool is_complete = batch.complete_until_ns >= closed_ns;
      take(std::move(batch));
      if (is_complete) return;
      std::this_thread::sleep_for(10ms);
    }
  }

  // Comes before the last flush, so that no buffer of ours is left for the program's own callback.
  void hold_and_release() {
    constexpr uint64_t longest_hold_ns = 1'000'000'000;
    activity_.disable_paging();
    hooked_.gate.hold_for(longest_hold_ns);
    // A launch is over in microseconds. A thread that stays longer is waiting, and does no harm.
    for (int tries = 0; tries < 50 && hooked_.any_thread_in_hook(); ++tries) CallGate::pause();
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

  // Before CUDA 12.6, starting CUPTI again after cuptiFinalize is reported to crash programs that
  // have graphs. Slower launches do them less harm.
  bool must_stay_started() const {
    constexpr uint32_t first_safe_version = 24;
    static constinit std::atomic<bool> has_graphs{false};  // by what any window has seen
    if (process_.works.has_graphs() || hooked_.works.has_graphs()) has_graphs = true;
    return has_graphs && api_.version < first_safe_version;
  }

  void collect() {
    std::unique_lock lock(mutex_);
    while (!stopped_) {
      changed_.wait_for(lock, 100ms, [&] { return stop_ != Stop::no; });
      const Stop stop = stop_;
      lock.unlock();
      try {
        if (stop == Stop::close_window) let_work_finish();
        stays_ = stop == Stop::close_window && must_stay_started();
        if (stop == Stop::hand_over || stays_) hold_and_release();
        take(activity_.collect(stop != Stop::no));
      } catch (const std::exception&) {
        add_shared(process_.losses().gpu_dropped, 1);  // out of memory
      }
      lock.lock();
      stopped_ = stop != Stop::no;
    }
    if (stop_ == Stop::close_window) {
      Activity::ignore_buffers();
      tracker_.reset();
    }
    callbacks_.finalize_at_next_call(stop_ == Stop::close_window && may_finalize_ && !stays_);
    changed_.notify_all();
  }

  Recorder& process_;
  Recorder& hooked_;
  CuptiApi api_;
  Callbacks callbacks_;
  Activity activity_;
  std::optional<WaitTracker> tracker_;
  ActivitySettings what_;
  uint64_t launches_ = 0;  // since the first graph
  std::atomic<bool> stays_{false};

  std::mutex mutex_;
  std::condition_variable changed_;
  Stop stop_ = Stop::no;
  bool stopped_ = false;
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

void forget_cupti_in_child() { Activity::ignore_buffers(); }

}  // namespace cutrace
