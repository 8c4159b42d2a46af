#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "format/failure_layout.hpp"

namespace cutrace {

struct Recorder;
class ThreadRecorder;

// Notes the errors that end a run, with what explains them, before the program tidies that away.
// Safe from any thread.
class Failures {
 public:
  explicit Failures(Recorder& process) : process_(process) {}

  // The thread's open call has failed. `in_place` says that its stack is still the call's.
  void call_failed(ThreadRecorder& thread, int result, bool in_place);
  // The same for an allocation of device memory, while its arguments are at hand.
  void allocation_failed(ThreadRecorder& thread, uint64_t bytes);

  // `cache_bytes` is what PyTorch says that it has reserved, if it is the one that has given up.
  void ran_out(const FailedCall& failed, uint64_t bytes, std::optional<uint64_t> cache_bytes);

 private:
  void list_holders(OutOfMemoryBlock& block);

  Recorder& process_;
  std::atomic<bool> has_fault_{false};
  std::mutex mutex_;
  OutOfMemoryBlock* block_ = nullptr;
  uint64_t list_again_ns_ = 0;
};

}  // namespace cutrace
