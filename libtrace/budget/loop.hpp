#pragma once

#include <span>
#include <vector>

#include "budget/history.hpp"
#include "budget/rows.hpp"

namespace cutrace {

inline constexpr size_t steps_judged_for_warm_up = 32;

// The steps of one loop, and the budget as it stood when they began.
class Loop {
 public:
  // `bounds` are the first step's start, and the end of each so far. Slow ones at the front are
  // left to warm-up. In a run of which only some spans count, steps last as long as their slices.
  Loop(const History& history, const BudgetRows& rows, std::span<const uint64_t> bounds, Ref range,
       bool is_limited);

  void end_step(uint64_t end_ns);
  // For slices that are about to be forgotten.
  void take_slices_before(uint64_t place);

  const StepsBlock& steps() const { return steps_; }
  // What that row had in warm-up.
  BudgetRow warm_up(size_t row) const {
    return row < warm_up_.size() ? warm_up_[row] : BudgetRow{};
  }

  // Its length, but for its pauses and its compiling.
  double weight() const;
  // A few steps at the end of a long computation do not make all of that warm-up.
  bool is_worth_its_warm_up() const;

 private:
  uint64_t time_of(Spent spent) const { return steps_.time_ns[static_cast<size_t>(spent)]; }
  uint64_t all_time_ns() const;
  void begin_at(uint64_t from_ns);
  void take(Slice slice, uint64_t until_ns);
  uint64_t counted_ns() const;
  SlowStep step_until(uint64_t end_ns);
  void add_to_groups(const SlowStep& step);

  const History* history_;
  const BudgetRows* rows_;
  bool is_limited_;
  uint64_t step_from_ns_ = 0, next_slice_ = 0;
  std::vector<BudgetRow> warm_up_;
  uint64_t warm_up_ns_ = 0, warm_up_busy_ns_ = 0;  // over all devices
  std::vector<uint64_t> in_step_;                  // by row
  std::vector<uint32_t> rows_in_step_;
  std::vector<Slice> carried_, taking_;
  StepsBlock steps_{};
};

}  // namespace cutrace
