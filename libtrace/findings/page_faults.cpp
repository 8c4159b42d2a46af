// `page-faults`: a kernel is bound by demand paging.
#include "analysis/allocations.hpp"
#include "analysis/copies.hpp"
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

// The runs that faulted for half their time or more. The totals may show that all of them did.
EventLister faulting_runs(Ref kernel, DeviceId device, bool all_did) {
  return [=](const EventSearch& search) {
    for (const GpuEvent& run : search.timeline.gpu) {
      if (run.work != kernel || !may_be_same(search.facts.gpu_of(run.device), device)) continue;
      if (all_did) search.offer({&run, run.end_ns - run.start_ns});
      uint64_t fault_ns = 0;
      for (const PagingEvent& paging :
           starting_in(search.timeline.all<PagingEvent>(), run.start_ns, run.end_ns)) {
        if (paging.kind != PagingEvent::gpu_fault ||
            !may_be_same(search.facts.gpu_of(paging.device), device))
          continue;
        fault_ns += std::min(paging.end_ns, run.end_ns) - paging.start_ns;
      }
      if (2 * fault_ns >= run.end_ns - run.start_ns) search.offer({&run, fault_ns, 1});
    }
  };
}

}  // namespace

std::vector<Detection> find_page_faults(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  std::vector<PagingRow> rows = paging_rows(facts);
  std::erase_if(rows, [&](const PagingRow& row) {
    return !inquiry.covers(row.device) || inquiry.taken.paging.contains(row.location);
  });
  Tally<Ref> fault_ns;
  Detection finding{.id = "page-faults",
                    .measured = true,
                    .time_kind = TimeKind::paging,
                    .device = if_known(inquiry.device)};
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
    bytes += of_culprit(row).to_device_bytes + of_culprit(row).from_peer_bytes;
    if (&row != rows.data() && row.site != nullptr && finding.related.size() < 3) {
      finding.related.push_back({"also", row.site->stack});
    }
  }
  const AllocationSiteBlock* site = rows.front().site;
  finding.call = site != nullptr ? facts.capture.call_name(site->call) : "cudaLaunchKernel";
  finding.site = rows.front().where();
  const uint64_t all_runs = runs_on(facts.capture.work(finding.culprit), inquiry.device).count;
  finding.evidence = {.events = faulting_runs(finding.culprit, inquiry.device, runs >= all_runs),
                      .allocations = site,
                      .is_paging = true};
  relate_launches(finding, inquiry);
  finding.figures = {{"fault_ns", fault_ns[finding.culprit]},
                     {"runs", runs},
                     {"running_ns", run_ns},
                     {"moved_bytes", bytes}};
  // A prefetch still has to move the bytes.
  const double rate = link_rate(facts, CopyDirection::host_to_device, inquiry.device);
  uint64_t& saved_ns = fault_ns[finding.culprit];
  saved_ns =
      minus(saved_ns, static_cast<uint64_t>(std::min(static_cast<double>(bytes) / rate, 1e18)));
  add_faults(finding, inquiry, fault_ns);
  return {finding};
}

}  // namespace cutrace
