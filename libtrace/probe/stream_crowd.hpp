#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace cutrace {

// A GPU has a few queues. While they all have work, further streams share them, and an event behind
// one stream's kernel then holds up the others in its queue. This says when that may be about to
// happen. Safe from any thread.
class StreamCrowd {
 public:
  static constexpr size_t queues_of_gpu = 8;

  // From the collector, which learns of it only some time later.
  void set_in_use(size_t streams) { is_crowded_ = streams > queues_of_gpu; }

  // A thread is about to launch in a stream for the first time. If many others exist, they may be
  // next.
  void meet_stream(size_t created_and_live, bool is_threads_own, uint64_t now) {
    const bool many_exist = created_and_live >= queues_of_gpu;
    if (is_threads_own) ++threads_own_;
    if (many_exist) turns_to_skip_ = turns_after_meeting;
    if (++met_ > queues_of_gpu && (many_exist || is_threads_own)) {
      barred_until_ns_ = now + until_collector_ns;
    }
  }

  // Whether enough streams exist to fill the queues, at any moment and with no warning.
  bool could_gather(size_t created_and_live) const {
    return created_and_live >= queues_of_gpu || threads_own_ >= queues_of_gpu;
  }

  bool bars_timing(uint64_t now) const { return is_crowded_ || now < barred_until_ns_; }
  // For a submission that is due to be timed.
  bool skips_turn() {
    for (uint32_t left = turns_to_skip_; left > 0;) {
      if (turns_to_skip_.compare_exchange_weak(left, left - 1)) return true;
    }
    return false;
  }

 private:
  static constexpr uint64_t until_collector_ns = 500'000'000;
  static constexpr uint32_t turns_after_meeting = 4;

  std::atomic<bool> is_crowded_{false};
  std::atomic<uint32_t> turns_to_skip_{0};
  std::atomic<uint64_t> met_{0}, threads_own_{0}, barred_until_ns_{0};
};

}  // namespace cutrace
