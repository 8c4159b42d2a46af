// Times a few of the program's launches and copies, with a CUDA event on each side.
//
// It calls the driver only from inside one of the program's own calls, about that call's stream and
// context. So neither can be gone, unless the program's call would have met the same fate.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <memory>

#include "format/event_ring.hpp"
#include "probe/context_events.hpp"
#include "probe/stream_crowd.hpp"

namespace cutrace {

// Safe from any thread, and never makes one wait for another that is timing its own work.
class StreamProbe {
 public:
  StreamProbe(EventRing& ring, Account& run) : events_(ring, run) {}

  void turn_on(ProbeBlock& block);
  // For good. It returns once no thread is in the driver for it, or after 100 ms.
  void turn_off();
  bool is_on() const { return is_on_.load(std::memory_order_relaxed); }
  // The driver's error that has turned it off, or 0.
  int error() const { return error_; }

  StreamCrowd& crowd() { return crowd_; }

  // Around a call that may end a context or begin a stream capture. It waits as `turn_off` does.
  void hold();
  void release() { --holds_; }
  // While it is held. 0 stands for any.
  void forget_context(uint64_t context);

  struct Turn {
    bool is_taken = false;  // so the thread must go on with `close` and `finish`, or `abandon`
    uint32_t next = 0;      // which submission of its kind is to ask again, from 1
  };
  // Just before the work is submitted to that stream. The program has `streams` of its own making.
  Turn open(ProbePace::Kind kind, uint64_t stream, size_t streams);
  // Just after.
  void close(uint64_t ready_ns);
  void finish(const ProbeEvent& work);
  void abandon();

  // Writes the events of the current context's work that is over by now.
  void read();
  // Whether that is worth the while of a thread that has waited for the GPU.
  bool has_news(uint64_t now) const { return now >= news_from_ns_.load(std::memory_order_relaxed); }

 private:
  class InDriver;

  struct Context {
    std::atomic<uint64_t> handle{0};  // 0 once it is gone
    uint64_t id = 0;
    std::unique_ptr<ContextEvents> events;
  };

  // A program's ThreadSanitizer sees this library's mutexes and allocations, but not its atomics.
  bool take() { return pthread_mutex_trylock(&taken_) == 0; }
  void give() { pthread_mutex_unlock(&taken_); }
  void await_driver() const;
  Context* current();
  void read(ContextEvents& events);
  void heed_errors(const ContextEvents& events);

  std::atomic<uint64_t> news_from_ns_{UINT64_MAX};
  std::atomic<bool> is_on_{false};
  std::atomic<int> error_{0};
  StreamCrowd crowd_;

  alignas(64) pthread_mutex_t taken_ = PTHREAD_MUTEX_INITIALIZER;
  std::atomic<bool> is_in_driver_{false};
  std::atomic<uint32_t> holds_{0}, holds_ever_{0};
  std::array<Context, no_device + 1> contexts_;

  // The rest is for the thread that has taken it.
  ProbeBlock* block_ = nullptr;
  EventWriter events_;
  ProbePace pace_;
  std::optional<EventPair> pair_;
  ContextEvents* pairs_context_ = nullptr;
  uint32_t holds_at_open_ = 0;
};

}  // namespace cutrace
