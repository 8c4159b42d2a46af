#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/count_effect.hpp"
#include "analysis/evidence.hpp"
#include "analysis/locator.hpp"
#include "analysis/operations.hpp"
#include "analysis/time_split.hpp"
#include "model/timeline.hpp"
#include "text/short_names.hpp"
#include "text/text.hpp"

namespace cutrace {

// No finding but a leak is raised for less than this much time, or for less than its share of the
// run after start-up. A pattern that healthy programs also show a little of needs a larger share.
inline constexpr uint64_t min_finding_ns = 1'000'000;
inline constexpr double small_share = 0.01, pattern_share = 0.05, large_share = 0.1;

struct Where {
  Ref stack = 0;
  Ref range = 0;  // the name of the enclosing NVTX range
};

inline Where where_of(const Capture& capture, const KeptCall& call) {
  const SiteBlock* site = find_in(capture.sites.calls, call.site);
  return site != nullptr ? Where{site->stack, site->range} : Where{};
}

struct RelatedSite {
  std::string_view role;  // "launched", "freed", "also", ...
  Ref stack = 0;
};

struct Finding {
  std::string_view id;
  bool measured = false;  // else `likely`
  std::string_view call{};
  uint64_t time_ns = 0;
  double min_share = small_share;
  Ref culprit = 0;
  std::string_view other_culprit{};  // where it is no GPU work
  Where site{};
  std::vector<RelatedSite> related{};
  std::string summary{}, advice{};
  bool from_events = false;  // so it covers only the events that the ring holds
  bool is_startup = false;
  std::vector<const SiteBlock*> explains{};  // calls that no later finding is to count again
  Evidence evidence{};
};

// What `cutrace report` has and the exit summary goes without.
struct Extras {
  Symbols* symbols = nullptr;
  const Timeline* timeline = nullptr;
};

// What the exit summary and every report are made from. It points into the capture and the extras.
struct Analysis {
  Analysis(const Capture& of, const Style& in_style, const Extras& extras = {});

  bool is_significant(const Finding& finding) const;
  bool has_finding(std::string_view id) const;
  bool is_explained(const SiteBlock& site) const { return explained_.contains(&site); }

  // Never fails: a call that the capture lacks gets a placeholder.
  const Operation& operation_of(CallId call) const;

  // The share of the run's events that the ring holds, which is no share of its time.
  double event_share() const { return timeline != nullptr ? timeline->share : 0; }

  // "the last 35.0% of the run's events".
  std::string events_held() const;

  // "kernel fill(int*)", "graph [...]" or "copy host to device", in `width` columns.
  std::string describe(Ref work, size_t width = 72) const;

  std::string time(uint64_t ns) const { return format_duration(ns, style); }

  const Capture& capture;
  Style style;
  const Timeline* timeline;
  Locator locator;
  ShortNames names;  // of its GPU work
  RunTotals totals;
  std::vector<Operation> operations;
  TimeSplit split;
  std::optional<CountEffect> managed_effect, pinned_effect;
  std::vector<Finding> findings;  // longest first, and no more than a reader can use
  std::map<std::string_view, uint64_t> findings_raised;  // by id: all of them, start-up aside

 private:
  Operation unknown_operation_;
  std::vector<const Operation*> by_call_;
  std::set<const SiteBlock*> explained_;
};

}  // namespace cutrace
