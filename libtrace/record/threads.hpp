#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "model/capture.hpp"
#include "record/call_gate.hpp"
#include "record/thread_recorder.hpp"

namespace cutrace {

// The recorders of the program's threads, and what can be asked of them all.
class Threads {
 public:
  explicit Threads(Recorder& process) : process_(process) {}

  ThreadRecorder& acquire(uint32_t tid);
  void release(ThreadRecorder& thread);

  // When the oldest call that is still open began, or UINT64_MAX.
  uint64_t oldest_open_call();
  std::vector<OpenCall> open_calls();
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
};

}  // namespace cutrace
