#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

#include "support/clock.hpp"
#include "support/own_thread.hpp"
#include "support/shielded.hpp"

namespace cutrace {

// A thread of the tracer's that works and sleeps by turns. It takes no lock, since _exit may stop
// it from a signal handler.
class PeriodicThread {
 public:
  // Returns 0, or the error.
  template <typename Work>
  int start(Work work) {
    pid_ = getpid();
    phase_ = running;
    const int error = start_own_thread([this, work] {
      shielded(work);
      phase_ = over;
      wake_all();
    });
    if (error != 0) phase_ = over;
    return error;
  }

  bool is_to_go_on() const { return phase_ == running; }
  bool is_over() const { return phase_ == over; }

  // On that thread. It ends early if the thread is to stop.
  void sleep(uint64_t longest_ns) { sleep_while(running, longest_ns); }

  void stop(uint64_t patience_ns) {
    if (pid_ != getpid()) return;
    uint32_t expected = running;
    if (phase_.compare_exchange_strong(expected, stopping)) wake_all();
    const uint64_t until_ns = now_ns() + patience_ns;
    for (uint64_t now = 0; phase_ == stopping && (now = now_ns()) < until_ns;) {
      sleep_while(stopping, until_ns - now);
    }
  }

  void forget_in_child() { phase_ = over; }

 private:
  enum Phase : uint32_t { over, running, stopping };

  void sleep_while(Phase phase, uint64_t longest_ns) {
    const timespec limit{static_cast<time_t>(longest_ns / 1'000'000'000),
                         static_cast<long>(longest_ns % 1'000'000'000)};
    syscall(SYS_futex, &phase_, FUTEX_WAIT_PRIVATE, phase, &limit);
  }
  void wake_all() { syscall(SYS_futex, &phase_, FUTEX_WAKE_PRIVATE, INT_MAX); }

  std::atomic<uint32_t> phase_{over};
  std::atomic<pid_t> pid_{0};
};

}  // namespace cutrace
