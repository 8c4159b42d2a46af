// `page-faults`: a kernel is bound by demand paging.
#include "analysis/allocations.hpp"
#include "analysis/site_groups.hpp"
#include "findings/finders.hpp"

namespace cutrace {
namespace {

// The runs that faulted for half their time or more. The totals may show that all of them did.
EventLister faulting_runs(Ref kernel, bool all_did) {
  return [kernel, all_did](const EventSearch& search) {
    for (const GpuEvent& run : search.timeline.gpu) {
      if (run.work != kernel) continue;
      if (all_did) search.offer({&run, run.end_ns - run.start_ns});
      uint64_t fault_ns = 0;
      for (const PagingEvent& paging :
           starting_in(search.timeline.all<PagingEvent>(), run.start_ns, run.end_ns)) {
        if (paging.kind != PagingEvent::gpu_fault) continue;
        fault_ns += std::min(paging.end_ns, run.end_ns) - paging.start_ns;
      }
      if (2 * fault_ns >= run.end_ns - run.start_ns) search.offer({&run, fault_ns, 1});
    }
  };
}

}  // namespace

std::vector<Finding> find_page_faults(const Analysis& analysis) {
  std::vector<PagingRow> rows = paging_rows(analysis);
  if (analysis.has_finding("ping-pong")) {
    std::erase_if(rows, [](const PagingRow& row) { return row.bounces(); });
  }
  Tally<Ref> fault_ns;
  Finding finding{.id = "page-faults", .measured = true};
  for (const PagingRow& row : rows) {
    for (const auto& [work, figures] : row.by_work) fault_ns[work] += figures.bound_fault_ns;
    finding.time_ns += row.figures.bound_fault_ns;
  }
  if (finding.time_ns == 0) return {};
  finding.culprit = fault_ns.top();

  std::erase_if(rows, [&](const PagingRow& row) { return !row.by_work.contains(finding.culprit); });
  const auto of_culprit = [&](const PagingRow& row) -> const PagingFigures& {
    return row.by_work.at(finding.culprit);
  };
  std::stable_sort(rows.begin(), rows.end(), [&](const PagingRow& a, const PagingRow& b) {
    return of_culprit(a).bound_fault_ns > of_culprit(b).bound_fault_ns;
  });
  uint64_t runs = 0, run_ns = 0, bytes = 0;
  for (const PagingRow& row : rows) {
    runs += of_culprit(row).bound_runs;
    run_ns += of_culprit(row).bound_run_ns;
    bytes += of_culprit(row).to_device_bytes;
    if (&row != rows.data() && row.site != nullptr && finding.related.size() < 3) {
      finding.related.push_back({"also", row.site->stack});
    }
  }
  const AllocationSiteBlock* site = rows.front().site;
  finding.call = site != nullptr ? analysis.capture.call_name(site->call) : "cudaLaunchKernel";
  finding.site = rows.front().where();
  finding.evidence = {.events = faulting_runs(finding.culprit,
                                              runs >= analysis.capture.work(finding.culprit).count),
                      .allocations = site,
                      .is_paging = true};
  relate_launches(finding, analysis);
  const uint64_t own_fault_ns = fault_ns[finding.culprit];
  finding.summary = "Page faults took " + analysis.time(own_fault_ns) + " (" +
                    format_share(own_fault_ns, std::max(run_ns, own_fault_ns)) + ") of " +
                    counted(runs, "run", "runs") + " of " + analysis.describe(finding.culprit) +
                    ", and moved " + format_bytes(bytes) + " to the GPU.";
  finding.advice = "Prefetch the memory with cudaMemPrefetchAsync before the launch.";
  return {finding};
}

}  // namespace cutrace
