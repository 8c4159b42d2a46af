#include "verdict/analysis.hpp"

#include <algorithm>

#include "verdict/words.hpp"

namespace cutrace {
namespace {

constexpr size_t max_findings = 32;

std::vector<std::string_view> work_names_in(const Capture& capture) {
  std::vector<std::string_view> names;
  names.reserve(capture.works.size());
  for (const auto& [ref, work] : capture.works) names.push_back(work.name);
  return names;
}

}  // namespace

Analysis::Analysis(const Capture& of, const Style& in_style, const Extras& extras)
    : Facts(of, extras), style(in_style), names(work_names_in(of)) {
  for (Judged& found : judge_run(*this)) {
    if (!found.is_startup) ++findings_raised[found.id];
    if (found.is_fault()) ++faults;
    if (findings.size() < max_findings) findings.push_back(in_words(*this, std::move(found)));
  }
  health = health_of(*this);
}

bool Analysis::has_finding(std::string_view id) const {
  return std::any_of(findings.begin(), findings.end(),
                     [&](const Finding& finding) { return finding.id == id; });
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
