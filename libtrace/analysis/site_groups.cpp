#include "analysis/site_groups.hpp"

#include "analysis/event_waits.hpp"

namespace cutrace {
namespace {

constexpr size_t max_related = 3;

template <typename Field>
uint64_t sum_of(const SiteGroups& groups, Field field) {
  uint64_t sum = 0;
  for (const SiteGroup& group : groups) sum += group.*field;
  return sum;
}

using Weighed = std::vector<std::pair<const SiteBlock*, uint64_t>>;

SiteGroup add_up(const Location& location, const Weighed& sites) {
  SiteGroup group;
  group.location = &location;
  Tally<Ref> stacks, ranges, subjects, culprits;
  Tally<CallId> calls;
  for (const auto& [site, weight] : sites) {
    group.weight += weight;
    group.count += site->count;
    group.bytes += site->bytes;
    group.sites.push_back(site);
    stacks[site->stack] += weight;
    calls[site->call] += weight;
    subjects[site->subject] += weight;
    ranges[site->range] += weight;
    if (site->culprit != 0) culprits[site->culprit] += weight;
  }
  // Where ranges are named by their iteration, no one of them outweighs the calls that have none.
  if (2 * ranges[0] <= group.weight) ranges.erase(0);
  group.where = {stacks.top(), ranges.top()};
  group.call = calls.top();
  group.subject = subjects.top();
  group.culprit = culprits.top();
  return group;
}

SiteGroups by_location(const Analysis& analysis, const Weighed& weighed) {
  std::map<const Location*, Weighed> found;
  for (const auto& entry : weighed) {
    if (entry.second > 0 && !analysis.is_explained(*entry.first)) {
      found[&analysis.locator.at(entry.first->stack)].push_back(entry);
    }
  }
  SiteGroups groups;
  for (const auto& [location, sites] : found) groups.push_back(add_up(*location, sites));
  // Only a sample of launches have their Python line, and it says more than the others' frames.
  const bool sampled = std::all_of(groups.begin(), groups.end(), [&](const SiteGroup& group) {
    return analysis.operation_of(group.call).category == Category::launch;
  });
  const auto rank = [&](const SiteGroup& group) {
    return std::tuple(sampled && group.location->python, group.weight, group.where.stack);
  };
  std::sort(groups.begin(), groups.end(), [&](auto& a, auto& b) { return rank(a) > rank(b); });
  return groups;
}

}  // namespace

uint64_t SiteGroups::weight() const { return sum_of(*this, &SiteGroup::weight); }
uint64_t SiteGroups::count() const { return sum_of(*this, &SiteGroup::count); }
uint64_t SiteGroups::bytes() const { return sum_of(*this, &SiteGroup::bytes); }

SiteGroups group_sites(const Analysis& analysis,
                       const std::function<uint64_t(const SiteBlock&)>& weigh) {
  Weighed weighed;
  for (const auto& [ref, site] : analysis.capture.sites.calls) {
    weighed.emplace_back(&site, weigh(site));
  }
  return by_location(analysis, weighed);
}

SiteGroups group_sites(const Analysis& analysis, const Tally<Ref>& weights) {
  Weighed weighed;
  for (const auto& [ref, weight] : weights) {
    if (const SiteBlock* site = find_in(analysis.capture.sites.calls, ref)) {
      weighed.emplace_back(site, weight);
    }
  }
  return by_location(analysis, weighed);
}

// A line with less than a twentieth of the first's weight is not worth the reader's time.
void relate(Finding& finding, const Analysis& analysis, std::string_view role,
            const SiteGroups& groups) {
  std::set<std::string_view> named{""};
  if (role == "also") named.insert(analysis.locator.at(finding.site.stack).text);
  const size_t most = named.size() + max_related;
  for (const SiteGroup& group : groups) {
    if (named.size() == most || group.weight < groups.front().weight / 20) break;
    if ((group.location->python || !groups.front().location->python) &&
        named.insert(group.location->text).second) {
      finding.related.push_back({role, group.where.stack});
    }
  }
}

uint64_t own_cost_of(const EventSearch& search, const TimedCall& call, const SiteBlock& site) {
  if (site.cause == Cause::startup || site.cause == Cause::first_launch) return 0;
  return minus(call.duration_ns,
               search.waits.of(call).wait_ns + stalls_in(search.analysis, call).total_ns());
}

EventLister calls_in(const SiteGroups& groups, const CallWeigher& weigh) {
  return [groups, weigh](const EventSearch& search) {
    std::map<const SiteBlock*, unsigned> fits;
    for (const SiteGroup& group : groups) {
      for (const SiteBlock* site : group.sites) {
        fits[site] = &group != groups.data() ? 0 : site->subject != group.subject ? 1 : 2;
      }
    }
    for (const TimedCall& call : search.timeline.calls) {
      const auto fit = fits.find(find_in(search.analysis.capture.sites.calls, call.site));
      if (fit != fits.end()) search.offer({&call, weigh(search, call, *fit->first), fit->second});
    }
  };
}

void set_sites(Finding& finding, const Analysis& analysis, const SiteGroups& groups) {
  finding.call = analysis.operation_of(groups.front().call).name;
  finding.site = groups.front().where;
  finding.evidence.events = calls_in(groups);
  if (const auto* made = find_in(analysis.capture.sites.allocations, groups.front().subject)) {
    finding.evidence.allocations = &made->block;
  }
  relate(finding, analysis, "also", groups);
  for (const SiteGroup& group : groups) {
    finding.explains.insert(finding.explains.end(), group.sites.begin(), group.sites.end());
  }
}

void relate_launches(Finding& finding, const Analysis& analysis) {
  relate(finding, analysis, "launched", group_sites(analysis, [&](const SiteBlock& site) {
           return finding.culprit != 0 && site.subject == finding.culprit ? site.count : 0;
         }));
}

}  // namespace cutrace
