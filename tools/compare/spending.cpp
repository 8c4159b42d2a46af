#include "tools/compare/spending.hpp"

#include "summary/budget_words.hpp"

namespace cutrace {
namespace {

constexpr size_t max_paired_lines = 200;  // of one function, on each side
constexpr double same_number_score = 0.25;

using TimeOf = std::function<double(const SpentTime&)>;

double line_time(const LineSpending& line, const TimeOf& time) {
  double sum = 0;
  for (const auto& [kind, spent] : line) sum += time(spent);
  return sum;
}

std::vector<uint32_t> weighty_lines(const FunctionSpending& lines, const TimeOf& time,
                                    double least_ns) {
  std::vector<uint32_t> numbers;
  for (const auto& [number, line] : lines) {
    if (numbers.size() < max_paired_lines && line_time(line, time) >= least_ns) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

// 0 for lines with no kind of time in common, or else from 1 to 2 as their times are alike.
double likeness(const LineSpending& before, const LineSpending& after,
                const std::array<TimeOf, 2>& time) {
  double common = 0;
  const bool is_fewer = before.size() <= after.size();
  for (const auto& [kind, spent] : is_fewer ? before : after) {
    const auto a = before.find(kind), b = after.find(kind);
    if (a != before.end() && b != after.end()) {
      common += std::min(time[0](a->second), time[1](b->second));
    }
  }
  if (common <= 0) return 0;
  return 1 + common / std::max(line_time(before, time[0]), line_time(after, time[1]));
}

}  // namespace

void Spending::add(const Analysis& analysis) {
  if (!analysis.budget) return;
  const Budget& budget = *analysis.budget;
  ++budgets;
  sampled += budget.is_sampled ? 1 : 0;
  is_partial |= budget.is_from_events && analysis.event_share() < 1;
  has_long_warm_up |= budget.warm_up_ns > budget.span_ns / 20;
  if (const auto& found = budget.steps) {
    const auto real = [](uint64_t value) { return static_cast<double>(value); };
    const double count = real(found->count), total_ns = real(found->total_ns);
    double busy_ns = 0;
    for (const DeviceBudget& device : budget.devices) busy_ns += real(device.busy_ns);
    steps.push_back({std::string(found->range), count, real(found->p50_ns), total_ns / count,
                     real(found->p99_ns), busy_ns / count,
                     real(minus(budget.steady_ns(), found->total_ns)),
                     real(minus(found->total_ns, found->max_ns)) / std::max(count - 1, 1.0)});
  }
  const auto spend = [&](SpentTime& sum, uint64_t time_ns) {
    const double share_ns =
        static_cast<double>(time_ns) / static_cast<double>(budget.devices.size());
    sum.run_ns += share_ns;
    if (budget.steps) sum.step_ns += share_ns / steps.back().count;
  };
  for (const DeviceBudget& device : budget.devices) {
    for (size_t kind = 0; kind < spent_kinds; ++kind) spend(kinds[kind], device.time_ns[kind]);
    for (const auto* lines : {&device.busy, &device.idle}) {
      for (const BudgetLine& line : *lines) {
        if (line.site->text.empty()) continue;
        const Location& own = line.site->own != nullptr ? *line.site->own : *line.site;
        const bool has_lines = !own.frame.file.empty();
        const SourceFunction function{own.text.substr(0, own.text.find_last_of(":+")),
                                      shorten_name(own.frame.function, 40), has_lines};
        const SpendingKind kind{line.spent, operator_text(line.op),
                                &own != line.site ? line.site->text : "", line.is_between()};
        spend(functions[function][has_lines ? own.frame.line : own.frame.offset][kind],
              line.time_ns);
      }
    }
  }
}

double Spending::step_figure(double StepTimes::*figure) const {
  double most = 0;
  for (const StepTimes& times : steps) most = std::max(most, times.*figure);
  return most;
}

// The alignment with the highest score, as for the longest common subsequence.
std::vector<LinePair> pair_lines(const FunctionSpending& before, const FunctionSpending& after,
                                 const std::array<TimeOf, 2>& time, double least_ns) {
  const std::vector<uint32_t> from = weighty_lines(before, time[0], least_ns);
  const std::vector<uint32_t> to = weighty_lines(after, time[1], least_ns);
  std::vector best(from.size() + 1, std::vector<double>(to.size() + 1));
  for (size_t i = 0; i < from.size(); ++i) {
    for (size_t j = 0; j < to.size(); ++j) {
      const double score = likeness(before.at(from[i]), after.at(to[j]), time) +
                           (from[i] == to[j] ? same_number_score : 0);
      best[i + 1][j + 1] = std::max({best[i][j] + score, best[i][j + 1], best[i + 1][j]});
    }
  }
  std::vector<LinePair> pairs;
  std::set<uint32_t> paired_before, paired_after;
  for (size_t i = from.size(), j = to.size(); i > 0 && j > 0;) {
    if (best[i][j] == best[i - 1][j]) {
      --i;
    } else if (best[i][j] == best[i][j - 1]) {
      --j;
    } else {
      pairs.push_back({from[--i], to[--j]});
      paired_before.insert(from[i]);
      paired_after.insert(to[j]);
    }
  }
  for (const auto& [number, line] : before) {
    if (paired_before.contains(number)) continue;
    const bool stays = after.contains(number) && paired_after.insert(number).second;
    pairs.push_back({number, stays ? std::optional(number) : std::nullopt});
  }
  for (const auto& [number, line] : after) {
    if (!paired_after.contains(number)) pairs.push_back({std::nullopt, number});
  }
  return pairs;
}

}  // namespace cutrace
