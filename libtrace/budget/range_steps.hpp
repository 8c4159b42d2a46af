// Finds the NVTX range that marks a program's steps.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>

#include "budget/history.hpp"

namespace cutrace {

inline constexpr size_t max_range_names_apart = 128;  // of one family

// "step #" for "step 17".
std::string range_family(std::string_view name);

// Ranges whose names differ only in their numbers are one family, known by the first of them.
class RangeSteps {
 public:
  using Names = std::function<std::string_view(Ref)>;

  explicit RangeSteps(Names names) : names_(std::move(names)) {}

  Ref family_of(Ref name) { return member(name).family; }
  // The name that rows have for it. A large family shares one, or it would use them all up.
  Ref in_rows(Ref name) { return name != 0 ? member(name).in_rows : 0; }

  // Takes the number of submissions before its start and its end. False if it overlaps the last of
  // its family, and so is no step.
  bool add(const EndedRange& range, uint64_t before_start, uint64_t before_end);

  // Right after `add`: whether it is time to take this family for the steps.
  bool marks_steps(Ref family) const;
  // By how much its steps count for more than those that are found by repetition.
  double trust_in(Ref family) const;
  // Its latest range is recent, by the submissions since.
  bool is_going(Ref family) const;

 private:
  struct Member {
    Ref family = 0, in_rows = 0;
  };

  struct Family {
    size_t names = 0;
    bool sounds_like_step = false;
    uint64_t count = 0, end_ns = 0;
    uint64_t inside = 0, first = 0, last = 0;  // in submissions

    double coverage() const {
      return static_cast<double>(inside) / static_cast<double>(std::max<uint64_t>(last - first, 1));
    }
    bool could_be_steps() const;
  };

  const Member& member(Ref name);

  Names names_;
  std::unordered_map<Ref, Member> members_;
  std::map<std::string, Ref> by_text_;
  std::map<Ref, Family> families_;
  uint64_t submitted_ = 0;
};

}  // namespace cutrace
