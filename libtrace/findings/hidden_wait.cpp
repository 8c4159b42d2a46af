// `hidden-wait`: a call that is no sync spent its time waiting for earlier GPU work.
#include "analysis/event_waits.hpp"
#include "analysis/launches.hpp"
#include "analysis/site_groups.hpp"
#include "analysis/unfinished.hpp"
#include "findings/finders.hpp"

namespace cutrace {
namespace {

// With less of the wait than this, the first culprit is named as one among several.
constexpr double sole_culprit_share = 0.9;

std::string advice_for(Category category, const Work& culprit) {
  const std::string kind = culprit.kind == WorkKind::kernel  ? "kernel"
                           : culprit.kind == WorkKind::graph ? "graph"
                                                             : "transfer";
  const std::string cost = "The " + kind + " is the cost, so it is what to speed up. ";
  if (category == Category::free) {
    return cost + "If the host has other work meanwhile, free later or reuse the buffer.";
  }
  if (category == Category::copy) {
    return cost + "If the host has other work meanwhile, copy asynchronously with pinned memory.";
  }
  return cost + "If the host has other work meanwhile, make this call while the GPU is idle.";
}

std::string name_of(const Analysis& analysis, Ref work) {
  return analysis.describe(work, analysis.capture.work(work).kind == WorkKind::graph ? 140 : 72);
}

// Those that waited for half their time or more. They need no site, which they lack once the
// tables are full.
EventLister blocked_calls(const Operation& operation, const Finding& finding) {
  return [&operation, culprit = finding.culprit, stack = finding.site.stack,
          own = std::set(finding.explains.begin(), finding.explains.end())](
             const EventSearch& search) {
    const Analysis& analysis = search.analysis;
    for (const TimedCall& call : search.timeline.calls) {
      if (&analysis.operation_of(call.call) != &operation) continue;
      const SiteBlock* site = find_in(analysis.capture.sites.calls, call.site);
      if (site != nullptr && !own.contains(site)) continue;
      const EventWait wait = search.waits.of(call);
      if (2 * wait.wait_ns < call.duration_ns) continue;
      const bool has_culprit = wait.culprit && search.timeline.gpu[*wait.culprit].work == culprit;
      const bool has_line =
          site != nullptr && &analysis.locator.at(site->stack) == &analysis.locator.at(stack);
      search.offer({&call, wait.wait_ns, (has_culprit ? 2U : 0U) + (has_line ? 1U : 0U)});
    }
  };
}

using SiteList = std::vector<std::pair<Ref, const SiteBlock*>>;

Finding measured_wait(const Analysis& analysis, const Operation& operation, const SiteList& sites) {
  const CallFigures& figures = operation.figures;
  uint64_t total_ns = figures.total_ns;
  uint64_t wait_ns = figures.wait_ns;
  Finding finding{.id = "hidden-wait",
                  .measured = true,
                  .call = operation.name,
                  .time_ns = figures.blocked_wait_ns};
  Tally<Ref> weights;
  for (const auto& [ref, site] : sites) {
    weights[ref] = site->blocked_wait_ns;
    if (!analysis.is_explained(*site)) continue;
    total_ns = minus(total_ns, site->total_ns);
    wait_ns = minus(wait_ns, site->wait_ns);
    finding.time_ns = minus(finding.time_ns, site->blocked_wait_ns);
  }
  wait_ns = std::min(wait_ns, total_ns);
  const SiteGroups groups = group_sites(analysis, weights);
  if (!groups.empty()) set_sites(finding, analysis, groups);

  const auto [longest, culprit] = ranked_culprits(figures).front();
  const bool is_whole = finding.time_ns == figures.blocked_wait_ns || groups.empty();
  finding.culprit = is_whole ? longest : groups.front().culprit;
  finding.evidence.events = blocked_calls(operation, finding);
  const std::string name = name_of(analysis, finding.culprit);
  finding.summary = printable(operation.name) + " spent " + analysis.time(wait_ns) + " of its " +
                    analysis.time(total_ns) + (is_whole ? "" : " elsewhere") + " waiting for ";
  if (figures.culprits.size() == 1 ||
      (is_whole &&
       static_cast<double>(culprit.time_ns) >= sole_culprit_share * static_cast<double>(wait_ns))) {
    finding.summary += name;
  } else if (is_whole) {
    finding.summary += "GPU work, longest (" + analysis.time(culprit.time_ns) + ") for " + name;
  } else {
    finding.summary += "GPU work such as " + name;
  }
  const Stalls& stalls = figures.stalls;
  const uint64_t others_ns = figures.startup_ns + stalls.loading_ns() + stalls.tracer_ns;
  finding.summary +=
      ". Its own cost was " + analysis.time(minus(total_ns - wait_ns, others_ns)) + '.';
  return finding;
}

std::optional<Finding> likely_wait(const Analysis& analysis, const Operation& operation,
                                   const SiteList& sites) {
  Tally<Ref> weights;
  for (const auto& [ref, site] : sites) {
    if (site->cause == Cause::behind_launches) weights[ref] = site->total_ns;
  }
  const SiteGroups groups = group_sites(analysis, weights);
  if (groups.empty()) return std::nullopt;
  const SiteBlock& top =
      **std::max_element(groups.front().sites.begin(), groups.front().sites.end(),
                         [](auto* a, auto* b) { return a->total_ns < b->total_ns; });
  Finding finding{.id = "hidden-wait", .time_ns = groups.weight(), .culprit = top.unsynced[0]};
  set_sites(finding, analysis, groups);
  finding.summary = printable(operation.name) + " took " + analysis.time(finding.time_ns) + " in " +
                    counted(groups.count(), "slow call", "slow calls") +
                    " made while launches were not yet synchronised, and so probably waited for ";
  const auto named = static_cast<size_t>(std::count_if(
      std::begin(top.unsynced), std::end(top.unsynced), [](Ref work) { return work != 0; }));
  for (size_t i = 0; i < named; ++i) {
    finding.summary += (i == 0          ? ""
                        : i + 1 < named ? ", "
                                        : " or ") +
                       name_of(analysis, top.unsynced[i]);
    if (i > 0) finding.evidence.suspects.push_back(top.unsynced[i]);
  }
  finding.summary += '.';
  return finding;
}

// A free or a copy that a running process is still inside. It has no record yet, so this is
// inferred.
std::optional<Finding> open_wait(const Analysis& analysis) {
  constexpr uint64_t least_age_ns = 100'000'000;
  const Capture& capture = analysis.capture;
  const OpenCall* oldest = nullptr;
  for (const OpenCall& open : capture.open_calls) {
    const auto call = capture.calls.find(open.call);
    if (call == capture.calls.end() || minus(capture.read_ns, open.start_ns) < least_age_ns)
      continue;
    const bool can_wait =
        call->second.category == Category::free || call->second.category == Category::copy;
    if (can_wait && (oldest == nullptr || open.start_ns < oldest->start_ns)) oldest = &open;
  }
  if (oldest == nullptr) return std::nullopt;
  const std::vector<UnfinishedLaunches> launches = unfinished_launches(analysis);
  if (launches.empty() || launches.front().oldest_ns > oldest->start_ns) return std::nullopt;

  const Call& call = capture.calls.at(oldest->call);
  const Work& culprit = capture.work(launches.front().work);
  Finding finding{.id = "hidden-wait",
                  .call = call.name,
                  .time_ns = age_of(capture, oldest->start_ns),
                  .min_share = 0,
                  .culprit = launches.front().work};
  finding.evidence.events = [oldest](const EventSearch& search) { search.offer({oldest, 1}); };
  if (const Ref stack = launches.front().where.stack)
    finding.related.push_back({"launched", stack});
  finding.summary = printable(call.name) + " on thread " + std::to_string(oldest->tid) +
                    " has not returned for " + analysis.time(finding.time_ns) +
                    ". It is probably waiting for " + name_of(analysis, finding.culprit) +
                    ", launched " + analysis.time(age_of(capture, launches.front().oldest_ns)) +
                    " ago and not " + "known to have finished" +
                    (launches.size() > 1 ? ", or for the work launched after it." : ".");
  finding.advice = advice_for(call.category, culprit);
  return finding;
}

}  // namespace

std::vector<Finding> find_hidden_waits(const Analysis& analysis) {
  std::map<const Operation*, SiteList> sites;
  for (const auto& [ref, site] : analysis.capture.sites.calls) {
    sites[&analysis.operation_of(site.call)].emplace_back(ref, &site);
  }
  const std::vector<LaunchRow> underfilled = underfilled_launches(analysis.capture);
  std::vector<Finding> findings;
  for (const Operation& operation : analysis.operations) {
    if (operation.category == Category::sync) continue;
    // A run that went from `full` to `light` can have both.
    std::optional<Finding> finding = likely_wait(analysis, operation, sites[&operation]);
    if (!operation.figures.culprits.empty() &&
        (!finding || finding->time_ns < operation.figures.blocked_wait_ns)) {
      finding = measured_wait(analysis, operation, sites[&operation]);
    }
    if (!finding || finding->time_ns < min_finding_ns) continue;
    finding->advice = advice_for(operation.category, analysis.capture.work(finding->culprit));
    for (const LaunchRow& row : underfilled) {
      if (row.runs.work != finding->culprit) continue;
      finding->summary += " The kernel runs " + describe_fill(row) + '.';
      finding->evidence.launches = row.runs;
      break;
    }
    relate_launches(*finding, analysis);
    findings.push_back(std::move(*finding));
  }
  if (auto finding = open_wait(analysis)) findings.push_back(std::move(*finding));
  return findings;
}

}  // namespace cutrace
