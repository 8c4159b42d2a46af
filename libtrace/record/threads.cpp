#include "record/threads.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace cutrace {

void note_if_main_thread() {
  if (syscall(SYS_gettid) == getpid()) main_thread_handle = pthread_self();
}

ThreadRecorder& Threads::acquire(uint32_t tid) {
  const std::lock_guard lock(mutex_);
  if (idle_threads_.empty()) {
    idle_threads_.reserve(threads_.size() + 1);  // so that releasing a thread cannot fail
    live_.reserve(threads_.size() + 1);
    idle_threads_.push_back(
        threads_.emplace_back(std::make_unique<ThreadRecorder>(process_)).get());
  }
  ThreadRecorder& thread = *idle_threads_.back();
  idle_threads_.pop_back();
  thread.pass_to(tid);
  live_.push_back({tid, pthread_self(), &thread});
  ++changes_;
  return thread;
}

void Threads::release(ThreadRecorder& thread) {
  thread.in_hook = false;  // a thread that was cancelled inside a call never left it
  thread.abandon();
  const std::lock_guard lock(mutex_);
  idle_threads_.push_back(&thread);
  std::erase_if(live_, [&](const LiveThread& live) { return live.recorder == &thread; });
  ++changes_;
}

std::vector<LiveThread> Threads::live() {
  const std::lock_guard lock(mutex_);
  return live_;
}

uint64_t Threads::oldest_open_call() {
  const std::lock_guard lock(mutex_);
  uint64_t oldest = UINT64_MAX;
  for (const auto& thread : threads_) oldest = std::min(oldest, thread->open_since());
  return oldest;
}

std::vector<OpenCall> Threads::open_calls() {
  std::vector<OpenCall> calls;
  const std::lock_guard lock(mutex_);
  for (const auto& thread : threads_) {
    const OpenCall open{thread->id(), thread->open_call(), thread->open_since()};
    if (open.call != 0 && open.start_ns != UINT64_MAX) calls.push_back(open);
  }
  return calls;
}

uint64_t Threads::last_call_ns() {
  const std::lock_guard lock(mutex_);
  uint64_t last_ns = 0;
  for (const auto& thread : threads_) last_ns = std::max(last_ns, thread->last_call_ns());
  return last_ns;
}

uint64_t Threads::last_return_here_or_on_ended_thread_ns() {
  const std::lock_guard lock(mutex_);
  uint64_t last_ns = 0;
  for (const auto* thread : idle_threads_) last_ns = std::max(last_ns, thread->last_return_ns());
  for (const LiveThread& live : live_) {
    if (live.handle == pthread_self()) last_ns = std::max(last_ns, live.recorder->last_return_ns());
  }
  return last_ns;
}

uint64_t Threads::recording_ns() {
  const std::lock_guard lock(mutex_);
  uint64_t sum_ns = 0;
  for (const auto& thread : threads_) sum_ns += thread->recording_ns();
  return sum_ns;
}

bool Threads::any_other_in_hook() {
  const auto own = static_cast<uint32_t>(syscall(SYS_gettid));
  const std::lock_guard lock(mutex_);
  return std::any_of(threads_.begin(), threads_.end(),
                     [&](const auto& thread) { return thread->in_hook && thread->id() != own; });
}

std::vector<Launch> Threads::unsynced_launches() {
  std::vector<Launch> launches;
  const std::lock_guard lock(mutex_);
  for (const auto& thread : threads_) thread->causes.recent.list(launches);
  for (const auto& thread : threads_) {
    std::erase_if(launches, [&](const Launch& launch) {
      return launch.time_ns <= thread->causes.marks.finished_until(launch);
    });
  }
  std::sort(launches.begin(), launches.end(),
            [](const Launch& a, const Launch& b) { return a.time_ns > b.time_ns; });
  return launches;
}

}  // namespace cutrace
