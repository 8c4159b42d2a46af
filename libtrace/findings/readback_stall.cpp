// `readback-stall`: a loop reads scalars back, so the host and the GPU take turns.
#include <unordered_set>

#include "findings/finders.hpp"
#include "findings/jax_waits.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_readbacks = 10;

struct GpuSide {
  uint64_t idle_ns = 0;  // around the copies
  Tally<Ref> work_ns;    // what ran before them
};

// The sites of the copies that these lines made from one GPU. The sync after a copy has its cause
// too, but is not one of them.
std::unordered_set<Ref> copies_at(const Facts& facts, const SiteGroups& groups, DeviceId device) {
  std::unordered_set<const Location*> lines;
  for (const SiteGroup& group : groups) lines.insert(group.location);
  std::unordered_set<Ref> copies;
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    if ((site.cause == Cause::readback || site.cause == Cause::queued_readback) &&
        facts.operation_of(site.call).category != Category::sync &&
        facts.gpu_of(site.device) == device && lines.contains(&facts.locator.at(site.stack))) {
      copies.insert(ref);
    }
  }
  return copies;
}

// A copy that does not block is weighed with the sync that its thread makes next.
EventLister readbacks(const SiteGroups& groups, DeviceId device) {
  return [groups, device](const EventSearch& search) {
    const Facts& facts = search.facts;
    const std::unordered_set<Ref> copies = copies_at(facts, groups, device);
    std::map<uint32_t, Example> queued;  // by thread
    for (const TimedCall& call : search.timeline.calls) {
      const bool is_copy = copies.contains(call.site);
      if (!is_copy && !queued.contains(call.tid)) continue;
      const uint64_t held_ns = minus(call.duration_ns, stalls_in(facts, call).total_ns());
      if (is_copy) {
        const SiteBlock& site = facts.capture.sites.calls.at(call.site);
        const Example copy{&call, held_ns,
                           &facts.locator.at(site.stack) == groups.front().location ? 1U : 0U};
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

GpuSide gpu_side(const Facts& facts, const SiteGroups& groups, DeviceId device) {
  const std::unordered_set<Ref> copies = copies_at(facts, groups, device);
  const Timeline& timeline = *facts.worked;
  GpuSide side;
  uint64_t busy_until_ns = 0;
  bool after_copy = false;
  std::vector<const GpuEvent*> since_copy;
  for (size_t i = 0; i < timeline.gpu.size(); ++i) {
    const GpuEvent& work = timeline.gpu[i];
    if (!may_be_same(facts.gpu_of(work.device), device)) continue;
    const TimedCall* call = work.kind == WorkKind::copy ? timeline.submitter(i) : nullptr;
    const bool is_copy = call != nullptr && copies.contains(call->site);
    if ((is_copy || after_copy) && busy_until_ns > 0) {
      const std::optional<RunPart>& part = facts.capture.part;
      side.idle_ns += part ? part->time_within(busy_until_ns, work.start_ns)
                           : minus(work.start_ns, busy_until_ns);
    }
    if (is_copy) {
      for (const GpuEvent* run : since_copy) side.work_ns[run->work] += run->end_ns - run->start_ns;
      since_copy.clear();
    } else {
      since_copy.push_back(&work);
    }
    busy_until_ns = std::max(busy_until_ns, work.end_ns);
    after_copy = is_copy;
  }
  return side;
}

// Reading back less often could hide only a part of such host work, which is then the cause.
bool host_outlasts_gpu(const Inquiry& inquiry) {
  const auto works_at_length = [](const Moment& moment) {
    return moment.spent == Spent::host_work && !moment.is_brief;
  };
  return inquiry.replays.time_in(works_at_length, inquiry.device) / 3 >
         inquiry.replays.time_in(spent_on(Spent::busy), inquiry.device) / 2;
}

// The copies go, and the syncs that are made for them.
Fix fewer_readbacks(const Facts& facts, const SiteGroups& groups, DeviceId device,
                    std::set<const SiteBlock*> calls) {
  std::set<StackRef> stacks;
  for (const Ref ref : copies_at(facts, groups, device)) {
    calls.insert(&facts.capture.sites.calls.at(ref));
    stacks.insert(facts.capture.sites.calls.at(ref).stack);
  }
  // PyTorch syncs after a copy to pageable memory too.
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    if (facts.operation_of(site.call).category == Category::sync &&
        std::ranges::count(groups, &facts.locator.at(site.stack), &SiteGroup::location) > 0) {
      calls.insert(&site);
    }
  }
  Fix fix = running_ahead(facts, calls);
  fix.removes = either(in_calls(facts, calls), [stacks](const Moment& moment) {
    return (moment.spent == Spent::busy || moment.spent == Spent::queued) &&
           stacks.contains(moment.stack);
  });
  fix.joins_work = true;
  return fix;
}

}  // namespace

std::vector<Detection> find_readback_stall(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  if (host_outlasts_gpu(inquiry)) return {};
  if (auto found = find_jax_waits(inquiry, JaxWait::for_a_value, "readback-stall", "copies");
      !found.empty()) {
    return found;
  }
  SiteGroups groups = group_sites(inquiry, [&](const SiteBlock& site) {
    return site.cause == Cause::readback && inquiry.covers(site.device)
               ? minus(site.total_ns, site.stalls.tracer_ns)
               : 0;
  });
  std::erase_if(groups, [](const SiteGroup& group) { return group.count < min_readbacks; });
  if (groups.empty()) return {};
  const bool measured = facts.capture.has_gpu_records();
  Detection finding{.id = "readback-stall",
                    .measured = measured,
                    .time_ns = groups.weight(),
                    .min_share = overlap_share,
                    .culprit = groups.front().culprit,
                    .device = if_known(inquiry.device),
                    .needs_gain = true,
                    .figures = {{"copies", groups.count()}}};
  set_sites(finding, facts, groups);
  finding.evidence.events = readbacks(groups, inquiry.device);
  // The time may be in the sync that follows, but the copy is the call to look for.
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    if (site.cause == Cause::queued_readback && site.stack == finding.site.stack) {
      finding.call = facts.operation_of(site.call).name;
    }
  }
  // With no records of the GPU's, the most that could run behind its work is the rest of the run.
  const uint64_t run_ns = facts.split.steady_ns();
  if (facts.worked == nullptr) {
    if (!measured && minus(run_ns, finding.time_ns) < run_ns / 7) return {};
    return {finding};
  }

  const GpuSide side = gpu_side(facts, groups, inquiry.device);
  finding.fix = fewer_readbacks(facts, groups, inquiry.device, finding.claims.calls);
  if (!side.work_ns.empty()) finding.culprit = side.work_ns.top();
  finding.add_figures({{"gpu_idle_ns", side.idle_ns}});
  return {finding};
}

}  // namespace cutrace
