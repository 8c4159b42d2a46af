// What differs between two runs, and whether it is more than noise. docs/comparing.md has the
// rules.
#pragma once

#include "tools/common/job.hpp"

namespace cutrace {

// One side of a comparison: one run, or several.
struct Side {
  void add(const Analysis& analysis);

  Job job{true};
  std::map<std::string, MemoryTotals> allocations;  // by kind and function, since lines move
};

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

// `noise` is the share by which a median can differ between runs of the same thing.
std::vector<Change> changes_between(const Side& before, const Side& after, double noise);

}  // namespace cutrace
