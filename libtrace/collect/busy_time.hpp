#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "format/event_layout.hpp"
#include "support/ordering.hpp"

namespace cutrace {

// Adds up the time during which any of the work was running. Records arrive in any order.
class BusyTime {
 public:
  explicit BusyTime(uint64_t& total_ns) : total_ns_(total_ns) {}

  void add_work(const GpuEvent& work) { waiting_.emplace_back(work.start_ns, work.end_ns); }

  // All work that began before `complete_until_ns` has been added.
  void advance(uint64_t complete_until_ns) {
    order_by(waiting_.begin(), waiting_.end(), [](const auto& span) { return span.first; });
    auto next = waiting_.begin();
    for (; next != waiting_.end() &&
           (next->first < complete_until_ns || waiting_.end() - next > limit);
         ++next) {
      const auto [start_ns, end_ns] = *next;
      if (end_ns > busy_until_ns_) add(total_ns_, end_ns - std::max(start_ns, busy_until_ns_));
      busy_until_ns_ = std::max(busy_until_ns_, end_ns);
    }
    waiting_.erase(waiting_.begin(), next);
  }

 private:
  static constexpr ptrdiff_t limit = 1 << 17;

  uint64_t& total_ns_;
  uint64_t busy_until_ns_ = 0;
  std::vector<std::pair<uint64_t, uint64_t>> waiting_;
};

}  // namespace cutrace
