#pragma once

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "budget/history.hpp"
#include "budget/inputs.hpp"
#include "support/ordering.hpp"

namespace cutrace {

struct Submission {
  HostCall call;
  uint32_t tid = 0;
  bool follows_wait = false;  // its thread had waited for the GPU since it last submitted
  bool has_work = false;
};

// The recent calls that may have given a GPU work.
class Submissions {
 public:
  // In the order of their starts. Call `put_in_order` after the last.
  void add(const HostCall& call, uint32_t tid) {
    if (has_waited_.size() > max_threads) has_waited_.clear();
    bool& has_waited = has_waited_[tid];
    // A prefetch or a call of which nothing is known can give the GPU work too.
    if (call.correlation != 0 && call.spent != Spent::syncing)
      calls_.push_back({call, tid, has_waited});
    if (call.launches || call.spent == Spent::copying) {
      has_waited = false;
      times_.push(last_ns_ = std::max(last_ns_, call.start_ns));
    }
    has_waited |= call.waits;
  }
  void put_in_order() { order_by(calls_.begin(), calls_.end(), id_of); }

  // The call behind a record of work.
  std::optional<Submission> claim(uint32_t correlation) {
    const auto found = std::ranges::lower_bound(calls_, correlation, {}, id_of);
    if (found == calls_.end() || id_of(*found) != correlation) return std::nullopt;
    return std::exchange(*found, {found->call, found->tid, false, true});
  }

  // How many launches and copies there have been.
  uint64_t count_before(uint64_t time_ns) const {
    return times_.first_not([&](uint64_t at_ns) { return at_ns < time_ns; });
  }

  // Returns the launches among them whose records never came.
  std::vector<HostCall> forget_before(uint64_t time_ns) {
    std::vector<HostCall> lost;
    std::erase_if(calls_, [&](const Submission& one) {
      if (one.call.launches && one.has_work) return true;  // a copy may have more records
      if (one.call.launches && one.call.end_ns < time_ns) lost.push_back(one.call);
      return one.call.end_ns < time_ns;
    });
    times_.forget_before(times_.due_begin());
    return lost;
  }

 private:
  static constexpr size_t max_threads = 4096;

  static uint32_t id_of(const Submission& one) { return one.call.correlation; }

  std::vector<Submission> calls_;
  std::unordered_map<uint32_t, bool> has_waited_;  // by thread
  Recent<uint64_t, 1 << 17> times_;
  uint64_t last_ns_ = 0;
};

}  // namespace cutrace
