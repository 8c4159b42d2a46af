// `hidden-wait`: a call that is no sync spent its time waiting for earlier GPU work.
#include "analysis/copies.hpp"
#include "analysis/event_waits.hpp"
#include "analysis/launches.hpp"
#include "analysis/unfinished.hpp"
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

// Those that waited for half their time or more. They need no site, which they lack once the
// tables are full.
EventLister blocked_calls(const Operation& operation, const Detection& finding) {
  return [&operation, culprit = finding.culprit, stack = finding.site.stack,
          own = finding.claims.calls](const EventSearch& search) {
    const Facts& facts = search.facts;
    for (const TimedCall& call : search.timeline.calls) {
      if (&facts.operation_of(call.call) != &operation) continue;
      const SiteBlock* site = find_in(facts.capture.sites.calls, call.site);
      if (site != nullptr && !own.contains(site)) continue;
      const EventWait wait = search.waits.of(call);
      if (2 * wait.wait_ns < call.duration_ns) continue;
      const bool has_culprit = wait.culprit && search.timeline.gpu[*wait.culprit].work == culprit;
      const bool has_line =
          site != nullptr && &facts.locator.at(site->stack) == &facts.locator.at(stack);
      search.offer({&call, wait.wait_ns, (has_culprit ? 2U : 0U) + (has_line ? 1U : 0U)});
    }
  };
}

using SiteList = std::vector<std::pair<Ref, const SiteBlock*>>;

Detection measured_wait(const Inquiry& inquiry, const Operation& operation, const SiteList& sites) {
  const CallFigures& figures = operation.figures;
  uint64_t total_ns = figures.total_ns;
  uint64_t wait_ns = figures.wait_ns;
  Detection finding{.id = "hidden-wait",
                    .measured = true,
                    .call = operation.name,
                    .time_ns = figures.blocked_wait_ns,
                    .time_kind = TimeKind::waiting};
  Tally<Ref> weights;
  for (const auto& [ref, site] : sites) {
    weights[ref] = site->blocked_wait_ns;
    if (!inquiry.taken.has(*site)) continue;
    total_ns = minus(total_ns, site->total_ns);
    wait_ns = minus(wait_ns, site->wait_ns);
    finding.time_ns = minus(finding.time_ns, site->blocked_wait_ns);
  }
  wait_ns = std::min(wait_ns, total_ns);
  const SiteGroups groups = group_sites(inquiry, weights);
  if (!groups.empty()) set_sites(finding, inquiry.facts, groups);

  const auto [longest, culprit] = ranked_culprits(figures).front();
  const bool is_whole = finding.time_ns == figures.blocked_wait_ns || groups.empty();
  finding.culprit = is_whole ? longest : groups.front().culprit;
  finding.evidence.events = blocked_calls(operation, finding);
  const Stalls& stalls = figures.stalls;
  const uint64_t others_ns = figures.startup_ns + stalls.loading_ns() + stalls.tracer_ns;
  finding.figures = {{"waiting_ns", wait_ns},
                     {"total_ns", total_ns},
                     {"own_ns", minus(total_ns - wait_ns, others_ns)},
                     {"culprits", uint64_t{figures.culprits.size()}},
                     is_whole ? NamedFigure{"culprit_ns", culprit.time_ns}
                              : NamedFigure{"in_other_findings_ns", figures.total_ns - total_ns}};
  return finding;
}

std::optional<Detection> likely_wait(const Inquiry& inquiry, const SiteList& sites) {
  Tally<Ref> weights;
  for (const auto& [ref, site] : sites) {
    if (site->cause == Cause::behind_launches) weights[ref] = site->total_ns;
  }
  const SiteGroups groups = group_sites(inquiry, weights);
  if (groups.empty()) return std::nullopt;
  const SiteBlock& top =
      **std::max_element(groups.front().sites.begin(), groups.front().sites.end(),
                         [](auto* a, auto* b) { return a->total_ns < b->total_ns; });
  Detection finding{.id = "hidden-wait",
                    .time_ns = groups.weight(),
                    .time_kind = TimeKind::waiting,
                    .culprit = top.unsynced[0],
                    .figures = {{"slow_calls", groups.count()}}};
  set_sites(finding, inquiry.facts, groups);
  std::copy_if(std::begin(top.unsynced) + 1, std::end(top.unsynced),
               std::back_inserter(finding.evidence.suspects), [](Ref work) { return work != 0; });
  return finding;
}

// The GPU that the work ran on, if it ran on only one.
std::optional<DeviceId> only_gpu_of(const Work& work) {
  return work.by_device.size() == 1 ? if_known(work.by_device.begin()->first) : std::nullopt;
}

// The culprit may have run on other GPUs too, and in another shape there.
bool can_have_waited_on(const Facts& facts, const Detection& finding, DeviceId device) {
  const std::set<const SiteBlock*>& sites = finding.claims.calls;
  return finding.device == device || sites.empty() ||
         std::any_of(sites.begin(), sites.end(), [&](const SiteBlock* site) {
           return facts.capture.links.can_wait(site->device, device);
         });
}

// An open call has no device yet. It is most likely for the one that its thread used last.
std::vector<UnfinishedLaunches> launches_before(const Facts& facts, const OpenCall& open) {
  if (facts.timeline == nullptr) return {};
  const std::vector<TimedCall>& calls = facts.timeline->calls;
  const auto last = std::find_if(calls.rbegin(), calls.rend(), [&](const TimedCall& call) {
    return call.tid == open.tid && call.device != no_device;
  });
  for (const DeviceId device : {last != calls.rend() ? last->device : no_device, no_device}) {
    std::vector<UnfinishedLaunches> launches = unfinished_launches(facts, device);
    if (!launches.empty() && launches.front().oldest_ns <= open.start_ns) return launches;
  }
  return {};
}

// A free or a copy that a running process is still inside. It has no record yet, so this is
// inferred.
std::optional<Detection> open_wait(const Facts& facts) {
  constexpr uint64_t least_age_ns = 100'000'000;
  const Capture& capture = facts.capture;
  const OpenCall* oldest = nullptr;
  for (const OpenCall& open : capture.open_calls) {
    const auto call = capture.calls.find(open.call);
    if (call == capture.calls.end() || minus(capture.read_ns, open.start_ns) < least_age_ns)
      continue;
    const bool can_wait =
        call->second.category == Category::free || call->second.category == Category::copy;
    if (can_wait && (oldest == nullptr || open.start_ns < oldest->start_ns)) oldest = &open;
  }
  if (oldest == nullptr || capture.part) return std::nullopt;
  const std::vector<UnfinishedLaunches> launches = launches_before(facts, *oldest);
  if (launches.empty()) return std::nullopt;

  const Call& call = capture.calls.at(oldest->call);
  Detection finding{.id = "hidden-wait",
                    .call = call.name,
                    .category = call.category,
                    .time_ns = age_of(capture, oldest->start_ns),
                    .time_kind = TimeKind::waiting,
                    .min_share = 0,
                    .culprit = launches.front().work};
  finding.evidence.events = [oldest](const EventSearch& search) { search.offer({oldest, 1}); };
  if (const Ref stack = launches.front().where.stack)
    finding.related.push_back({"launched", stack});
  finding.figures = {{"thread", uint64_t{oldest->tid}},
                     {"launch_age_ns", age_of(capture, launches.front().oldest_ns)},
                     {"culprits", uint64_t{launches.size()}}};
  return finding;
}

// A loop has to wait for the results that it copies back, and its other copies are a
// `needless-sync`. So in a program that loops, a copy's wait is raised only for its gain.
void add_fix(Detection& finding, const Inquiry& inquiry) {
  constexpr uint64_t calls_in_a_loop = 10;
  const Facts& facts = inquiry.facts;
  if (!facts.budget || (!finding.measured && !facts.budget->is_estimated)) return;
  std::set<const SiteBlock*> calls = finding.claims.calls;
  if (facts.budget->steps && facts.event_share() == 1 && !calls.empty() &&
      inquiry.replays.time_in(in_calls(facts, calls), no_device) < finding.time_ns / 2) {
    finding.in_warm_up = true;
    finding.min_share = once_share;
  }
  const auto is_in_loop = [](const SiteBlock* site) { return site->count >= calls_in_a_loop; };
  if (finding.category == Category::copy &&
      (facts.budget->steps || std::ranges::any_of(calls, is_in_loop))) {
    finding.needs_gain = true;
    finding.min_share = std::max(finding.min_share, large_share);
    for (const Ref ref : sites_copying(facts, CopyDirection::device_to_host)) {
      calls.erase(find_in(facts.capture.sites.calls, ref));
    }
    std::erase_if(calls, is_in_loop);
  }
  finding.fix = running_ahead(facts, calls);
  if (!finding.claims.calls.empty()) finding.fix.unblocks = in_calls(facts, calls);
}

}  // namespace

std::vector<Detection> find_hidden_wait(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  std::map<const Operation*, SiteList> sites;
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    sites[&facts.operation_of(site.call)].emplace_back(ref, &site);
  }
  const std::vector<LaunchRow> underfilled = underfilled_launches(facts.capture);
  std::vector<Detection> findings;
  for (const Operation& operation : facts.operations) {
    if (operation.category == Category::sync) continue;
    // A run that went from `full` to `light` can have both.
    std::optional<Detection> finding = likely_wait(inquiry, sites[&operation]);
    if (!operation.figures.culprits.empty() &&
        (!finding || finding->time_ns < operation.figures.blocked_wait_ns)) {
      finding = measured_wait(inquiry, operation, sites[&operation]);
    }
    if (!finding || finding->time_ns < min_finding_ns) continue;
    finding->category = operation.category;
    if (finding->measured) finding->device = only_gpu_of(facts.capture.work(finding->culprit));
    for (const LaunchRow& row : underfilled) {
      if (row.runs.work != finding->culprit ||
          !can_have_waited_on(facts, *finding, device_id(row.runs.device))) {
        continue;
      }
      add_fill(*finding, row);
      break;
    }
    relate_launches(*finding, inquiry);
    add_fix(*finding, inquiry);
    findings.push_back(std::move(*finding));
  }
  if (auto finding = open_wait(facts)) findings.push_back(std::move(*finding));
  return findings;
}

}  // namespace cutrace
