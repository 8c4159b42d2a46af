// `launch-blocking`: CUDA_LAUNCH_BLOCKING was left on.
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {

std::vector<Detection> find_launch_blocking(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  if (!facts.capture.has_flag(flag_launch_blocking)) return {};
  const SiteGroups groups = group_sites(inquiry, [&](const SiteBlock& site) {
    return facts.operation_of(site.call).category == Category::launch ? own_time(site) : 0;
  });
  if (groups.empty()) return {};
  Detection finding{.id = "launch-blocking",
                    .measured = true,
                    .time_ns = groups.weight(),
                    .culprit = groups.front().subject};
  set_sites(finding, facts, groups);
  finding.figures = {{"launches", groups.count()}};
  finding.claims.times = {{TimeKind::launch_gaps, no_device}};
  finding.fix = running_ahead(facts, finding.claims.calls);
  return {finding};
}

}  // namespace cutrace
