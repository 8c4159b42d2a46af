// `queue-full`: launches block because the driver's queue is full.
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

// Without records, a few slow launches may be noise.
constexpr uint64_t min_inferred_launches = 100;

// Only sites count the wait for room. A call that took as long as their mean wait had one.
uint64_t wait_for_room(const EventSearch& search, const TimedCall& call, const SiteBlock& site) {
  const Stalls stalls = stalls_in(search.facts, call);
  const uint64_t time_ns = minus(call.duration_ns, stalls.loading_ns() + stalls.tracer_ns);
  return time_ns >= site.stalls.queue_ns / std::max(site.queue_calls, 1U) ? time_ns : 0;
}

// A busy host makes launches slow too. But then their work begins at once, where in a full queue it
// has a thousand others before it.
bool had_backlog(const Inquiry& inquiry) {
  constexpr uint64_t least_backlog_ns = 500'000;
  const Timeline* worked = inquiry.facts.worked.get();
  if (worked == nullptr) return true;
  uint64_t behind_ns = 0, prompt_ns = 0;
  for (size_t i = 0; i < worked->gpu.size(); ++i) {
    const TimedCall* call = worked->submitter(i);
    if (call == nullptr || !inquiry.covers(call->device)) continue;
    const SiteBlock* site = find_in(inquiry.facts.capture.sites.calls, call->site);
    if (site == nullptr || site->cause != Cause::deep_queue) continue;
    const bool is_behind = worked->gpu[i].start_ns >= call->end_ns() + least_backlog_ns;
    (is_behind ? behind_ns : prompt_ns) += call->duration_ns;
  }
  return behind_ns >= prompt_ns;
}

// A thread that waits for room on one GPU is late with its launches on all that it feeds.
void claim_launch_gaps(Detection& finding, const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  finding.claims.times.emplace(TimeKind::launch_gaps, inquiry.device);
  if (facts.timeline == nullptr || !facts.has_several_gpus()) return;
  std::set<uint32_t> threads;
  for (const TimedCall& call : facts.timeline->calls) {
    if (finding.claims.calls.contains(find_in(facts.capture.sites.calls, call.site))) {
      threads.insert(call.tid);
    }
  }
  for (const TimedCall& call : facts.timeline->calls) {
    if (call.submits && threads.contains(call.tid)) {
      finding.claims.times.emplace(TimeKind::launch_gaps, call.device);
    }
  }
}

}  // namespace

std::vector<Detection> find_queue_full(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  const bool measured = facts.capture.has_flag(flag_had_stalls);
  const SiteGroups groups = group_sites(inquiry, [&](const SiteBlock& site) -> uint64_t {
    if (!inquiry.covers(site.device)) return 0;
    if (measured) return site.stalls.queue_ns;
    return site.cause == Cause::deep_queue ? site.total_ns : 0;
  });
  if (groups.empty()) return {};
  if (!measured && (groups.count() < min_inferred_launches || !had_backlog(inquiry))) return {};
  Detection finding{.id = "queue-full",
                    .measured = measured && !facts.capture.part,  // a part gets a share of it
                    .time_ns = groups.weight(),
                    .time_kind = TimeKind::held_in_driver,
                    .min_share = measured ? pattern_share : large_share,
                    .device = if_known(inquiry.device),
                    .needs_gain = true};
  set_sites(finding, facts, groups);
  finding.evidence.events = calls_in(groups, wait_for_room);

  uint64_t calls = 0;
  for (const SiteBlock* site : finding.claims.calls)
    calls += measured ? site->queue_calls : site->count;
  Tally<Ref> gpu_ns;
  for (const auto& [ref, work] : facts.capture.works) {
    if (const uint64_t ns = runs_on(work, inquiry.device).total_ns) gpu_ns[ref] = ns;
  }
  finding.culprit = gpu_ns.empty() ? groups.front().subject : gpu_ns.top();
  finding.figures = {{"calls", calls}};
  finding.claims.times = {{TimeKind::held_in_driver, no_device}};
  claim_launch_gaps(finding, inquiry);
  finding.fix = {.unblocks = in_calls(facts, finding.claims.calls)};
  return {finding};
}

}  // namespace cutrace
