#include "findings/site_groups.hpp"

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

SiteGroups by_location(const Inquiry& inquiry, const Weighed& weighed) {
  const Facts& facts = inquiry.facts;
  std::map<const Location*, Weighed> found;
  for (const auto& entry : weighed) {
    if (entry.second > 0 && !inquiry.taken.has(*entry.first)) {
      found[&facts.locator.at(entry.first->stack)].push_back(entry);
    }
  }
  SiteGroups groups;
  for (const auto& [location, sites] : found) groups.push_back(add_up(*location, sites));
  // Where only a sample of launches have their Python line, it says more than the others' frames.
  const bool has_every_line = facts.capture.has_flag(flag_every_line);
  const bool sampled =
      !has_every_line && std::all_of(groups.begin(), groups.end(), [&](const SiteGroup& group) {
        return facts.operation_of(group.call).category == Category::launch;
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

std::optional<DeviceId> SiteGroups::device() const {
  std::set<DeviceId> devices;
  for (const SiteGroup& group : *this) {
    for (const SiteBlock* site : group.sites) devices.insert(site->device);
  }
  return devices.size() == 1 ? if_known(*devices.begin()) : std::nullopt;
}

SiteGroups group_sites(const Inquiry& inquiry,
                       const std::function<uint64_t(const SiteBlock&)>& weigh) {
  Weighed weighed;
  for (const auto& [ref, site] : inquiry.facts.capture.sites.calls) {
    weighed.emplace_back(&site, weigh(site));
  }
  return by_location(inquiry, weighed);
}

SiteGroups group_sites(const Inquiry& inquiry, const Tally<Ref>& weights) {
  Weighed weighed;
  for (const auto& [ref, weight] : weights) {
    if (const SiteBlock* site = find_in(inquiry.facts.capture.sites.calls, ref)) {
      weighed.emplace_back(site, weight);
    }
  }
  return by_location(inquiry, weighed);
}

// A line with less than a twentieth of the first's weight is not worth the reader's time.
void relate(Detection& finding, const Facts& facts, std::string_view role,
            const SiteGroups& groups) {
  std::set<std::string_view> named{""};
  if (role == "also") named.insert(facts.locator.at(finding.site.stack).text);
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
               search.waits.of(call).wait_ns + stalls_in(search.facts, call).total_ns());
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
      const auto fit = fits.find(find_in(search.facts.capture.sites.calls, call.site));
      if (fit != fits.end()) search.offer({&call, weigh(search, call, *fit->first), fit->second});
    }
  };
}

void set_sites(Detection& finding, const Facts& facts, const SiteGroups& groups) {
  finding.call = facts.operation_of(groups.front().call).name;
  finding.site = groups.front().where;
  finding.evidence.events = calls_in(groups);
  if (const auto* made = find_in(facts.capture.sites.allocations, groups.front().subject)) {
    finding.evidence.allocations = &made->block;
  }
  relate(finding, facts, "also", groups);
  claim_calls(finding, groups);
}

void claim_calls(Detection& finding, const SiteGroups& groups) {
  for (const SiteGroup& group : groups) {
    finding.claims.calls.insert(group.sites.begin(), group.sites.end());
  }
}

SiteGroups launches_of(const Inquiry& inquiry, Ref work, DeviceId device) {
  return group_sites(inquiry, [&](const SiteBlock& site) {
    return work != 0 && site.subject == work && may_be_same(site.device, device) ? site.count : 0;
  });
}

void relate_launches(Detection& finding, const Inquiry& inquiry) {
  relate(finding, inquiry.facts, "launched",
         launches_of(inquiry, finding.culprit, finding.device.value_or(no_device)));
}

void add_fill(Detection& finding, const LaunchRow& row) {
  finding.evidence.launches = row.runs;
  finding.add_figures(
      {{"blocks", row.shape.blocks()},
       {"threads_per_block", row.shape.threads_per_block()},
       {row.in_green_context ? "green_context_sms" : "gpu_sms", uint64_t{row.multiprocessors}}});
}

}  // namespace cutrace
