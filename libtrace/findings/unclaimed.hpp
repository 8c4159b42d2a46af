// The time in the budget that no finding has claimed yet.
#pragma once

#include "analysis/facts.hpp"
#include "analysis/fix.hpp"

namespace cutrace {

// Time at one place.
struct PlaceTime {
  BudgetPlace place;
  uint64_t time_ns = 0;
  BudgetKey longest{};  // of its rows
};

// Its shares are those for rows. `no_device` stands for all GPUs.
class Unclaimed {
 public:
  explicit Unclaimed(const Facts& facts);

  // Longest first.
  std::vector<PlaceTime> places(const Shares& shares, DeviceId device) const;

  struct Claim {
    uint64_t wanted_ns = 0, got_ns = 0;
  };
  // That share of each row, or what is left of the row.
  Claim take(const Shares& shares, DeviceId device);
  // Evenly from the host's own time, and then from the other idle time but the tracer's.
  Claim take_idle(uint64_t wanted_ns, DeviceId device);

 private:
  const Locator* locator_;
  std::span<const BudgetRow> rows_;
  std::vector<uint64_t> left_ns_;  // of each row
};

}  // namespace cutrace
