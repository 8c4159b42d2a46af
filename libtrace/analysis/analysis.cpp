#include "analysis/analysis.hpp"

#include <algorithm>

#include "analysis/hidden_wait.hpp"
#include "analysis/managed_count.hpp"

namespace cutrace {
namespace {

constexpr std::vector<Finding> (*finders[])(const Analysis&) = {
    find_hidden_waits,
    find_managed_count,
};

}  // namespace

Analysis::Analysis(const Capture& of, const Style& in_style)
    : capture(of),
      style(in_style),
      totals(totals_of(of)),
      operations(operations_of(of)),
      managed_effect(count_effect(of, MemoryKind::managed)),
      pinned_effect(count_effect(of, MemoryKind::pinned)) {
  for (const auto find : finders) {
    for (Finding& finding : find(*this)) {
      if (is_significant(finding.time_ns)) findings.push_back(std::move(finding));
    }
  }
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& a, const Finding& b) { return a.time_ns > b.time_ns; });
}

bool Analysis::is_significant(uint64_t time_ns) const {
  const uint64_t steady_ns = totals.duration_ns - std::min(totals.duration_ns, totals.startup_ns);
  return time_ns >= min_finding_ns &&
         static_cast<double>(time_ns) >= min_finding_share * static_cast<double>(steady_ns);
}

std::string describe_work(const Work& work, size_t width) {
  const std::string kind = work.kind == WorkKind::kernel ? "kernel " : "";
  return kind + shorten_name(work.name, width - kind.size());
}

}  // namespace cutrace
