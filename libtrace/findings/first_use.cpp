// `first-use`: CUDA's start-up, and the loading and compiling of code.
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

// Every program loads a few kernels, at some 100 µs each.
constexpr uint64_t min_loading_ns = 5'000'000;
constexpr uint64_t most_made_ptx_ns = 2'000'000'000;

void add_warm_calls(Detection& finding, const Facts& facts, const Operation& operation) {
  if (const std::optional<uint64_t> warm_ns = warm_max(facts.capture, operation)) {
    finding.add_figures({{"other_calls_max_ns", *warm_ns}});
  }
}

// An event can lack its site, but start-up nearly always puts a call among the slowest.
EventLister startup_calls(const Operation& operation) {
  return [&operation](const EventSearch& search) {
    for (const TimedCall& call : search.timeline.calls) {
      if (&search.facts.operation_of(call.call) != &operation) continue;
      for (const KeptCall& kept : operation.figures.slowest) {
        if (kept.start_ns == call.start_ns) search.offer({&call, kept.startup_ns, 1});
      }
      const SiteBlock* site = find_in(search.facts.capture.sites.calls, call.site);
      if (site != nullptr && site->cause == Cause::startup) search.offer({&call, call.duration_ns});
    }
  };
}

// Of a site's many launches, only one may have loaded anything.
uint64_t loading_in(const EventSearch& search, const TimedCall& call, const SiteBlock& site) {
  const bool all_loaded = site.count == 1 || site.cause == Cause::first_launch ||
                          search.facts.operation_of(call.call).category == Category::load;
  return all_loaded ? call.duration_ns : stalls_in(search.facts, call).loading_ns();
}

std::vector<Detection> startup(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  const auto most = std::max_element(
      facts.operations.begin(), facts.operations.end(),
      [](auto& a, auto& b) { return a.figures.startup_ns < b.figures.startup_ns; });
  if (most == facts.operations.end()) return {};
  Detection finding{.id = "first-use",
                    .measured = true,
                    .call = most->name,
                    .time_ns = minus(facts.split.startup_ns, facts.split.loading_ns),
                    .is_startup = true,
                    .evidence = {.events = startup_calls(*most)}};
  const SiteGroups groups = group_sites(inquiry, [&](const SiteBlock& site) {
    const bool is_it = site.cause == Cause::startup && &facts.operation_of(site.call) == &*most;
    return is_it ? site.total_ns : 0;
  });
  if (!groups.empty()) finding.site = groups.front().where;
  finding.figures = {
      {"in_call_ns", most->figures.startup_ns},
      {"in_other_calls_ns", minus(facts.totals.startup_ns, most->figures.startup_ns)}};
  add_warm_calls(finding, facts, *most);
  return {finding};
}

// Code has to be loaded at some time, so only compiling it can be saved.
void add_loading_fix(Detection& finding, const Inquiry& inquiry, uint64_t jit_ns) {
  const std::optional<Budget>& budget = inquiry.facts.budget;
  const double share = static_cast<double>(jit_ns) / static_cast<double>(finding.time_ns);
  finding.claims.rows = spent_on(Spent::loading);
  // Frameworks and NVIDIA's libraries make a little PTX as they run, which no build can avoid.
  const Location& line = inquiry.facts.locator.at(finding.site.stack);
  finding.is_true_of_healthy =
      share < 0.5 || ((line.python || !line.library.empty()) && jit_ns < most_made_ptx_ns);
  if (!finding.is_true_of_healthy) {
    finding.fix = {[share](const Moment& moment) {
      return moment.spent == Spent::loading ? std::min(share, 1.0) : 0;
    }};
  }
  if (!budget || !budget->steps) return;
  uint64_t in_steps_ns = 0;
  for (const PlaceTime& place : inquiry.unclaimed.places(finding.claims.rows, no_device))
    in_steps_ns += place.time_ns;
  finding.in_warm_up = in_steps_ns < finding.time_ns / 2;
}

}  // namespace

std::vector<Detection> find_first_use(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  std::vector<Detection> findings = startup(inquiry);
  // There, the first launch also starts the sampling, which takes far longer than loading.
  if (!facts.capture.rows<KernelSamplingBlock>().empty()) return findings;
  uint64_t time_ns = facts.split.loading_ns;
  const SiteGroups groups = group_sites(inquiry, [&](const SiteBlock& site) -> uint64_t {
    const uint64_t loading_ns = loading_time(facts.capture, site);
    if (loading_ns == 0 || !inquiry.taken.loading.contains(&facts.locator.at(site.stack))) {
      return loading_ns;
    }
    time_ns = minus(time_ns, loading_ns);
    return 0;
  });
  if (groups.empty() || time_ns < min_loading_ns) return findings;

  uint64_t jit_ns = 0;
  for (const Operation& operation : facts.operations) jit_ns += operation.figures.stalls.jit_ns;
  const bool measured = facts.capture.has_flag(flag_had_stalls);
  const Operation& operation = facts.operation_of(groups.front().call);
  Detection finding{.id = "first-use", .measured = measured, .time_ns = time_ns};
  set_sites(finding, facts, groups);
  // A site has other calls than the one that loaded, and they may be another finding's.
  finding.claims = {};
  finding.evidence = {.events = calls_in(groups, loading_in)};
  if (operation.category == Category::launch) finding.culprit = groups.front().subject;
  finding.figures = {{"compiling_ns", jit_ns}, {"in_call_ns", groups.front().weight}};
  add_warm_calls(finding, facts, operation);
  add_loading_fix(finding, inquiry, jit_ns);
  findings.push_back(std::move(finding));
  return findings;
}

}  // namespace cutrace
