// `costly-query`: a slow query, or the setting up of a handle, is repeated in a loop.
#include "analysis/site_groups.hpp"
#include "findings/finders.hpp"

namespace cutrace {
namespace {

constexpr uint64_t min_repeats = 10;

bool asks_or_sets_up(const Operation& operation) {
  constexpr std::string_view words[] = {"Get",         "Create",       "Destroy",  "Occupancy",
                                        "Instantiate", "SetAttribute", "CanAccess"};
  return operation.category == Category::other &&
         std::any_of(std::begin(words), std::end(words), [&](std::string_view word) {
           return operation.name.find(word) != std::string_view::npos;
         });
}

}  // namespace

// Only slow calls of these kinds have a site, so a query that is cheap on this driver has none.
std::vector<Finding> find_costly_query(const Analysis& analysis) {
  std::map<const Operation*, Tally<Ref>> by_operation;
  for (const auto& [ref, site] : analysis.capture.sites.calls) {
    const Operation& operation = analysis.operation_of(site.call);
    if (asks_or_sets_up(operation)) by_operation[&operation][ref] = own_time(site);
  }
  std::vector<Finding> findings;
  for (const auto& [operation, sites] : by_operation) {
    SiteGroups groups = group_sites(analysis, sites);
    std::erase_if(groups, [&](const SiteGroup& group) {
      // The same library's set-up may have been found by its allocations already.
      return group.count < min_repeats ||
             std::any_of(analysis.findings.begin(), analysis.findings.end(), [&](auto& found) {
               return found.id == "costly-query" && found.other_culprit == group.location->library;
             });
    });
    if (groups.empty()) continue;
    Finding finding{.id = "costly-query",
                    .measured = true,
                    .time_ns = groups.weight(),
                    .min_share = pattern_share,
                    .other_culprit = groups.front().location->library};
    set_sites(finding, analysis, groups);
    finding.summary = printable(finding.call) + " took " + analysis.time(finding.time_ns) + " in " +
                      counted(groups.count(), "slow call", "slow calls") + ", " +
                      analysis.time(groups.front().weight / groups.front().count) + " each.";
    finding.advice = "Make the call once, before the loop, and keep what it gives.";
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace cutrace
