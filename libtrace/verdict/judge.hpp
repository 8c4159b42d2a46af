#pragma once

#include "findings/detection.hpp"

namespace cutrace {

// A detection that is raised.
struct Judged : Detection {
  std::optional<uint64_t> gain_ns{};  // over the whole run; nothing where it cannot be told
  uint64_t untraced_ns = 0;           // what the gain is out of: the run after warm-up, untraced
  uint64_t claimed_ns = 0;            // of the budget's time, which no other finding has
  Framework framework = Framework::none;  // at its line

  // Whether a healthy program would not have it.
  bool is_fault() const { return !is_startup && !is_true_of_healthy; }
};

// Runs every finder, and keeps what is significant and not yet claimed. Largest gain first.
std::vector<Judged> judge_run(const Facts& facts);

}  // namespace cutrace
