// Times a few of the program's launches and copies, with a CUDA event on each side.
//
// It records events only from inside one of the program's own calls, in that call's stream and
// context. So neither can be gone, unless the program's call would have met the same fate. A thread
// of the tracer's then watches them pass, and lets go of them before any context ends.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "format/event_ring.hpp"
#include "probe/context_events.hpp"

namespace cutrace {

// Safe from any thread, and never makes one wait for another that is timing its own work.
class StreamProbe {
 public:
  StreamProbe(EventRing& ring, Account& run) : writer_(run.writer), events_(ring, run) {}

  void turn_on(ProbeBlock& block);
  // For good. It returns once no thread is in the driver for it, or has had time enough to leave.
  void turn_off();
  bool is_on() const { return is_on_.load(std::memory_order_relaxed); }
  // The driver's error that has turned it off, or 0.
  int error() const { return error_; }

  // Around a call that may end a context or begin a stream capture. It waits as `turn_off` does.
  void hold(bool may_end_context);
  void release() { --holds_; }
  // While it is held. 0 stands for any.
  void forget_context(uint64_t context);

  struct Turn {
    bool is_taken = false;  // so the thread must go on with `close` and `finish`, or `abandon`
    uint32_t next = 0;      // which submission of its kind is to ask again, from 1
  };
  // Just before the work is submitted to that stream. See CudaEvent for `waits_in_queue`.
  Turn open(ProbePace::Kind kind, uint64_t stream, bool waits_in_queue);
  // Just after.
  void close(uint64_t ready_ns);
  void finish(const ProbeEvent& work);
  void abandon();
  // Just before work that waits in the queue comes right behind that of the timed call that began
  // at `start_ns`.
  void follow(uint64_t stream, uint64_t start_ns);

  // For a thread of the tracer's. Until the probe is off, it writes an event for each piece of
  // timed work that is over.
  void watch();

 private:
  class InDriver;

  struct Context {
    std::atomic<uint64_t> handle{0};  // 0 once it is gone
    uint64_t id = 0;
    std::unique_ptr<ContextEvents> events;
  };

  void await_driver() const;
  Context* current();
  uint64_t read_all();
  void heed_errors(const ContextEvents& events);

  std::atomic<bool> is_on_{false};
  std::atomic<int> error_{0};

  // A program's ThreadSanitizer sees this library's mutexes and allocations, but not its atomics.
  alignas(64) std::mutex taken_;
  std::condition_variable news_;
  std::atomic<uint32_t> patience_ms_{0};  // for the thread that is in the driver, or 0 if none is
  std::atomic<bool> may_have_lost_context_{false};
  std::atomic<uint32_t> holds_{0}, holds_ever_{0};
  std::array<Context, no_device + 1> contexts_;

  // The rest is for the thread that has taken it.
  ProbeBlock* block_ = nullptr;
  CaptureWriter& writer_;
  EventWriter events_;
  ProbePace pace_;
  std::optional<EventPair> pair_;
  ContextEvents* pairs_context_ = nullptr;
  uint32_t holds_at_open_ = 0;
};

}  // namespace cutrace
