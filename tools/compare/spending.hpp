// The budgets and steps of some processes, added up by line. It keeps no pointer into a capture.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "verdict/analysis.hpp"

namespace cutrace {

// Whether only the sampler can tell it from the other causes outside CUDA calls.
constexpr bool is_sampled_cause(Spent spent) {
  return spent >= Spent::host_work && spent <= Spent::cpu_starved;
}

// An edit moves lines, but leaves them in their function.
struct SourceFunction {
  std::string file, name;
  bool has_lines = true;  // or else offsets, and `file` is a module

  auto operator<=>(const SourceFunction&) const = default;  // NOLINT(modernize-use-nullptr)
};

// What tells apart the rows of one line of the program's.
struct SpendingKind {
  Spent spent = Spent::unexplained;
  std::string op{};
  std::string inner{};      // the line in a package that it led to
  bool is_between = false;  // the time came before the line's CUDA call

  auto operator<=>(const SpendingKind&) const = default;  // NOLINT(modernize-use-nullptr)
};

// For one GPU, on average, and summed over the processes.
struct SpentTime {
  double run_ns = 0, step_ns = 0;
};

using LineSpending = std::map<SpendingKind, SpentTime>;
using FunctionSpending = std::map<uint32_t, LineSpending>;  // by line or offset

struct StepTimes {
  std::string range;  // empty if they were found by repetition
  double count, p50_ns, mean_ns, p99_ns;
  double busy_ns;       // in each
  double outside_ns;    // after warm-up, and in none
  double rest_mean_ns;  // without the slowest
};

struct Spending {
  void add(const Analysis& analysis);

  // That of the process in which it is greatest, since the slowest rank sets a job's pace.
  double step_figure(double StepTimes::*figure) const;

  std::map<SourceFunction, FunctionSpending> functions;
  std::array<SpentTime, spent_kinds> kinds{};
  std::vector<StepTimes> steps;     // of each process that has any
  size_t budgets = 0, sampled = 0;  // how many processes have one, and a sampler
  bool has_long_warm_up = false;    // which the budget leaves out
  bool is_partial = false;          // some cover only the end of their run
};

// A line before an edit and after it. Either may be missing.
struct LinePair {
  std::optional<uint32_t> before, after;
};

// Pairs each line with the one that it has become. Those that have `least_ns` on their side are
// paired by what they spend time on, in order, and the rest by number.
std::vector<LinePair> pair_lines(const FunctionSpending& before, const FunctionSpending& after,
                                 const std::array<std::function<double(const SpentTime&)>, 2>& time,
                                 double least_ns);

}  // namespace cutrace
