// How the steps and the budgets of two runs differ.
#pragma once

#include "tools/compare/changes.hpp"

namespace cutrace {

inline constexpr std::string_view step_section = "step", cause_section = "cause",
                                  line_section = "line";

// What the budgets are compared by. With no steps in common they are compared whole, which is fair
// only if neither leaves much out as warm-up.
enum class BudgetBasis { none, run, step };
BudgetBasis budget_basis(const Side& before, const Side& after);

// Why the two sides' steps may not be the same thing, or "". Both have steps.
std::string step_mismatch(const Side& before, const Side& after);

// The median of the runs' figures.
double step_figure(const Side& side, double StepTimes::*figure);

// What a reader must know about those figures, or about their lack.
std::vector<std::string> budget_cautions(const Side& before, const Side& after);

std::vector<Change> step_changes(const Side& before, const Side& after, double noise);
// By cause and then by line, each with the greatest change first.
std::vector<Change> budget_changes(const Side& before, const Side& after, double noise);

}  // namespace cutrace
