// A GPU's budget by cause first, and by line second. Hundreds of small lines are still one answer.
#pragma once

#include "summary/budget_words.hpp"

namespace cutrace {

// A cause's time at one line, over all operators and NVTX ranges.
struct CauseLine {
  const BudgetLine* longest = nullptr;
  uint64_t time_ns = 0;
  bool likely = false;
  std::string_view op{};  // the operator that has most of it, if any does
};

struct CauseShare {
  Spent spent = Spent::unexplained;
  uint64_t time_ns = 0;
  std::vector<CauseLine> lines{};  // longest first, without what found no room
  std::string_view own_line{};     // of the program, if one led to most of it
  std::string_view op{};           // the operator with the most time
  uint64_t op_ns = 0;
  bool likely = false;
  bool is_spread = false;  // no line is large enough to stand for it
};

// Those that have any time, longest first. They point into `device`.
std::vector<CauseShare> causes_on(const DeviceBudget& device);

// The GPU that speaks for a process. Null where there is no budget.
const DeviceBudget* busiest_device(const Facts& facts);

}  // namespace cutrace
