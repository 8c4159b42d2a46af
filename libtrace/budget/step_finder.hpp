#pragma once

#include <list>
#include <optional>

#include "budget/loop.hpp"
#include "budget/range_steps.hpp"
#include "budget/repetition.hpp"

namespace cutrace {

// Follows the few loops that may be the program's steps, and says which is.
class StepFinder {
 public:
  StepFinder(const BudgetRows& rows, RangeSteps::Names names, bool is_limited)
      : rows_(rows), ranges_(std::move(names)), is_limited_(is_limited) {}
  StepFinder(const StepFinder&) = delete;
  StepFinder& operator=(const StepFinder&) = delete;

  // Each in order. A slice comes once the rows have it, and before the work and ranges of its time.
  void add(const Slice& slice) {
    history_.slices.push(slice);
    until_ns_ = slice.end_ns;
  }
  void add(const StartedWork& work);
  void add_range(Ref name, uint64_t start_ns, uint64_t end_ns, uint64_t submitted_before_start,
                 uint64_t submitted_before_end);
  Ref range_in_rows(Ref name) { return ranges_.in_rows(name); }

  void forget_old_history();
  // Nothing more will come, so the last step is over.
  void finish();

  // Null if the program has no steps.
  const Loop* chosen() const;

 private:
  // Tells where a step ends: before the first `entry` that follows the pattern's marker.
  struct Cutter {
    Cycle pattern;
    uint64_t entry = 0;
    bool has_marker = false, computes = false;
    uint64_t since_cut = 0, cut_at = 0;        // pieces of work, and a place among them
    uint64_t in_steps = 0, own_since_cut = 0;  // pieces of work that were the loop's own
    uint64_t end_ns = 0;                       // of the step's own work so far

    bool cuts_before(const StartedWork& work, uint64_t place);
  };

  struct Followed {
    Loop loop;
    std::optional<Cutter> cutter;  // or else an NVTX range marks its steps
    uint64_t first_ns = 0;         // with its steps of warm-up
    uint64_t first_place = 0;      // of its work, or of its ranges
    uint64_t recount_at = 0;       // steps
  };

  void add_site(const StartedWork& work);
  double weight_of(const Followed& followed) const;
  bool can_recount(const Followed& followed) const;
  bool is_much_of_the_rest(const Followed& followed) const;
  void look();
  void follow(Cycle pattern);
  void follow_range(Ref family);
  void keep(Followed followed);
  void change_marker(Followed& followed, Cycle pattern);

  const BudgetRows& rows_;
  History history_;
  Repetition repetition_;
  RangeSteps ranges_;
  std::list<Followed> loops_;
  uint64_t until_ns_ = 0;
  bool is_limited_;
};

}  // namespace cutrace
