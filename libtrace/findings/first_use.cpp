// `first-use`: CUDA's start-up, and the loading and compiling of code.
#include "analysis/site_groups.hpp"
#include "findings/finders.hpp"

namespace cutrace {
namespace {

// Every program loads a few kernels, at some 100 µs each.
constexpr uint64_t min_loading_ns = 5'000'000;

std::string warm_calls(const Analysis& analysis, const Operation& operation) {
  const std::optional<uint64_t> warm_ns = warm_max(analysis.capture, operation);
  return warm_ns ? " Its other calls took at most " + analysis.time(*warm_ns) + '.' : "";
}

// A sync's event has no site, but start-up nearly always puts a call among the slowest.
EventLister startup_calls(const Operation& operation) {
  return [&operation](const EventSearch& search) {
    for (const TimedCall& call : search.timeline.calls) {
      if (&search.analysis.operation_of(call.call) != &operation) continue;
      for (const KeptCall& kept : operation.figures.slowest) {
        if (kept.start_ns == call.start_ns) search.offer({&call, kept.startup_ns, 1});
      }
      const SiteBlock* site = find_in(search.analysis.capture.sites.calls, call.site);
      if (site != nullptr && site->cause == Cause::startup) search.offer({&call, call.duration_ns});
    }
  };
}

// Of a site's many launches, only one may have loaded anything.
uint64_t loading_in(const EventSearch& search, const TimedCall& call, const SiteBlock& site) {
  const bool all_loaded = site.count == 1 || site.cause == Cause::first_launch ||
                          search.analysis.operation_of(call.call).category == Category::load;
  return all_loaded ? call.duration_ns : stalls_in(search.analysis, call).loading_ns();
}

std::vector<Finding> startup(const Analysis& analysis) {
  const auto most = std::max_element(
      analysis.operations.begin(), analysis.operations.end(),
      [](auto& a, auto& b) { return a.figures.startup_ns < b.figures.startup_ns; });
  if (most == analysis.operations.end()) return {};
  Finding finding{.id = "first-use",
                  .measured = true,
                  .call = most->name,
                  .time_ns = minus(analysis.split.startup_ns, analysis.split.loading_ns),
                  .is_startup = true,
                  .evidence = {.events = startup_calls(*most)}};
  const SiteGroups groups = group_sites(analysis, [&](const SiteBlock& site) {
    const bool is_it = site.cause == Cause::startup && &analysis.operation_of(site.call) == &*most;
    return is_it ? site.total_ns : 0;
  });
  if (!groups.empty()) finding.site = groups.front().where;
  finding.summary = "CUDA's start-up took " + analysis.time(finding.time_ns) +
                    (most->figures.startup_ns < analysis.totals.startup_ns ? ", most of it" : ",") +
                    " inside " + printable(most->name) + '.' + warm_calls(analysis, *most);
  finding.advice =
      "Every process pays this once. Leave it out of timings, or start CUDA early with "
      "cudaFree(0).";
  return {finding};
}

}  // namespace

std::vector<Finding> find_first_use(const Analysis& analysis) {
  std::vector<Finding> findings = startup(analysis);
  const SiteGroups groups = group_sites(
      analysis, [&](const SiteBlock& site) { return loading_time(analysis.capture, site); });
  if (groups.empty() || analysis.split.loading_ns < min_loading_ns) return findings;

  uint64_t jit_ns = 0;
  for (const Operation& operation : analysis.operations) jit_ns += operation.figures.stalls.jit_ns;
  const bool measured = analysis.capture.has_flag(flag_had_stalls);
  const Operation& operation = analysis.operation_of(groups.front().call);
  Finding finding{.id = "first-use", .measured = measured, .time_ns = analysis.split.loading_ns};
  set_sites(finding, analysis, groups);
  // A site has other calls than the one that loaded, and they may be another finding's.
  finding.explains.clear();
  finding.evidence = {.events = calls_in(groups, loading_in)};
  if (operation.category == Category::launch) finding.culprit = groups.front().subject;
  finding.summary = "Loading code at its first use took " + analysis.time(finding.time_ns);
  if (jit_ns > 0) finding.summary += ", " + analysis.time(jit_ns) + " of it compiling PTX";
  finding.summary += ". " + analysis.time(groups.front().weight) + " was inside " +
                     printable(operation.name) + '.' + warm_calls(analysis, operation);
  const std::string compile = "Build machine code for this GPU (nvcc -arch=native)";
  finding.advice =
      2 * jit_ns > finding.time_ns
          ? compile + ", so that there is nothing to compile."
          : "Warm up before what you time, or set CUDA_MODULE_LOADING=EAGER to load it "
            "all at start-up." +
                (measured ? "" : " " + compile + " if it has only PTX.");
  findings.push_back(std::move(finding));
  return findings;
}

}  // namespace cutrace
