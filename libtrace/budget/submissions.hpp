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

// Small, since a busy program has some 100,000 of these at a time.
struct Submission {
  uint64_t end_ns = 0;
  uint32_t duration_ns = 0;  // up to four seconds
  uint32_t correlation = 0, tid = 0;
  StackRef stack = 0;
  Ref range = 0;
  DeviceId device = no_device;
  bool launches = false;
  bool follows_wait = false;  // its thread had waited for the GPU since it last submitted
  bool has_work = false;

  uint64_t start_ns() const { return end_ns - duration_ns; }
};

// The recent calls that may have given a GPU work.
class Submissions {
 public:
  // Call `put_in_order` after the last.
  void add(const HostCall& call, uint32_t tid) {
    if (has_waited_.size() > max_threads) has_waited_.clear();
    bool& has_waited = has_waited_[tid];
    const bool submits = call.launches || call.spent == Spent::copying;
    // So can a slow call of any other kind, as when it loads code.
    if (call.correlation != 0 && (submits || (call.stack != 0 && call.spent != Spent::syncing))) {
      const auto duration_ns =
          static_cast<uint32_t>(std::min<uint64_t>(call.end_ns - call.start_ns, UINT32_MAX));
      calls_.push_back({call.end_ns, duration_ns, call.correlation, tid, call.stack, call.range,
                        call.device, call.launches, has_waited});
    }
    if (submits) new_times_.push_back(call.start_ns);
    has_waited = (has_waited && !submits) || call.waits;
  }

  void put_in_order() {
    order_by(calls_.begin(), calls_.end(), &Submission::correlation);
    order_by(new_times_.begin(), new_times_.end());
    for (const uint64_t time_ns : new_times_) times_.push(last_ns_ = std::max(last_ns_, time_ns));
    new_times_.clear();
  }

  // The call behind a record of work. Ids mostly count up, so it is near the last one claimed.
  std::optional<Submission> claim(uint32_t correlation) {
    auto first = calls_.begin(), last = calls_.end();
    if (claimed_ < calls_.size()) {
      const auto near = first + static_cast<ptrdiff_t>(claimed_);
      const int64_t away = int64_t{correlation} - near->correlation;
      first = near + std::clamp<int64_t>(away, first - near, 0);
      last = near + std::clamp<int64_t>(away + 1, 1, last - near);
    }
    const auto found =
        std::ranges::lower_bound(first, last, correlation, {}, &Submission::correlation);
    if (found == last || found->correlation != correlation) return std::nullopt;
    claimed_ = static_cast<size_t>(found - calls_.begin());
    const Submission submission = *found;
    found->follows_wait = false;
    found->has_work = true;
    return submission;
  }

  // How many launches and copies there have been.
  uint64_t count_before(uint64_t time_ns) const {
    return times_.first_not([&](uint64_t at_ns) { return at_ns < time_ns; });
  }

  // Returns the launches among them whose records never came.
  std::vector<Submission> forget_before(uint64_t time_ns) {
    std::vector<Submission> lost;
    std::erase_if(calls_, [&](const Submission& call) {
      if (call.launches && call.has_work) return true;  // a copy may have more records
      if (call.launches && call.end_ns < time_ns) lost.push_back(call);
      return call.end_ns < time_ns;
    });
    times_.forget_before(times_.due_begin());
    return lost;
  }

 private:
  static constexpr size_t max_threads = 4096;

  std::vector<Submission> calls_;
  size_t claimed_ = 0;
  std::unordered_map<uint32_t, bool> has_waited_;  // by thread
  std::vector<uint64_t> new_times_;
  Recent<uint64_t, 1 << 17> times_;
  uint64_t last_ns_ = 0;
};

}  // namespace cutrace
