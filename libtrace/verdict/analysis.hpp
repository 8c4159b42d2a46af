#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/facts.hpp"
#include "findings/detection.hpp"
#include "text/short_names.hpp"
#include "text/text.hpp"
#include "verdict/bottleneck.hpp"
#include "verdict/remarks.hpp"

namespace cutrace {

struct Finding : Detection {
  std::string summary{}, advice{};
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
  std::vector<Finding> findings;  // longest first, start-up last; no more than a reader can use
  std::map<std::string_view, uint64_t> findings_raised;  // by id: all of them, start-up aside
};

}  // namespace cutrace
