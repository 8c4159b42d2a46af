// What differs between two runs, and whether it is more than noise. The thresholds are in
// docs/reference/diff.md.
#pragma once

#include "tools/compare/side.hpp"

namespace cutrace {

// The first section, whose figures are of the run as a whole.
inline constexpr std::string_view run_section = "run";

struct Change {
  enum Unit { count, time, bytes };
  enum Verdict { same, noise, too_few, up, down, appeared, gone };

  std::string_view section;
  std::string name;
  std::string_view figure;
  Unit unit = count;
  std::optional<double> before, after;  // for one process, on average
  Verdict verdict = same;

  bool is_real() const { return verdict >= up; }
};

// `noise` is the share by which a time can differ between runs of the same thing.
std::vector<Change> changes_between(const Side& before, const Side& after, double noise);

}  // namespace cutrace
