#pragma once

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "collect/gpu_records.hpp"

namespace cutrace {

// Holds stalls until the calls that they were in can be judged.
class PendingStalls {
 public:
  struct Taken {
    Stalls stalls{};
    uint64_t paging_setup_ns = 0;  // the tracer's too, but never a part of CUDA's start-up
  };

  void add(const std::vector<StallRecord>& arrived) {
    for (const StallRecord& stall : arrived) {
      if (stall.correlation != 0 && stalls_.size() < limit)
        stalls_.emplace(stall.correlation, stall);
    }
  }

  Taken take(const CallEvent& call) {
    const auto [first, last] = stalls_.equal_range(call.correlation);
    if (first == last) return {};
    own_.clear();
    for (auto entry = first; entry != last; ++entry) own_.push_back(entry->second);
    stalls_.erase(first, last);
    std::sort(own_.begin(), own_.end(), [](auto& a, auto& b) { return a.start_ns < b.start_ns; });
    uint64_t counted_ns = 0;
    const auto next = [&](StallRecord::Kind up_to) {
      uint64_t covered_ns = 0;
      uint64_t until_ns = call.start_ns;
      for (const StallRecord& stall : own_) {
        const uint64_t end_ns = std::min(stall.end_ns, call.end_ns());
        if (stall.kind > up_to || end_ns <= std::max(until_ns, stall.start_ns)) continue;
        covered_ns += end_ns - std::max(until_ns, stall.start_ns);
        until_ns = end_ns;
      }
      return covered_ns - std::exchange(counted_ns, covered_ns);
    };
    Taken taken;
    taken.paging_setup_ns = next(StallRecord::paging_setup);
    taken.stalls.tracer_ns = next(StallRecord::tracer);
    taken.stalls.jit_ns = next(StallRecord::jit);
    taken.stalls.load_ns = next(StallRecord::load);
    taken.stalls.queue_ns = next(StallRecord::queue);
    return taken;
  }

  void forget_before(uint64_t time_ns) {
    std::erase_if(stalls_, [&](const auto& entry) { return entry.second.end_ns < time_ns; });
  }

 private:
  static constexpr size_t limit = size_t{1} << 17;

  std::unordered_multimap<uint32_t, StallRecord> stalls_;
  std::vector<StallRecord> own_;
};

}  // namespace cutrace
