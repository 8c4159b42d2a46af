#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/facts.hpp"
#include "text/short_names.hpp"
#include "text/text.hpp"
#include "verdict/bottleneck.hpp"
#include "verdict/health.hpp"
#include "verdict/judge.hpp"
#include "verdict/remarks.hpp"

namespace cutrace {

struct Finding : Judged {
  std::string summary{}, advice{};
  std::string gain{};     // a sentence; empty if there is none worth giving
  Lines details{};        // rows that follow the summary
  std::string command{};  // that the advice leads up to
};

// What the exit summary and every report are made from: the facts, and the findings in words.
struct Analysis : Facts {
  Analysis(const Capture& of, const Style& in_style, const Extras& extras = {});

  bool has_finding(std::string_view id) const;

  // "the last 35.0% of the run's events".
  std::string events_held() const;

  // "kernel fill(int*)", "graph [...]" or "copy host to device", in `width` columns.
  std::string describe(Ref work, size_t width = 72) const;

  std::string time(uint64_t ns) const { return format_duration(ns, style); }

  Style style;
  ShortNames names;               // of its GPU work
  std::vector<Finding> findings;  // failures, then the largest gain; no more than a reader can use
  std::map<std::string_view, uint64_t> findings_raised;  // by id: all of them, start-up aside
  uint64_t faults = 0;  // of those, the ones that a healthy program would not have
  Health health;
};

}  // namespace cutrace
