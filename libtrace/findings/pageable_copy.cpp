// `pageable-copy`: an asynchronous copy blocks, because its host memory is not pinned.
#include "findings/finders.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {

std::vector<Detection> find_pageable_copy(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  // One that mostly waited for earlier work is a hidden wait.
  const SiteGroups groups = group_sites(inquiry, [](const SiteBlock& site) {
    return site.cause == Cause::pageable && site.wait_ns < site.total_ns / 2 ? own_time(site) : 0;
  });
  if (groups.empty()) return {};
  Detection finding{.id = "pageable-copy",
                    .measured = facts.capture.has_gpu_records(),
                    .time_ns = groups.weight(),
                    .min_share = pattern_share,
                    .other_culprit = "pageable memory",
                    .device = groups.device()};
  set_sites(finding, facts, groups);
  finding.figures = {{"calls", groups.count()}, {"copied_bytes", groups.bytes()}};
  return {finding};
}

}  // namespace cutrace
