#pragma once

#include <bit>
#include <utility>

#include "format/probe_layout.hpp"
#include "probe/pair_times.hpp"
#include "support/minus.hpp"

namespace cutrace {

// Works out when one context's timed work ran. Each event passed between two of the host's looks.
// One with a stamp also ties the GPU's clock to the host's, which places later ones more closely.
class EventClock {
 public:
  // As an H200 shows them. An idle stream passes an event with timing `taking_up_ns` after it is
  // recorded, and begins work `after_call_ns` after its call returns. In a busy stream, an event is
  // `beside_work_ns` from the work next to it. The host sees any event `seeing_ns` late.
  static constexpr double taking_up_ns = 3000, after_call_ns = 2000;
  static constexpr double beside_work_ns = 1100, seeing_ns = 2400;

  // For a pair that is over. False if it says too little, since a thread was held up.
  bool place(const PairTimes& pair, ProbeEvent& into) {
    const double earliest =
        static_cast<double>(pair.recorded_ns) + (pair.first.stamp_ns ? taking_up_ns : 0);
    const auto ready = static_cast<double>(pair.ready_ns);
    Between reached = seen(pair.first, earliest), ended = seen(pair.second, 0);
    if (pair.first.stamp_ns) reached = narrow(*pair.first.stamp_ns, reached, earliest);
    // A stream that was never seen to be busy is taken to have been idle.
    if (pair.first.not_by_ns == 0 || pair.second.stamp_ns) reached.to = reached.from;
    if (pair.first.stamp_ns && pair.second.stamp_ns) {
      ended.to = reached.from + *pair.second.stamp_ns - *pair.first.stamp_ns - beside_work_ns;
      // An event that passed as soon as it was recorded has timed the host.
      const bool was_late = ended.to < static_cast<double>(pair.closed_ns) + taking_up_ns;
      ended.from = was_late ? std::min(ended.from, ended.to) : ended.to;
    }
    const auto start_after = [&](double reached_at) {
      return std::max(reached_at + beside_work_ns, ready + after_call_ns);
    };
    const double least = std::max(ended.from - start_after(reached.to), least_run_ns);
    const double most = std::max(ended.to - start_after(reached.from), least);
    const double ran = std::sqrt(least * most), queued = std::min(reached.from - earliest, 4e9);

    into.reached_ns = static_cast<uint64_t>(reached.from);
    into.ran_ns = static_cast<uint64_t>(ran);
    into.end_ns = static_cast<uint64_t>(start_after(reached.from) + ran);
    into.slack_bits = static_cast<uint8_t>(std::bit_width(static_cast<uint64_t>(most - ran)));
    into.queued_ns = queued > least_queued_ns ? static_cast<uint32_t>(queued) : 0;

    const bool may_have_run_in_call =
        pair.second.not_by_ns == 0 && pair.closed_ns > pair.recorded_ns + slow_call_ns;
    const auto usual_width =
        static_cast<double>(4 * pause_after(minus(pair.second.by_ns, pair.recorded_ns)));
    return !may_have_run_in_call && most - least <= std::max(least, usual_width);
  }

 private:
  struct Between {
    double from, to;
  };

  static constexpr double most_drift = 200e-6;  // between the two clocks
  static constexpr double least_run_ns = 800, least_queued_ns = 5000;
  static constexpr uint64_t slow_call_ns = 50'000;

  static Between seen(const Sighting& event, double earliest) {
    return {std::max(static_cast<double>(event.not_by_ns) - seeing_ns, earliest),
            std::max(static_cast<double>(event.by_ns) - seeing_ns, earliest)};
  }

  Between narrow(double stamp, const Between& seen, double now) {
    const double drift = most_drift * std::abs(now - std::exchange(narrowed_at_, now));
    offset_ = {std::clamp(offset_.from - drift, seen.from - stamp, seen.to - stamp),
               std::clamp(offset_.to + drift, seen.from - stamp, seen.to - stamp)};
    return {stamp + offset_.from, stamp + offset_.to};
  }

  Between offset_{-INFINITY, INFINITY};
  double narrowed_at_ = 0;
};

}  // namespace cutrace
