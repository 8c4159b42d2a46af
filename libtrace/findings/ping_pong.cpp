// `ping-pong`: the host and the GPU take turns on a managed buffer.
#include <utility>

#include "analysis/allocations.hpp"
#include "analysis/site_groups.hpp"
#include "findings/finders.hpp"

namespace cutrace {
namespace {

// The runs that fetched pages back from the host. A first touch is not yet a turn. The totals may
// show that all later runs did.
EventLister fetching_runs(Ref kernel, bool all_later_did) {
  return [kernel, all_later_did](const EventSearch& search) {
    bool is_later = false;
    std::map<uint64_t, uint64_t> taken;  // by the host: the end of each stretch, by its address
    auto next = search.timeline.all<PagingEvent>().begin();
    for (const GpuEvent& run : search.timeline.gpu) {
      if (run.work != kernel) continue;
      if (std::exchange(is_later, true) && all_later_did) {
        search.offer({&run, run.end_ns - run.start_ns});
      }
      for (; next != search.timeline.all<PagingEvent>().end() && next->start_ns < run.start_ns;
           ++next) {
        if (next->kind != PagingEvent::to_host) continue;
        taken[next->address] = std::max(taken[next->address], next->address + next->amount);
      }
      uint64_t fetching_ns = 0;
      for (const PagingEvent& move :
           starting_in(search.timeline.all<PagingEvent>(), run.start_ns, run.end_ns)) {
        const auto after = taken.upper_bound(move.address);
        if (move.kind == PagingEvent::to_device && after != taken.begin() &&
            move.address < std::prev(after)->second) {
          fetching_ns += move.end_ns - move.start_ns;
        }
      }
      search.offer({&run, fetching_ns, 1});
    }
  };
}

}  // namespace

std::vector<Finding> find_ping_pong(const Analysis& analysis) {
  std::vector<PagingRow> rows = paging_rows(analysis);
  std::erase_if(rows, [](const PagingRow& row) { return !row.bounces(); });
  if (rows.empty()) return {};
  const PagingRow& top = rows.front();
  const std::vector<Ref> kernels = top.kernels();
  Finding finding{.id = "ping-pong",
                  .measured = true,
                  .call = analysis.capture.call_name(top.site->call),
                  .culprit = kernels.empty() ? 0 : kernels.front(),
                  .site = top.where()};
  for (const PagingRow& row : rows) {
    finding.time_ns += row.time_ns();
    if (&row != &top && finding.related.size() < 3)
      finding.related.push_back({"also", row.site->stack});
  }
  const bool all_turned =
      finding.culprit != 0 && top.by_work.at(finding.culprit).turns / top.figures.touched + 1 >=
                                  analysis.capture.work(finding.culprit).count;
  finding.evidence = {.events = fetching_runs(finding.culprit, all_turned),
                      .allocations = top.site,
                      .is_paging = true};
  relate_launches(finding, analysis);
  const PagingFigures& figures = top.figures;
  finding.summary = "The host and " +
                    (finding.culprit != 0 ? analysis.describe(finding.culprit) : "the GPU") +
                    " took turns on " + format_bytes(figures.touched_bytes) +
                    " of managed memory. " + format_bytes(figures.to_device_bytes) +
                    " moved to the GPU and " + format_bytes(figures.to_host_bytes) +
                    " back, which took " + analysis.time(top.time_ns()) + '.';
  finding.advice =
      "Keep it on one side: do the host's step on the GPU too, or give each side a buffer of its "
      "own.";
  return {finding};
}

}  // namespace cutrace
