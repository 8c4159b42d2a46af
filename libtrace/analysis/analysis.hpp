#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/count_effect.hpp"
#include "analysis/operations.hpp"
#include "analysis/text.hpp"

namespace cutrace {

// No finding is raised for less than this much time, or this share of the run after start-up.
inline constexpr uint64_t min_finding_ns = 1'000'000;
inline constexpr double min_finding_share = 0.01;

struct Finding {
  std::string_view id;
  bool measured = false;  // else `likely`
  std::string_view call;
  uint64_t time_ns = 0;
  Ref culprit = 0;
  std::string summary, advice;
};

// What the exit summary and every report are made from. It points into the capture.
struct Analysis {
  Analysis(const Capture& of, const Style& in_style);

  bool is_significant(uint64_t time_ns) const;

  const Capture& capture;
  Style style;
  RunTotals totals;
  std::vector<Operation> operations;
  std::optional<CountEffect> managed_effect, pinned_effect;
  std::vector<Finding> findings;  // longest first
};

// "kernel fill(int*)", "graph [...]" or "copy host to device", in at most `width` columns.
std::string describe_work(const Work& work, size_t width);

}  // namespace cutrace
