#pragma once

#include <algorithm>
#include <cmath>

#include "format/probe_layout.hpp"

namespace cutrace {

// When the host did its part for a pair of events.
struct PairTimes {
  uint64_t recorded_ns = 0;  // the first
  uint64_t ready_ns = 0;     // the work between them
  uint64_t closed_ns = 0;    // the second
};

// Puts one context's events on the host's clock. CUDA gives only the time between two events, but
// none passes before it is recorded, and one in an idle stream passes at once.
class EventClock {
 public:
  // What a pair reads beyond its work's time, as an H200 shows it: from the first event in a busy
  // stream, and from the call's return in an idle one.
  static constexpr double behind_work_ns = 3800, after_call_ns = 2000;

  // `first` and `second` are the events' times in nanoseconds, from any fixed moment. Both had
  // passed by `read_ns`. False if they say nothing of the work, since its thread was held up and
  // recorded the second only when that may long have been over.
  bool place(double first, double second, const PairTimes& host, uint64_t read_ns,
             ProbeEvent& into) {
    const auto recorded = static_cast<double>(host.recorded_ns);
    const auto ready = static_cast<double>(host.ready_ns);
    offset_ -= most_drift * std::max(recorded - placed_at_, 0.0);
    placed_at_ = std::max(placed_at_, recorded);
    offset_ = std::max(std::min(offset_, static_cast<double>(read_ns) - second), recorded - first);

    const double reached = first + offset_, ended = std::max(second + offset_, reached);
    const double began = std::max(reached + behind_work_ns, ready + after_call_ns);
    into.reached_ns = static_cast<uint64_t>(reached);
    into.end_ns = static_cast<uint64_t>(std::max(ended, ready));
    // If the second passed as soon as it was recorded, the pair has timed the host. The work is
    // then known only to lie between two bounds, and gets their geometric mean.
    const double most = std::max(ended - began, least_run_ns);
    const bool was_over = ended < static_cast<double>(host.closed_ns) + at_once_ns;
    into.ran_ns = static_cast<uint64_t>(was_over ? std::sqrt(most * least_run_ns) : most);
    const double queued = std::min(reached - recorded, 4e9);
    into.queued_ns = queued > least_queued_ns ? static_cast<uint32_t>(queued) : 0;
    return host.closed_ns < host.recorded_ns + held_up_ns ||
           ended > static_cast<double>(host.closed_ns) + 2 * least_queued_ns;
  }

 private:
  static constexpr double most_drift = 200e-6;  // between the two clocks
  static constexpr double least_run_ns = 800, least_queued_ns = 5000, at_once_ns = 1000;

  static constexpr uint64_t held_up_ns = 50'000;

  double offset_ = -INFINITY, placed_at_ = 0;
};

}  // namespace cutrace
