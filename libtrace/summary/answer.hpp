// The budget in a few lines: what the exit summary, the report and `top` begin with.
#pragma once

#include "summary/budget_words.hpp"

namespace cutrace {

struct AnswerShape {
  size_t lines = 24;       // at most, in all
  size_t rows = 6;         // of causes and their lines, for each GPU
  size_t gpus = 4;         // that get rows, busiest first
  bool is_recent = false;  // the budget is of the last moments, and the steps are of the whole run
};

// Empty where there is no budget.
Lines answer_lines(const Facts& facts, const Style& style, const AnswerShape& shape = {});

// "150 steps of 14.2 ms, after 310 ms of warm-up. The GPU is 84.0% idle."
std::string headline(const Facts& facts, const Style& style, bool is_recent = false);

// What to know beside the rows: a step that stands out, and why some time is not explained.
std::vector<std::string> answer_notes(const Facts& facts, const Style& style);

}  // namespace cutrace
