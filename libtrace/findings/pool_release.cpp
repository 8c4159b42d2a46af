// `pool-release`: a pool gives its memory back at each sync, and has to get it again.
#include "analysis/site_groups.hpp"
#include "findings/finders.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_refills = 5;

}  // namespace

std::vector<Finding> find_pool_release(const Analysis& analysis) {
  const SiteGroups groups = group_sites(analysis, [](const SiteBlock& site) {
    return site.cause == Cause::pool_refill ? own_time(site) : 0;
  });
  if (groups.count() < min_refills) return {};
  Finding finding{.id = "pool-release",
                  .measured = true,
                  .time_ns = groups.weight(),
                  .other_culprit = "the pool's release threshold"};
  set_sites(finding, analysis, groups);
  finding.summary = printable(finding.call) + " spent " + analysis.time(finding.time_ns) + " in " +
                    counted(groups.count(), "call", "calls") +
                    " on growing a pool that had just shrunk, by " +
                    format_bytes(groups.bytes() / groups.count()) + " on average.";
  finding.advice =
      "A pool releases memory at each sync. Raise cudaMemPoolAttrReleaseThreshold to what the loop "
      "needs.";
  return {finding};
}

}  // namespace cutrace
