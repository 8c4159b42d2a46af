// `pageable-copy`: an asynchronous copy blocks, because its host memory is not pinned.
#include "analysis/site_groups.hpp"
#include "findings/finders.hpp"

namespace cutrace {

std::vector<Finding> find_pageable_copy(const Analysis& analysis) {
  // One that mostly waited for earlier work is a hidden wait.
  const SiteGroups groups = group_sites(analysis, [](const SiteBlock& site) {
    return site.cause == Cause::pageable && site.wait_ns < site.total_ns / 2 ? own_time(site) : 0;
  });
  if (groups.empty()) return {};
  Finding finding{.id = "pageable-copy",
                  .measured = analysis.capture.has_gpu_records(),
                  .time_ns = groups.weight(),
                  .min_share = pattern_share,
                  .other_culprit = "pageable memory"};
  set_sites(finding, analysis, groups);
  finding.summary = printable(finding.call) + " blocked for " + analysis.time(finding.time_ns) +
                    " in " + counted(groups.count(), "call", "calls") + ", while it copied " +
                    format_bytes(groups.bytes()) + " of pageable memory.";
  finding.advice =
      "Pin the host buffer (cudaMallocHost; pin_memory in PyTorch), and the call returns at once.";
  return {finding};
}

}  // namespace cutrace
