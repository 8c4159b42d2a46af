// `launch-blocking`: CUDA_LAUNCH_BLOCKING was left on.
#include "analysis/site_groups.hpp"
#include "findings/finders.hpp"

namespace cutrace {

std::vector<Finding> find_launch_blocking(const Analysis& analysis) {
  if (!analysis.capture.has_flag(flag_launch_blocking)) return {};
  const SiteGroups groups = group_sites(analysis, [&](const SiteBlock& site) {
    return analysis.operation_of(site.call).category == Category::launch ? own_time(site) : 0;
  });
  if (groups.empty()) return {};
  Finding finding{.id = "launch-blocking",
                  .measured = true,
                  .time_ns = groups.weight(),
                  .culprit = groups.front().subject};
  set_sites(finding, analysis, groups);
  finding.summary = "CUDA_LAUNCH_BLOCKING=1 makes each launch wait for its kernel. " +
                    counted(groups.count(), "launch", "launches") + " took " +
                    analysis.time(finding.time_ns) + '.';
  finding.advice =
      "It is for debugging: unset it, so that the host runs beside the GPU. The kernels' own time "
      "stays.";
  return {finding};
}

}  // namespace cutrace
