// `ping-pong`: the host and the GPU take turns on a managed buffer.
#include "analysis/allocations.hpp"
#include "analysis/findings/finders.hpp"
#include "analysis/site_groups.hpp"

namespace cutrace {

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
  relate_launches(finding, analysis);
  const PagingFigures& figures = top.figures;
  finding.summary =
      "The host and " +
      (finding.culprit != 0 ? describe_work(analysis.capture.work(finding.culprit)) : "the GPU") +
      " took turns on " + format_bytes(figures.touched_bytes) + " of managed memory. " +
      format_bytes(figures.to_device_bytes) + " moved to the GPU and " +
      format_bytes(figures.to_host_bytes) + " back, which took " + analysis.time(top.time_ns()) +
      '.';
  finding.advice =
      "Keep it on one side: do the host's step on the GPU too, or give each side a buffer of its "
      "own.";
  return {finding};
}

}  // namespace cutrace
