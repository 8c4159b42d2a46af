// What differs between two runs, and whether it is more than noise. The thresholds are in
// docs/reference/diff.md.
#pragma once

#include "tools/compare/side.hpp"

namespace cutrace {

// The section whose figures are of the run as a whole.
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

// How much chance alone can add to a stretch of the host's time, and to a GPU's busy time.
inline constexpr double host_slack_ns = 25e6, busy_slack_ns = 100e3;

inline Change::Verdict direction(double before, double after) {
  return after > before ? Change::up : Change::down;
}

inline bool beyond(double before, double after, double factor, double slack = 0) {
  return std::max(before, after) > factor * std::min(before, after) + slack;
}

// With several runs on each side, they show the noise themselves.
using Measure = std::function<double(const Figures&)>;
bool runs_overlap(const Side& before, const Side& after, const Measure& of_before,
                  const Measure& of_after);

// `noise` is the share by which a time can differ between runs of the same thing.
std::vector<Change> changes_between(const Side& before, const Side& after, double noise);

}  // namespace cutrace
