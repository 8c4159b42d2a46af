#include "verdict/analysis.hpp"

#include <algorithm>

#include "findings/finders.hpp"

namespace cutrace {
namespace {

constexpr size_t max_findings = 32;

// A wait comes first, and why its kernel was slow next, although the kernel ran for longer.
void put_causes_after_their_waits(std::vector<Finding>& findings) {
  for (auto cause = findings.end(); cause != findings.begin();) {
    if ((--cause)->id != "underfilled-gpu") continue;
    const auto wait = std::find_if(cause, findings.end(), [&](const Finding& finding) {
      return finding.id == "hidden-wait" && finding.culprit == cause->culprit;
    });
    if (wait != findings.end()) std::rotate(cause, cause + 1, wait + 1);
  }
}

std::vector<std::string_view> work_names_in(const Capture& capture) {
  std::vector<std::string_view> names;
  names.reserve(capture.works.size());
  for (const auto& [ref, work] : capture.works) names.push_back(work.name);
  return names;
}

}  // namespace

Analysis::Analysis(const Capture& of, const Style& in_style, const Extras& extras)
    : capture(of),
      style(in_style),
      timeline(extras.timeline),
      locator(of, extras.symbols),
      names(work_names_in(of)),
      totals(totals_of(of)),
      operations(operations_of(of)),
      split(split_time(of, operations, totals)),
      managed_effect(count_effect(of, MemoryKind::managed)),
      pinned_effect(count_effect(of, MemoryKind::pinned)),
      by_call_(max_calls, &unknown_operation_) {
  unknown_operation_.name = of.call_name(0);
  for (const Operation& operation : operations) {
    for (const CallId call : operation.calls) by_call_[call] = &operation;
  }
  if (of.has_flag(flag_counters)) return;
  for (const Finder& finder : finders) {
    for (Finding& finding : finder.find(*this)) {
      if (!is_significant(finding)) continue;
      explained_.insert(finding.explains.begin(), finding.explains.end());
      if (!finding.is_startup) ++findings_raised[finding.id];
      findings.push_back(std::move(finding));
    }
  }
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& a, const Finding& b) { return a.time_ns > b.time_ns; });
  put_causes_after_their_waits(findings);
  findings.resize(std::min(findings.size(), max_findings));
}

bool Analysis::is_significant(const Finding& finding) const {
  if (finding.min_share == 0) return true;
  const double run_ns =
      static_cast<double>(split.steady_ns()) * (finding.from_events ? event_share() : 1);
  return finding.time_ns >= min_finding_ns &&
         static_cast<double>(finding.time_ns) >= finding.min_share * run_ns;
}

bool Analysis::has_finding(std::string_view id) const {
  return std::any_of(findings.begin(), findings.end(),
                     [&](const Finding& finding) { return finding.id == id; });
}

const Operation& Analysis::operation_of(CallId call) const {
  return call < by_call_.size() ? *by_call_[call] : unknown_operation_;
}

std::string Analysis::events_held() const {
  return "the last " + format_share(event_share(), 1.0) + " of the run's events";
}

std::string Analysis::describe(Ref work, size_t width) const {
  const Work& described = capture.work(work);
  const std::string kind = described.kind == WorkKind::kernel ? "kernel " : "";
  return kind + names.of(described.name, width - kind.size());
}

}  // namespace cutrace
