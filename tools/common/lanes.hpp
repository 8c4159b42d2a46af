#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace cutrace {

// Shares events that overlap out among lanes in which none does. Give them in order of start.
class Lanes {
 public:
  static constexpr size_t most = 64;  // the last takes what fits nowhere

  size_t place(uint64_t start_ns, uint64_t end_ns) {
    auto lane =
        std::find_if(ends_.begin(), ends_.end(), [&](uint64_t end) { return end <= start_ns; });
    if (lane == ends_.end()) lane = ends_.size() < most ? ends_.insert(lane, 0) : lane - 1;
    *lane = std::max(*lane, end_ns);
    return static_cast<size_t>(lane - ends_.begin());
  }

 private:
  std::vector<uint64_t> ends_;
};

}  // namespace cutrace
