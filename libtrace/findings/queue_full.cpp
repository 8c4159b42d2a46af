// `queue-full`: launches block because the driver's queue is full.
#include "analysis/site_groups.hpp"
#include "findings/finders.hpp"

namespace cutrace {
namespace {

// Without records, a few slow launches may be noise.
constexpr uint64_t min_inferred_launches = 100;

// Only sites count the wait for room. A call that took as long as their mean wait had one.
uint64_t wait_for_room(const EventSearch& search, const TimedCall& call, const SiteBlock& site) {
  const Stalls stalls = stalls_in(search.analysis, call);
  const uint64_t time_ns = minus(call.duration_ns, stalls.loading_ns() + stalls.tracer_ns);
  return time_ns >= site.stalls.queue_ns / std::max(site.queue_calls, 1U) ? time_ns : 0;
}

}  // namespace

std::vector<Finding> find_queue_full(const Analysis& analysis) {
  const bool measured = analysis.capture.has_flag(flag_had_stalls);
  const SiteGroups groups = group_sites(analysis, [&](const SiteBlock& site) {
    if (measured) return site.stalls.queue_ns;
    return site.cause == Cause::deep_queue ? site.total_ns : 0;
  });
  if (groups.empty() || (!measured && groups.count() < min_inferred_launches)) return {};
  Finding finding{.id = "queue-full",
                  .measured = measured,
                  .time_ns = groups.weight(),
                  .min_share = measured ? pattern_share : large_share};
  set_sites(finding, analysis, groups);
  finding.evidence.events = calls_in(groups, wait_for_room);

  uint64_t calls = 0;
  for (const SiteBlock* site : finding.explains)
    calls += measured ? site->queue_calls : site->count;
  Tally<Ref> gpu_ns;
  for (const auto& [ref, work] : analysis.capture.works) {
    if (work.total_ns > 0) gpu_ns[ref] = work.total_ns;
  }
  finding.culprit = gpu_ns.empty() ? groups.front().subject : gpu_ns.top();
  finding.summary = counted(calls, "call", "calls") + " spent " + analysis.time(finding.time_ns) +
                    " waiting for room in the launch queue, which holds about 1,000.";
  finding.advice = "The GPU is the limit, and not the launches, so speed up " +
                   analysis.describe(finding.culprit) +
                   ". If the host has other work meanwhile, make fewer and larger launches.";
  return {finding};
}

}  // namespace cutrace
