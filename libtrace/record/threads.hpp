#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "model/capture.hpp"
#include "record/call_gate.hpp"
#include "record/thread_recorder.hpp"

namespace cutrace {

struct LiveThread {
  uint32_t tid = 0;
  uintptr_t handle = 0;                      // its pthread_t; 0 if unknown
  const ThreadRecorder* recorder = nullptr;  // never destroyed, but it may pass to another thread
};

// The pthread_t of the process's first thread, which may make no CUDA call. 0 if unknown.
inline constinit std::atomic<uintptr_t> main_thread_handle{0};
void note_if_main_thread();

// The recorders of the program's threads, and what can be asked of them all.
class Threads {
 public:
  explicit Threads(Recorder& process) : process_(process) {}

  // On the thread itself.
  ThreadRecorder& acquire(uint32_t tid);
  void release(ThreadRecorder& thread);

  // Those that have a recorder now, and a number that changes whenever they do.
  std::vector<LiveThread> live();
  uint64_t changes() const { return changes_.load(std::memory_order_acquire); }

  // When the oldest call that is still open began, or UINT64_MAX.
  uint64_t oldest_open_call();
  std::vector<OpenCall> open_calls();
  uint64_t last_call_ns();
  // When a recorded call last ended on the calling thread, or on one that is gone.
  uint64_t last_return_here_or_on_ended_thread_ns();
  // What recording their calls has cost them so far.
  uint64_t recording_ns();
  bool any_other_in_hook();
  // Newest first.
  std::vector<Launch> unsynced_launches();

  CallGate gate;

 private:
  Recorder& process_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<ThreadRecorder>> threads_;
  std::vector<ThreadRecorder*> idle_threads_;
  std::vector<LiveThread> live_;
  std::atomic<uint64_t> changes_{0};
};

}  // namespace cutrace
