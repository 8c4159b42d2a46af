#include "cupti/session.hpp"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <system_error>
#include <utility>

#include "cupti/activity.hpp"
#include "cupti/callbacks.hpp"
#include "record/driver_queries.hpp"
#include "record/wait_tracker.hpp"
#include "support/log.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {

using namespace std::chrono_literals;

class CuptiSession {
 public:
  CuptiSession(Recorder& process, const std::string& setting)
      : process_(process),
        api_(setting, driver_version()),
        callbacks_(api_, process),
        activity_(api_, process),
        tracker_(process) {}

  void start() {
    callbacks_.subscribe();
    try {
      activity_.enable();
      start_collector();
    } catch (const std::exception&) {
      release();
      throw;
    }
    store(process_.header().cupti_version, api_.version);
    log(LogLevel::info, "using " + api_.path);
    process_.start_collecting();
  }

  void release() {
    activity_.disable();
    callbacks_.unsubscribe();
  }

  void stop_collector(std::chrono::milliseconds patience) {
    const NoCancellation no_cancellation;
    std::unique_lock lock(mutex_);
    if (std::exchange(stopping_, true)) return;
    changed_.notify_all();
    if (!changed_.wait_for(lock, patience, [&] { return stopped_; })) {
      log(LogLevel::info, "gave up waiting for CUPTI's last records");
    }
  }

  Recorder& process() const { return process_; }

 private:
  // With every signal blocked, so that the program's signals go to its own threads.
  void start_collector() {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread{};
    const int error = pthread_create(
        &thread, nullptr,
        [](void* self) -> void* {
          static_cast<CuptiSession*>(self)->collect();
          return nullptr;
        },
        this);
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (error != 0) {
      throw CuptiUnavailable("cannot start a thread: " + std::generic_category().message(error) +
                             "; raise the limit on processes");
    }
    pthread_detach(thread);
  }

  void collect() {
    inside_tracer = true;
    pthread_setname_np(pthread_self(), "cutrace");
    std::unique_lock lock(mutex_);
    for (bool last = false; !last;) {
      last = changed_.wait_for(lock, 100ms, [&] { return stopping_; });
      lock.unlock();
      try {
        Activity::Batch batch = activity_.collect(last);
        tracker_.advance(batch.records, batch.complete_until_ns);
      } catch (const std::exception&) {
        add_shared(process_.losses().gpu_dropped, 1);  // out of memory
      }
      lock.lock();
    }
    stopped_ = true;
    changed_.notify_all();
  }

  Recorder& process_;
  CuptiApi api_;
  Callbacks callbacks_;
  Activity activity_;
  WaitTracker tracker_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopping_ = false, stopped_ = false;
};

CuptiStart start_cupti(Recorder& process, const std::string& setting) {
  // Kept even if starting fails half-way, since CUPTI may hold pointers into it.
  static constinit CuptiSession* session = nullptr;
  try {
    session = new CuptiSession(process, setting);
    session->start();
    return {session, ""};
  } catch (const CuptiUnavailable& problem) {
    return {nullptr, problem.what()};
  }
}

void finish_cupti(CuptiSession& session) { session.stop_collector(350ms); }

void hand_over_cupti(CuptiSession& session) {
  session.process().stop_collecting();
  session.stop_collector(10s);
  session.release();
}

void forget_cupti_in_child() { Activity::forget_in_child(); }

}  // namespace cutrace
