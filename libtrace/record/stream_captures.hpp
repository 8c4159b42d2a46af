#pragma once

#include <atomic>

#include "record/repeats.hpp"

namespace cutrace {

// Counts the stream captures that are open. It errs high where one is abandoned, and knows nothing
// of one that began before it did.
class StreamCaptures {
 public:
  void begin() {
    ++open_;
    ++repeats_ended;
  }
  void end() {
    for (int open = open_; open > 0 && !open_.compare_exchange_weak(open, open - 1);) {
    }
  }
  bool any() const { return open_.load(std::memory_order_relaxed) > 0; }

 private:
  std::atomic<int> open_{0};
};

}  // namespace cutrace
