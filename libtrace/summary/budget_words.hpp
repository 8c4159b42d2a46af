// The budget's causes and places, as people read them.
#pragma once

#include <span>

#include "verdict/analysis.hpp"

namespace cutrace {

// Empty where there is no budget.
inline std::span<const DeviceBudget> budgeted_devices(const Facts& facts) {
  return facts.budget ? std::span(facts.budget->devices) : std::span<const DeviceBudget>();
}

// "host work", "GPU busy" and so on.
std::string_view plain_name(Spent spent);

// "data.py:31", or "between app.cu:10 and app.cu:14". Empty if it is unknown.
std::string place_text(const BudgetPlace& place);

// The program's own line that led to a place in a package, or empty.
std::string_view own_line(const BudgetPlace& place);

// The function that holds a place. Empty for one that is only known to be between two lines.
std::string_view function_at(const BudgetPlace& place);

// The innermost operator, or else autograd's function. Empty for work outside both.
std::string_view operator_name(const BudgetLine& line);

// "aten::mm", or "aten::mm (backward)". Empty for work outside any operator.
std::string operator_text(const Operator& op);

}  // namespace cutrace
