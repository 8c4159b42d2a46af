// `readback-stall`: a loop reads scalars back, so the host and the GPU take turns.
#include <unordered_set>

#include "findings/finders.hpp"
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
  const Timeline& timeline = *facts.timeline;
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

// Time for which the sampler saw the host outside CUDA, at a known line that reads nothing back.
uint64_t host_time_elsewhere(const DeviceBudget& device, const SiteGroups& groups) {
  std::unordered_set<std::string_view> own;
  for (const SiteGroup& group : groups) own.insert(group.location->text);
  uint64_t time_ns = 0;
  for (const BudgetLine& line : device.idle) {
    if (line.spent >= Spent::host_work && line.spent <= Spent::cpu_starved && !line.is_between() &&
        !line.site->text.empty() && !own.contains(line.site->text)) {
      time_ns += line.time_ns;
    }
  }
  return time_ns;
}

// Whether other lines have most of the idle time around the copies. Host time that is less than the
// GPU's work is no excuse, since without the copies it would run behind that work.
bool is_idle_for_other_lines(const Facts& facts, const SiteGroups& groups, DeviceId ordinal,
                             uint64_t idle_ns) {
  if (!facts.budget || !facts.budget->is_sampled) return false;
  return std::ranges::any_of(facts.budget->devices, [&](const DeviceBudget& device) {
    if (device.ordinal != ordinal) return false;
    const uint64_t elsewhere_ns = host_time_elsewhere(device, groups);
    return elsewhere_ns > std::max(device.busy_ns, idle_ns / 2) &&
           minus(device.idle_ns, elsewhere_ns) < idle_ns / 2;
  });
}

}  // namespace

std::vector<Detection> find_readback_stall(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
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
                    .culprit = groups.front().culprit,
                    .device = if_known(inquiry.device),
                    .figures = {{"copies", groups.count()}}};
  set_sites(finding, facts, groups);
  finding.evidence.events = readbacks(groups, inquiry.device);
  // The time may be in the sync that follows, but the copy is the call to look for.
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    if (site.cause == Cause::queued_readback && site.stack == finding.site.stack) {
      finding.call = facts.operation_of(site.call).name;
    }
  }
  if (!measured || facts.timeline == nullptr) return {finding};

  const GpuSide side = gpu_side(facts, groups, inquiry.device);
  if (is_idle_for_other_lines(facts, groups, inquiry.device, side.idle_ns)) return {};
  if (!side.work_ns.empty()) finding.culprit = side.work_ns.top();
  finding.add_figures({{"gpu_idle_ns", side.idle_ns}});
  return {finding};
}

}  // namespace cutrace
