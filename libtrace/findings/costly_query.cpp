// `costly-query`: a slow query, or the setting up of a handle, is repeated in a loop.
#include "findings/finders.hpp"
#include "findings/fixes.hpp"
#include "findings/site_groups.hpp"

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

// The first query about a kernel loads it, and CUPTI reports only a part of that time as loading.
void leave_out_first_uses(const Capture& capture, const Operation& operation, Tally<Ref>& sites) {
  for (const SlowCallDetail& slow : slow_calls(capture, operation)) {
    const auto site = sites.find(slow.call.site);
    if (site == sites.end() || !slow.wait || slow.wait->stalls.loading_ns() == 0) continue;
    site->second = minus(site->second, slow.own_ns.value_or(0));
  }
}

}  // namespace

// Only slow calls of these kinds have a site, so a query that is cheap on this driver has none.
std::vector<Detection> find_costly_query(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  std::map<const Operation*, Tally<Ref>> by_operation;
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    const Operation& operation = facts.operation_of(site.call);
    if (asks_or_sets_up(operation)) by_operation[&operation][ref] = own_time(site);
  }
  std::vector<Detection> findings;
  for (auto& [operation, sites] : by_operation) {
    leave_out_first_uses(facts.capture, *operation, sites);
    SiteGroups groups = group_sites(inquiry, sites);
    std::erase_if(groups, [&](const SiteGroup& group) {
      return group.count < min_repeats ||
             inquiry.taken.library_setups.contains(group.location->library);
    });
    if (groups.empty()) continue;
    Detection finding{.id = "costly-query",
                      .measured = true,
                      .time_ns = groups.weight(),
                      .min_share = pattern_share,
                      .other_culprit = groups.front().location->library,
                      .needs_gain = true};
    set_sites(finding, facts, groups);
    finding.figures = {{"slow_calls", groups.count()},
                       {"mean_ns", groups.front().weight / groups.front().count}};
    double all_ns = 0;
    for (const SiteBlock* site : finding.claims.calls)
      all_ns += static_cast<double>(own_time(*site));
    finding.fix = {[repeats = static_cast<double>(finding.time_ns) / all_ns,
                    is_in_them = in_calls(facts, finding.claims.calls)](const Moment& moment) {
      return is_in_them(moment) ? repeats : 0;
    }};
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace cutrace
