#pragma once

#include <unistd.h>

#include <atomic>

#include "support/clock.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {

// Holds the program's threads at the hooks while CUPTI is handed over or ended, so that no launch
// sees it half changed. A hold always ends by itself, so it cannot deadlock the program.
class CallGate {
 public:
  // `inside` is the calling thread's own flag. It stays set until the thread clears it.
  void pass(std::atomic<bool>& inside) const {
    for (;;) {
      inside.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      const uint64_t until_ns = until_ns_.load(std::memory_order_acquire);
      if (until_ns == 0 || now_ns() >= until_ns) [[likely]] {
        return;
      }
      inside.store(false, std::memory_order_release);
      pause();
    }
  }

  // The pause stands in for a fence on every call: after it, a thread that has not seen the hold
  // has long since shown its flag.
  void hold_for(uint64_t duration_ns) {
    until_ns_ = now_ns() + duration_ns;
    pause();
  }

  void open() { until_ns_ = 0; }

  [[gnu::cold, gnu::noinline]] static void pause() {
    const NoCancellation no_cancellation;
    usleep(1000);
  }

 private:
  std::atomic<uint64_t> until_ns_{0};
};

}  // namespace cutrace
