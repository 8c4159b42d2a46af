// `pageable-copy`: copies are slow, or block, because their host memory is not pinned.
#include "analysis/copies.hpp"
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

// A smaller copy's time is mostly not that of its bytes.
constexpr uint64_t min_mean_bytes = 128 << 10;

struct SlowCopies {
  std::map<std::pair<StackRef, Ref>, double> excess;  // the share of its time, by stack and work
  std::set<const SiteBlock*> sites;
  double bytes = 0, time_ns = 0, pinned_ns = 0;
};

SlowCopies slow_copies(const Facts& facts) {
  SlowCopies slow;
  for (const CopyLine& line : copy_lines(facts, no_device)) {
    const auto bytes = static_cast<double>(line.bytes), time_ns = static_cast<double>(line.time_ns);
    const double pinned_ns = bytes / line.best_rate;
    if (!line.is_pageable || line.bytes / line.count < min_mean_bytes) continue;
    for (const auto& [ref, count] : line.sites) {
      const SiteBlock& site = facts.capture.sites.calls.at(ref);
      slow.sites.insert(&site);
      slow.excess[{site.stack, line.work}] = std::max(1 - pinned_ns / time_ns, 0.0);
    }
    slow.bytes += bytes;
    slow.time_ns += time_ns;
    slow.pinned_ns += pinned_ns;
  }
  return slow;
}

}  // namespace

std::vector<Detection> find_pageable_copy(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  const SlowCopies slow = slow_copies(facts);
  const SiteGroups groups = group_sites(inquiry, [&](const SiteBlock& site) {
    // An asynchronous one that mostly waited for earlier work is a hidden wait.
    const bool blocks = site.cause == Cause::pageable && site.wait_ns < site.total_ns / 2;
    return blocks || slow.sites.contains(&site) ? own_time(site) : 0;
  });
  if (groups.empty()) return {};
  Detection finding{.id = "pageable-copy",
                    .measured = facts.capture.has_gpu_records(),
                    .time_ns = groups.weight(),
                    .min_share = pattern_share,
                    .other_culprit = "pageable memory",
                    .device = groups.device(),
                    .needs_gain = true};
  set_sites(finding, facts, groups);
  finding.figures = {{"calls", groups.count()}, {"copied_bytes", groups.bytes()}};
  if (slow.time_ns > 0) {
    finding.add_figures({{"rate_gb_per_s", slow.bytes / slow.time_ns},
                         {"link_gb_per_s", slow.bytes / slow.pinned_ns}});
  }

  // With pinned memory, an asynchronous copy returns at once. What it brings is still waited for.
  const std::set<Ref> downloads = sites_copying(facts, CopyDirection::device_to_host);
  std::set<const SiteBlock*> asynchronous;
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    if (finding.claims.has(site) && site.cause == Cause::pageable && !downloads.contains(ref)) {
      asynchronous.insert(&site);
    }
  }
  finding.fix = running_ahead(facts, asynchronous);
  finding.fix.removes =
      either(in_calls(facts, finding.claims.calls), [excess = slow.excess](const Moment& moment) {
        const double* share = find_in(excess, {moment.stack, moment.work});
        return share != nullptr ? *share : 0;
      });
  return {finding};
}

}  // namespace cutrace
