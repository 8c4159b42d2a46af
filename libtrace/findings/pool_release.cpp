// `pool-release`: a pool gives its memory back at each sync, and has to get it again.
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_refills = 5;

}  // namespace

std::vector<Detection> find_pool_release(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  const SiteGroups groups = group_sites(inquiry, [](const SiteBlock& site) {
    return site.cause == Cause::pool_refill ? own_time(site) : 0;
  });
  if (groups.count() < min_refills) return {};
  Detection finding{.id = "pool-release",
                    .measured = true,
                    .time_ns = groups.weight(),
                    .min_share = pattern_share,
                    .other_culprit = "the pool's release threshold",
                    .device = groups.device(),
                    .needs_gain = true};
  set_sites(finding, facts, groups);
  finding.figures = {{"calls", groups.count()},
                     {"mean_released_bytes", groups.bytes() / groups.count()}};
  // The pool shrinks inside a sync, after the GPU's work is over.
  finding.fix = {either(in_calls(facts, finding.claims.calls), spent_on(Spent::syncing))};
  return {finding};
}

}  // namespace cutrace
