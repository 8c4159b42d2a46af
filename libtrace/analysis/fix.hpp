// A change to the program, as far as it shows in time.
#pragma once

#include <functional>
#include <tuple>

#include "format/budget_layout.hpp"

namespace cutrace {

// A kind of time: a row of the budget, or the same kind of host time behind a busy GPU.
struct Moment : BudgetKey {
  // Only the events tell these, so a row of the budget has neither.
  bool is_brief = false;   // between two launches that are as close as the host can make them
  bool is_parked = false;  // the thread was waiting for another to wake it
  bool listens = false;    // it was waiting for a socket or the standard input

  // What the events and the budget both know of it.
  using Row = std::tuple<DeviceId, Spent, StackRef, StackRef, Ref>;
  Row row() const { return {device, spent, stack, after, work}; }

  bool is_in_call() const { return spent >= Spent::launching && spent <= Spent::other_call; }
  bool is_on_host() const { return spent >= Spent::host_work && spent <= Spent::cpu_starved; }
};

// The share, from 0 to 1, that it has of each kind of time.
using Shares = std::function<double(const Moment&)>;

struct Fix {
  Shares removes{};  // of work, of host time, and of a call's time but for its waiting
  std::function<bool(const Moment&)> unblocks{};  // what no longer waits for the GPU
  uint64_t reach_ns = UINT64_MAX;                 // how far ahead of the GPU they let the host get
  uint64_t least_work_ns = 0;                     // no work gets shorter than this
  bool joins_work = false;  // the gaps between the work that it removes go too

  explicit operator bool() const { return removes || unblocks; }
};

}  // namespace cutrace
