// Sites added up by the line that they lead to.
#pragma once

#include <algorithm>
#include <functional>
#include <map>

#include "analysis/launches.hpp"
#include "findings/detection.hpp"

namespace cutrace {

// Weights by key, for finding the heaviest.
template <typename Key>
struct Tally : std::map<Key, uint64_t> {
  // The key's zero value if there is none.
  Key top() const {
    const auto most = std::max_element(this->begin(), this->end(),
                                       [](auto& a, auto& b) { return a.second < b.second; });
    return most != this->end() ? most->first : Key{};
  }
};

struct SiteGroup {
  const Location* location = nullptr;
  uint64_t weight = 0, count = 0, bytes = 0;
  std::vector<const SiteBlock*> sites;
  // The heaviest of each, among those sites.
  Where where;
  CallId call = 0;
  Ref subject = 0, culprit = 0;
};

// Heaviest first.
struct SiteGroups : std::vector<SiteGroup> {
  uint64_t weight() const;
  uint64_t count() const;
  uint64_t bytes() const;
  std::optional<DeviceId> device() const;  // if all their calls were for one
};

// Leaves out sites of weight 0, and those that are claimed already.
SiteGroups group_sites(const Inquiry& inquiry,
                       const std::function<uint64_t(const SiteBlock&)>& weigh);

// The sites that the tally holds.
SiteGroups group_sites(const Inquiry& inquiry, const Tally<Ref>& weights);

// The unclaimed launches of a kernel or graph on one GPU, or for `no_device` on all.
SiteGroups launches_of(const Inquiry& inquiry, Ref work, DeviceId device);

// How well a call shows a finding. It is 0 for one that is not the finding's.
using CallWeigher = std::function<uint64_t(const EventSearch&, const TimedCall&, const SiteBlock&)>;

// A call's own cost, as far as it is known. Start-up and first launches have none.
uint64_t own_cost_of(const EventSearch& search, const TimedCall& call, const SiteBlock& site);

// The calls that were counted in these groups. Those of the first fit best.
EventLister calls_in(const SiteGroups& groups, const CallWeigher& weigh = own_cost_of);

// Gives a finding the call and line of the first group and the lines of the next few, and has it
// claim them all. Their calls, and what the first allocated or freed, are its evidence. `groups`
// is not empty.
void set_sites(Detection& finding, const Facts& facts, const SiteGroups& groups);

void claim_calls(Detection& finding, const SiteGroups& groups);

// Adds the first few groups' lines to a finding.
void relate(Detection& finding, const Facts& facts, std::string_view role,
            const SiteGroups& groups);

// Adds the lines that launched the finding's culprit, on its GPU if it has one.
void relate_launches(Detection& finding, const Inquiry& inquiry);

// Adds the figures that say how little of the GPU these runs use, and makes them its evidence.
void add_fill(Detection& finding, const LaunchRow& row);

}  // namespace cutrace
