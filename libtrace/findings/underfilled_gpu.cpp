// `underfilled-gpu`: a long kernel uses a sliver of the GPU.
#include "analysis/launches.hpp"
#include "analysis/site_groups.hpp"
#include "findings/finders.hpp"

namespace cutrace {
namespace {

// Other runs of the kernel may have had a grid that fills the GPU.
EventLister runs_like(const LaunchesBlock& runs) {
  return [runs](const EventSearch& search) {
    for (const GpuEvent& run : search.timeline.gpu) {
      if (is_among(run, runs)) search.offer({&run, run.end_ns - run.start_ns});
    }
  };
}

}  // namespace

std::vector<Finding> find_underfilled_gpu(const Analysis& analysis) {
  constexpr size_t max_findings = 64;  // far more than can each have a large share of a run
  const std::vector<LaunchRow> rows = underfilled_launches(analysis.capture);
  std::vector<Finding> findings;
  std::set<Ref> named;
  for (const LaunchRow& row : rows) {
    const Ref kernel = row.runs.work;
    if (findings.size() == max_findings || !named.insert(kernel).second) continue;
    Finding finding{
        .id = "underfilled-gpu", .measured = true, .min_share = large_share, .culprit = kernel};
    uint64_t runs = 0;
    for (const LaunchRow& other : rows) {
      if (other.runs.work != kernel) continue;
      finding.time_ns += other.runs.total_ns;
      runs += other.runs.count;
    }
    if (!analysis.is_significant(finding)) continue;
    // The launches are not at fault, so other findings may still count them.
    const SiteGroups launches = group_sites(
        analysis, [&](const SiteBlock& site) { return site.subject == kernel ? site.count : 0; });
    if (!launches.empty()) set_sites(finding, analysis, launches);
    finding.explains.clear();
    finding.evidence = {.events = runs_like(row.runs), .launches = row.runs};
    finding.summary = "The " + analysis.describe(kernel) + " ran for " +
                      analysis.time(finding.time_ns) + " in " +
                      counted(runs, "launch", "launches") + ", as " + describe_fill(row) + '.';
    if (const auto& occupancy = row.occupancy) {
      finding.summary +=
          " There is room for " + format_count(uint64_t{occupancy->blocks} * row.multiprocessors) +
          " such blocks at once, at " + format_share(occupancy->share, 1.0) + " occupancy.";
    }
    finding.advice = "Share its work out over enough blocks and threads to fill every SM.";
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace cutrace
