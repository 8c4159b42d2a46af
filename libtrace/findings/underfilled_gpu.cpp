// `underfilled-gpu`: a kernel uses a sliver of the GPU.
#include "analysis/estimated_launches.hpp"
#include "analysis/launches.hpp"
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

constexpr uint64_t least_kernel_ns = 5000;

// Other runs of the kernel may have had a grid that fills the GPU.
EventLister runs_like(const LaunchesBlock& runs) {
  return [runs](const EventSearch& search) {
    for (const GpuEvent& run : search.timeline.gpu) {
      if (is_among(run, runs)) search.offer({&run, run.end_ns - run.start_ns});
    }
  };
}

}  // namespace

std::vector<Detection> find_underfilled_gpu(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  constexpr size_t max_findings = 64;  // far more than can each have a large share of a run
  std::vector<LaunchRow> rows = facts.capture.is_estimated() ? likely_underfilled_launches(facts)
                                                             : underfilled_launches(facts.capture);
  std::erase_if(rows, [&](auto& row) { return !inquiry.covers(device_id(row.runs.device)); });
  std::vector<Detection> findings;
  std::set<Ref> named;
  for (const LaunchRow& row : rows) {
    const Ref kernel = row.runs.work;
    if (findings.size() == max_findings || !named.insert(kernel).second) continue;
    Detection finding{.id = "underfilled-gpu",
                      .measured = true,
                      .time_kind = TimeKind::running,
                      .min_share = large_share,
                      .culprit = kernel,
                      .device = if_known(inquiry.device),
                      .needs_gain = true};
    uint64_t runs = 0;
    double unused_ns = 0;  // what the SMs that had no block would have taken over
    for (const LaunchRow& other : rows) {
      if (other.runs.work != kernel) continue;
      finding.time_ns += other.runs.total_ns;
      runs += other.runs.count;
      unused_ns += static_cast<double>(other.runs.total_ns) *
                   (1 - static_cast<double>(other.shape.blocks()) / other.multiprocessors);
    }
    if (finding.time_ns < (facts.budget ? facts.budget->steady_ns() / 20 : 0)) continue;
    // The launches are not at fault, so other findings may still count them.
    const SiteGroups launches = launches_of(inquiry, kernel, inquiry.device);
    if (!launches.empty()) set_sites(finding, facts, launches);
    finding.claims = {};
    const auto all_ns =
        static_cast<double>(runs_on(facts.capture.work(kernel), inquiry.device).total_ns);
    const double share = unused_ns / std::max(all_ns, static_cast<double>(finding.time_ns));
    finding.fix = {
        .removes = [=](const Moment& moment) { return moment.work == kernel ? share : 0; },
        .least_work_ns = least_kernel_ns};
    finding.evidence = {.events = runs_like(row.runs)};
    finding.figures = {{"launches", runs}};
    add_fill(finding, row);
    if (const auto& occupancy = row.occupancy) {
      finding.add_figures({{"room_for_blocks", uint64_t{occupancy->blocks} * row.multiprocessors},
                           {"occupancy_share", occupancy->share}});
    }
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace cutrace
