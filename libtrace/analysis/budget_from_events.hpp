#pragma once

#include <memory>

#include "analysis/budget.hpp"
#include "budget/budgeter.hpp"

namespace cutrace {

// Goes through a timeline as the collector went through the run. `narrowing` may be null.
std::unique_ptr<Budgeter> budget_from_events(const Capture& capture, const Timeline& timeline,
                                             const Narrowing* narrowing);

}  // namespace cutrace
