#include "findings/unclaimed.hpp"

#include "budget/inputs.hpp"

namespace cutrace {
namespace {

uint64_t share_of(const BudgetRow& row, const Shares& shares, DeviceId device) {
  if (!may_be_same(row.key.device, device)) return 0;
  const double share = shares({row.key});
  return share >= 1 ? row.time_ns : static_cast<uint64_t>(share * static_cast<double>(row.time_ns));
}

}  // namespace

Unclaimed::Unclaimed(const Facts& facts) : locator_(&facts.locator) {
  if (facts.budget) rows_ = facts.budget->rows;
  for (const BudgetRow& row : rows_) left_ns_.push_back(row.time_ns);
}

std::vector<PlaceTime> Unclaimed::places(const Shares& shares, DeviceId device) const {
  std::vector<PlaceTime> places;
  std::map<BudgetPlace, std::pair<size_t, uint64_t>> known;  // with its longest row's time
  for (size_t i = 0; i < rows_.size(); ++i) {
    const BudgetKey& key = rows_[i].key;
    const uint64_t time_ns = std::min(left_ns_[i], share_of(rows_[i], shares, device));
    if (time_ns == 0) continue;
    const BudgetPlace place = place_of(*locator_, key.stack, key.after);
    auto& [index, longest_ns] = known.try_emplace(place, places.size(), 0).first->second;
    if (index == places.size()) places.push_back({place});
    places[index].time_ns += time_ns;
    if (time_ns <= longest_ns) continue;
    longest_ns = time_ns;
    places[index].longest = key;
  }
  std::ranges::stable_sort(places, std::greater(), &PlaceTime::time_ns);
  return places;
}

Unclaimed::Claim Unclaimed::take(const Shares& shares, DeviceId device) {
  Claim claim;
  for (size_t i = 0; i < rows_.size(); ++i) {
    const uint64_t wanted_ns = share_of(rows_[i], shares, device);
    const uint64_t got_ns = std::min(wanted_ns, left_ns_[i]);
    left_ns_[i] -= got_ns;
    claim = {claim.wanted_ns + wanted_ns, claim.got_ns + got_ns};
  }
  return claim;
}

Unclaimed::Claim Unclaimed::take_idle(uint64_t wanted_ns, DeviceId device) {
  Claim claim{wanted_ns};
  for (const bool on_host : {true, false}) {
    const auto idle_in = [&](size_t i) {
      const BudgetKey& key = rows_[i].key;
      const bool counts = key.spent != Spent::busy && key.spent != Spent::tracer &&
                          Moment{key}.is_on_host() == on_host;
      return counts && may_be_same(key.device, device) ? left_ns_[i] : 0;
    };
    uint64_t idle_ns = 0;
    for (size_t i = 0; i < rows_.size(); ++i) idle_ns += idle_in(i);
    const uint64_t more_ns = wanted_ns - claim.got_ns;
    for (size_t i = 0; i < rows_.size(); ++i) {
      const uint64_t got_ns = portion(idle_in(i), more_ns, idle_ns);
      left_ns_[i] -= got_ns;
      claim.got_ns += got_ns;
    }
  }
  return claim;
}

}  // namespace cutrace
