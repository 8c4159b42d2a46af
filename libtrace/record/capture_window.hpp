#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "format/account.hpp"

namespace cutrace {

// The window is open while all of the conditions that are set hold.
struct WindowSettings {
  std::string range;          // an NVTX range of this name is open, on any thread
  bool profiler_api = false;  // between cudaProfilerStart and cudaProfilerStop
  uint64_t delay_ns = 0;      // from the first CUDA call
  uint64_t duration_ns = 0;   // from the end of the delay
  bool never = false;         // kernels are being replayed, so no latency means anything
};

// How many ranges of that name are open. They can open before there is a recorder.
inline constinit std::atomic<int> open_window_ranges{0};

// The part of the run in which calls are counted. The ledger takes no notice of it.
class CaptureWindow {
 public:
  CaptureWindow(Account& run, const WindowSettings& settings);

  bool is_limited() const { return limited_; }

  // For a call that begins now.
  bool contains(uint64_t now) const {
    return !limited_ || (open_.load(std::memory_order_relaxed) && in_time(now));
  }

  // For a moment in the last few thousand times that it was open.
  bool contained(uint64_t time_ns);

  // The stretches in which it has been open since then. None unless it is limited.
  std::vector<std::pair<uint64_t, uint64_t>> open_since(uint64_t time_ns);

  // Call it after changing `open_window_ranges`.
  void update();
  void set_profiling(bool on);

  // GPU work belongs to the window if the call that submitted it does, whenever it runs.
  void note_call(uint32_t correlation, bool inside);
  bool had_call(uint32_t correlation) const;

 private:
  bool in_time(uint64_t time_ns) const { return from_ns_ <= time_ns && time_ns < until_ns_; }

  void begin_span(uint64_t now);

  Account& run_;
  WindowState& state_;
  const bool never_, by_range_, by_profiler_, limited_;
  const uint64_t from_ns_, until_ns_;
  std::atomic<bool> open_{false}, profiling_{false};
  std::vector<std::atomic<uint64_t>> calls_;  // a bit for each recent correlation id
  std::mutex mutex_;
  std::deque<std::pair<uint64_t, uint64_t>> spans_;
  SpanBlock* open_span_ = nullptr;
  size_t spans_written_ = 0;
};

}  // namespace cutrace
