// What `cutrace top` shows: the difference between two readings of each capture.
#pragma once

#include <memory>

#include "analysis/facts.hpp"
#include "text/text.hpp"

namespace cutrace {

struct Interval {
  Interval(int of_pid, const Capture& now, const Capture* before, Symbols* symbols);

  double rate(uint64_t count) const;

  int pid;
  const Capture& capture;
  uint64_t length_ns;
  std::vector<Operation> calls;  // with the interval's figures; longest in it first
  std::unique_ptr<Facts> facts;
  bool has_recent_budget = false;  // or else the budget in `facts` is the whole run's
};

// A row for each of up to `most` processes. `chosen` gets a mark, unless it is 0.
Lines process_list(const std::vector<Interval>& intervals, int chosen, size_t most,
                   const Style& style);

// Null if the process has made no call by that name. No name stands for the busiest.
const Operation* chosen_call(const Interval& interval, std::string_view name);

// The budget, open calls, the table of calls, and one call's histogram, in at most about `height`
// lines.
Lines process_detail(const Interval& interval, std::string_view call, size_t height,
                     const Style& style);

}  // namespace cutrace
