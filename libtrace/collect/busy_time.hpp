#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "format/account.hpp"
#include "format/event_layout.hpp"
#include "support/ordering.hpp"

namespace cutrace {

// Adds up the time during which work was running: on each device, and on any. Records arrive in any
// order.
class BusyTime {
 public:
  explicit BusyTime(Account& account) : account_(account) {}

  void add_work(const GpuEvent& work) {
    waiting_.push_back({work.start_ns, work.end_ns, work.device});
  }

  // All work that began before `complete_until_ns` has been added.
  void advance(uint64_t complete_until_ns) {
    order_by(waiting_.begin(), waiting_.end(), &Run::start_ns);
    auto next = waiting_.begin();
    for (; next != waiting_.end() &&
           (next->start_ns < complete_until_ns || waiting_.end() - next > limit);
         ++next) {
      add(account_.header().gpu_busy_ns, newly_busy(any_until_ns_, *next));
      const auto name_it = [&](BusyBlock& fresh) { fresh.device = next->device; };
      if (auto* block = account_.collected<BusyBlock>({next->device}, Need::waits, name_it)) {
        add(block->busy_ns, newly_busy(until_ns_[next->device], *next));
      }
    }
    waiting_.erase(waiting_.begin(), next);
  }

 private:
  static constexpr ptrdiff_t limit = 1 << 17;

  struct Run {
    uint64_t start_ns, end_ns;
    DeviceId device;
  };

  static uint64_t newly_busy(uint64_t& until_ns, const Run& run) {
    const uint64_t from_ns = std::max(run.start_ns, until_ns);
    until_ns = std::max(from_ns, run.end_ns);
    return until_ns - from_ns;
  }

  Account& account_;
  uint64_t any_until_ns_ = 0;
  std::array<uint64_t, no_device + 1> until_ns_{};
  std::vector<Run> waiting_;
};

}  // namespace cutrace
