// The figure that a rule names, and whether one capture holds all the evidence for it.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "verdict/analysis.hpp"

namespace cutrace {

struct Figure {
  enum Subject { call, kernel, memory, findings, dropped, gpu, idle, step };

  Subject subject = call;
  std::string name, metric;
  MemoryKind kind = MemoryKind::managed;

  // Whether more evidence could only raise it.
  bool only_grows() const;
};

// A share of the time is counted in these parts.
inline constexpr uint64_t whole_share = 1'000'000'000;

struct Reading {
  std::optional<uint64_t> value;  // none if the process made no such call, or ran no such kernel
  std::string lack{};             // why it may be drawn from only a part of what happened
  bool names_something = true;    // that cutrace or this capture knows
  std::set<std::string> parts{};  // the calls or kernels that it adds up
  std::string remark{};           // what a pass does not say
  std::optional<uint64_t> at_most{};  // if `lack` can raise it only so far
};

// One for each GPU if the figure is a GPU's, or else just one.
// `may_end_early` accepts that the last GPU records of a process that did not exit never came.
std::vector<Reading> read_figure(const Figure& figure, const Analysis& analysis,
                                 bool may_end_early);

}  // namespace cutrace
