// `readback-stall`: a loop reads scalars back, so the host and the GPU take turns.
#include <unordered_set>

#include "analysis/site_groups.hpp"
#include "findings/finders.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_readbacks = 10;

struct GpuSide {
  uint64_t idle_ns = 0;  // around the copies
  Tally<Ref> work_ns;    // what ran before them
};

// The sites of the copies that these lines made.
std::unordered_set<Ref> copies_at(const Analysis& analysis, const SiteGroups& groups) {
  std::unordered_set<const Location*> lines;
  for (const SiteGroup& group : groups) lines.insert(group.location);
  std::unordered_set<Ref> copies;
  for (const auto& [ref, site] : analysis.capture.sites.calls) {
    if ((site.cause == Cause::readback || site.cause == Cause::queued_readback) &&
        lines.contains(&analysis.locator.at(site.stack))) {
      copies.insert(ref);
    }
  }
  return copies;
}

// A copy that does not block is weighed with the sync that its thread makes next.
EventLister readbacks(const SiteGroups& groups) {
  return [groups](const EventSearch& search) {
    const Analysis& analysis = search.analysis;
    const std::unordered_set<Ref> copies = copies_at(analysis, groups);
    std::map<uint32_t, Example> queued;  // by thread
    for (const TimedCall& call : search.timeline.calls) {
      const bool is_copy = copies.contains(call.site);
      if (!is_copy && !queued.contains(call.tid)) continue;
      const uint64_t held_ns = minus(call.duration_ns, stalls_in(analysis, call).total_ns());
      if (is_copy) {
        const SiteBlock& site = analysis.capture.sites.calls.at(call.site);
        const Example copy{&call, held_ns,
                           &analysis.locator.at(site.stack) == groups.front().location ? 1U : 0U};
        if (site.cause == Cause::readback) search.offer(copy);
        if (site.cause == Cause::queued_readback) queued[call.tid] = copy;
      } else if (is_sync(call.scope) || call.submits) {
        Example copy = queued.extract(call.tid).mapped();
        copy.weight += held_ns;
        if (!call.submits) search.offer(copy);
      }
    }
  };
}

GpuSide gpu_side(const Analysis& analysis, const SiteGroups& groups) {
  const std::unordered_set<Ref> copies = copies_at(analysis, groups);
  const Timeline& timeline = *analysis.timeline;
  GpuSide side;
  uint64_t busy_until_ns = 0;
  bool after_copy = false;
  size_t since = 0;
  for (size_t i = 0; i < timeline.gpu.size(); ++i) {
    const GpuEvent& work = timeline.gpu[i];
    const TimedCall* call = work.kind == WorkKind::copy ? timeline.submitter(i) : nullptr;
    const bool is_copy = call != nullptr && copies.contains(call->site);
    if ((is_copy || after_copy) && i > 0) side.idle_ns += minus(work.start_ns, busy_until_ns);
    for (; is_copy && since < i; ++since) {
      const GpuEvent& earlier = timeline.gpu[since];
      side.work_ns[earlier.work] += earlier.end_ns - earlier.start_ns;
    }
    if (is_copy) since = i + 1;
    busy_until_ns = std::max(busy_until_ns, work.end_ns);
    after_copy = is_copy;
  }
  return side;
}

}  // namespace

std::vector<Finding> find_readback_stall(const Analysis& analysis) {
  SiteGroups groups = group_sites(analysis, [](const SiteBlock& site) {
    return site.cause == Cause::readback ? minus(site.total_ns, site.stalls.tracer_ns) : 0;
  });
  std::erase_if(groups, [](const SiteGroup& group) { return group.count < min_readbacks; });
  if (groups.empty()) return {};
  const bool measured = analysis.capture.has_gpu_records();
  Finding finding{.id = "readback-stall",
                  .measured = measured,
                  .time_ns = groups.weight(),
                  .culprit = groups.front().culprit};
  set_sites(finding, analysis, groups);
  finding.evidence.events = readbacks(groups);
  // The time may be in the sync that follows, but the copy is the call to look for.
  for (const auto& [ref, site] : analysis.capture.sites.calls) {
    if (site.cause == Cause::queued_readback && site.stack == finding.site.stack) {
      finding.call = analysis.operation_of(site.call).name;
    }
  }
  finding.summary = counted(groups.count(), "read-back", "read-backs") +
                    " of a few bytes held the host for " + analysis.time(finding.time_ns) + '.';
  finding.advice = "Keep the values on the GPU, and read them back together, less often.";
  if (!measured || analysis.timeline == nullptr) return {finding};

  const GpuSide side = gpu_side(analysis, groups);
  if (!side.work_ns.empty()) finding.culprit = side.work_ns.top();
  const double share = analysis.event_share();
  const double stalled_ns = share * static_cast<double>(finding.time_ns);
  finding.summary += " Around them the GPU stood idle for " + analysis.time(side.idle_ns) +
                     (share < 1 ? ", in " + analysis.events_held() + '.' : ".");
  if (static_cast<double>(side.idle_ns) < pattern_share * stalled_ns) {
    finding.advice = "The GPU was busy for the rest, so " + analysis.describe(finding.culprit) +
                     " is the cost. Reading back less often wins only that idle time.";
  }
  return {finding};
}

}  // namespace cutrace
