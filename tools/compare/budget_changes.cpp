#include "tools/compare/budget_changes.hpp"

#include "summary/budget_words.hpp"

namespace cutrace {
namespace {

constexpr double min_steps = 5, min_steps_for_tail = 1000;
constexpr double step_slack_ns = 10e3;
constexpr double least_listed_share = 0.005;  // of a step, or of the run

bool is_all_steps(const Side& side) {
  return side.all.spending.steps.size() == side.all.processes.size();
}

bool has_comparable_samples(const Side& before, const Side& after) {
  const Spending &a = before.all.spending, &b = after.all.spending;
  return a.sampled + b.sampled == 0 || a.sampled + b.sampled == a.budgets + b.budgets;
}

class BudgetComparison {
 public:
  BudgetComparison(const Side& before, const Side& after, double noise, BudgetBasis basis)
      : before_(before), after_(after), noise_(noise), is_per_step_(basis == BudgetBasis::step) {
    for (const Side* side : {&before, &after}) {
      double whole_ns = 0;
      for (const SpentTime& kind : side->all.spending.kinds) whole_ns += time_in(side->all, kind);
      whole_ns_ = std::min(whole_ns_, whole_ns);
    }
    if (!is_per_step_) return;
    const double from = step_figure(before, &StepTimes::count),
                 to = step_figure(after, &StepTimes::count);
    steps_ = std::min(from, to);
    outside_slack_ns_ =
        std::abs(1 / from - 1 / to) * std::max(step_figure(before, &StepTimes::outside_ns),
                                               step_figure(after, &StepTimes::outside_ns));
  }

  std::vector<Change> all() {
    for (size_t kind = 0; kind < spent_kinds; ++kind) {
      const auto spent = static_cast<Spent>(kind);
      const Measure measure = [&](const Figures& run) {
        return time_in(run, run.spending.kinds[kind]);
      };
      compare({cause_section, std::string(name_of(spent)), "time", Change::time, {}, {}}, spent,
              measure, measure);
    }
    const size_t causes = changes_.size();
    const auto &from = before_.all.spending.functions, &to = after_.all.spending.functions;
    const FunctionSpending none;
    for (const auto& [function, lines] : from) {
      compare_function(function, lines, to.contains(function) ? to.at(function) : none);
    }
    for (const auto& [function, lines] : to) {
      if (!from.contains(function)) compare_function(function, none, lines);
    }
    const auto is_greater = [](const Change& a, const Change& b) {
      return std::abs(a.after.value_or(0) - a.before.value_or(0)) >
             std::abs(b.after.value_or(0) - b.before.value_or(0));
    };
    const auto first_line = changes_.begin() + static_cast<ptrdiff_t>(causes);
    std::stable_sort(changes_.begin(), first_line, is_greater);
    std::stable_sort(first_line, changes_.end(), is_greater);
    return std::move(changes_);
  }

 private:
  double time_in(const Figures& run, const SpentTime& time) const {
    return (is_per_step_ ? time.step_ns : time.run_ns) / static_cast<double>(run.processes.size());
  }

  Measure row_measure(const SourceFunction& function, std::optional<uint32_t> number,
                      const SpendingKind& kind) const {
    return [this, &function, number, &kind](const Figures& run) -> double {
      const auto lines = run.spending.functions.find(function);
      if (!number || lines == run.spending.functions.end()) return 0;
      const LineSpending* line = find_in(lines->second, *number);
      return line != nullptr && line->contains(kind) ? time_in(run, line->at(kind)) : 0;
    };
  }

  static std::string row_name(const SourceFunction& function, const LinePair& pair,
                              const SpendingKind& kind) {
    const auto spelt = [&](uint32_t number) {
      return function.has_lines ? Frame{.file = "/", .line = number}.text()
                                : Frame{.module = "/", .offset = number}.text();
    };
    const uint32_t number = pair.after.value_or(pair.before.value_or(0));
    std::string name = function.file + spelt(number);
    if (pair.before && *pair.before != number) name += " (was " + spelt(*pair.before) + ')';
    if (!kind.inner.empty()) name = kind.inner + " from " + name;
    if (kind.is_between) name.insert(0, "before ");
    const std::string& what = kind.op.empty() && kind.inner.empty() ? function.name : kind.op;
    return what.empty() ? name : name + ' ' + what;
  }

  void compare_function(const SourceFunction& function, const FunctionSpending& from,
                        const FunctionSpending& to) {
    const auto time_on = [this](const Side& side) {
      return [this, &side](const SpentTime& time) { return time_in(side.all, time); };
    };
    for (const LinePair& pair : pair_lines(from, to, {time_on(before_), time_on(after_)},
                                           least_listed_share * whole_ns_)) {
      LineSpending kinds = pair.before ? from.at(*pair.before) : LineSpending();
      if (pair.after) kinds.insert(to.at(*pair.after).begin(), to.at(*pair.after).end());
      for (const auto& [kind, time] : kinds) {
        compare({line_section,
                 row_name(function, pair, kind),
                 name_of(kind.spent),
                 Change::time,
                 {},
                 {}},
                kind.spent, row_measure(function, pair.before, kind),
                row_measure(function, pair.after, kind));
      }
    }
  }

  // The GPU's own times are steady. Idle time takes all of the host's noise, and is partly sampled.
  void compare(Change change, Spent spent, const Measure& of_before, const Measure& of_after) {
    const double from = of_before(before_.all), to = of_after(after_.all);
    const bool rests_on_samples = is_sampled_cause(spent) || spent == Spent::unexplained;
    if (std::max(from, to) <= least_listed_share * whole_ns_ ||
        (rests_on_samples && !has_comparable_samples(before_, after_))) {
      return;
    }
    const bool is_busy = spent == Spent::busy;
    const double slack_ns = outside_slack_ns_ + noise_ / (is_busy ? 15 : 3) * whole_ns_ +
                            (is_busy ? busy_slack_ns : host_slack_ns) / steps_;
    const bool moved = beyond(from, to, 1 + (is_busy ? 1 : 2) * noise_, slack_ns);
    if (from > 0) change.before = from;
    if (to > 0) change.after = to;
    if (!moved || runs_overlap(before_, after_, of_before, of_after)) {
      change.verdict = from == to ? Change::same : Change::noise;
    } else {
      change.verdict = from == 0 ? Change::appeared : to == 0 ? Change::gone : direction(from, to);
    }
    changes_.push_back(std::move(change));
  }

  const Side& before_;
  const Side& after_;
  double noise_;
  bool is_per_step_;
  double whole_ns_ = INFINITY;  // the shorter side's step or run
  double steps_ = 1;
  double outside_slack_ns_ = 0;  // what lies outside the steps weighs more on fewer of them
  std::vector<Change> changes_;
};

}  // namespace

BudgetBasis budget_basis(const Side& before, const Side& after) {
  const Spending &a = before.all.spending, &b = after.all.spending;
  if (!before.has_gpu_times() || !after.has_gpu_times() || a.budgets == 0 || b.budgets == 0) {
    return BudgetBasis::none;
  }
  if (is_all_steps(before) && is_all_steps(after) && step_mismatch(before, after).empty()) {
    return BudgetBasis::step;
  }
  const bool is_whole =
      !a.has_long_warm_up && !b.has_long_warm_up && !a.is_partial && !b.is_partial;
  return is_whole ? BudgetBasis::run : BudgetBasis::none;
}

double step_figure(const Side& side, double StepTimes::*figure) {
  std::vector<double> figures;
  figures.reserve(side.runs.size());
  for (const Figures& run : side.runs) figures.push_back(run.spending.step_figure(figure));
  std::sort(figures.begin(), figures.end());
  return (figures[(figures.size() - 1) / 2] + figures[figures.size() / 2]) / 2;
}

// A search for repetition can settle on an inner loop in one run, and on an outer one in the next.
// A change can also put ten steps' work into one.
std::string step_mismatch(const Side& before, const Side& after) {
  std::set<std::string_view> ranges[2];
  for (const Side* side : {&before, &after}) {
    for (const StepTimes& steps : side->all.spending.steps) {
      ranges[side == &after ? 1 : 0].insert(steps.range);
    }
  }
  if (ranges[0] != ranges[1]) return "the same NVTX range does not mark the steps of both sides";
  const auto differs = [&](double StepTimes::*figure, double slack) {
    return beyond(step_figure(before, figure), step_figure(after, figure), 1.1, slack);
  };
  if (ranges[0].contains("") && differs(&StepTimes::count, 2) && differs(&StepTimes::busy_ns, 0)) {
    return "the steps that were found by repetition may be those of different loops; mark a step "
           "with an NVTX range";
  }
  return {};
}

std::vector<std::string> budget_cautions(const Side& before, const Side& after) {
  const BudgetBasis basis = budget_basis(before, after);
  const Spending &a = before.all.spending, &b = after.all.spending;
  if (basis == BudgetBasis::none && (a.budgets == 0 || b.budgets == 0)) return {};
  std::vector<std::string> notes;
  const std::string lost = basis == BudgetBasis::none ? "steps and lines" : "steps";
  if (!before.has_gpu_times() || !after.has_gpu_times() || (a.steps.empty() && b.steps.empty())) {
    if (basis == BudgetBasis::none) {
      notes.emplace_back("lines are not compared, since a capture lacks some or all GPU records");
    }
  } else if (basis != BudgetBasis::step) {
    const bool all_have_steps = is_all_steps(before) && is_all_steps(after);
    notes.push_back(
        lost + " are not compared, since " +
        (all_have_steps ? step_mismatch(before, after) : "not every process has steps"));
  }
  if (basis != BudgetBasis::none && !has_comparable_samples(before, after)) {
    notes.emplace_back("time outside CUDA calls is not compared, since some runs had no sampler");
  }
  return notes;
}

std::vector<Change> step_changes(const Side& before, const Side& after, double noise) {
  if (budget_basis(before, after) != BudgetBasis::step) return {};
  const double steps =
      std::min(step_figure(before, &StepTimes::count), step_figure(after, &StepTimes::count));
  const auto has_moved = [&](double StepTimes::*figure, double factor, double slack) {
    const Measure measure = [&](const Figures& run) { return run.spending.step_figure(figure); };
    return beyond(step_figure(before, figure), step_figure(after, figure), factor, slack) &&
           !runs_overlap(before, after, measure, measure);
  };
  std::vector<Change> changes;
  const auto add = [&](std::string_view name, double StepTimes::*figure, bool moved, double least) {
    const double from = step_figure(before, figure), to = step_figure(after, figure);
    const bool is_count = figure == &StepTimes::count;
    changes.push_back({step_section, is_count ? "steps" : "step time", name,
                       is_count ? Change::count : Change::time, from, to,
                       from == to      ? Change::same
                       : steps < least ? Change::too_few
                       : moved         ? direction(from, to)
                                       : Change::noise});
  };
  add("p50", &StepTimes::p50_ns, has_moved(&StepTimes::p50_ns, 1 + noise, step_slack_ns),
      min_steps);
  const double mean_slack_ns =
      step_slack_ns + (changes.back().is_real() ? 0 : host_slack_ns / steps);
  add("mean", &StepTimes::mean_ns,
      has_moved(&StepTimes::mean_ns, 1 + noise, mean_slack_ns) &&
          has_moved(&StepTimes::rest_mean_ns, 1 + noise, step_slack_ns),
      min_steps);
  add("p99", &StepTimes::p99_ns, has_moved(&StepTimes::p99_ns, 1 + 10 * noise, step_slack_ns),
      min_steps_for_tail);
  // How many steps count as warm-up varies.
  add("count", &StepTimes::count, has_moved(&StepTimes::count, 1 + noise, min_steps), 0);
  return changes;
}

std::vector<Change> budget_changes(const Side& before, const Side& after, double noise) {
  const BudgetBasis basis = budget_basis(before, after);
  if (basis == BudgetBasis::none) return {};
  return BudgetComparison(before, after, noise, basis).all();
}

}  // namespace cutrace
