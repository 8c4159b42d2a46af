#include "budget/repetition.hpp"

#include <bit>
#include <utility>

namespace cutrace {
namespace {

constexpr size_t max_sites_followed = 32'768;

// Periods that differ by less are one loop's.
constexpr double same_period = 1.25;
// A loop's body has this many sites at least, or else it is too small to be told by its size.
constexpr size_t sizeable = 8;
constexpr double more_than_any_layers = 128;
// With more rounds than this between two waits, each round is a step.
constexpr double too_long_for_a_step = 64;

}  // namespace

void Repetition::add(const StartedWork& work) {
  if (sites_.size() >= max_sites_followed) sites_.clear();
  Site& site = sites_[work.site];
  if (site.count++ == 0) {
    site.key = work.site;
    site.is_wait = work.is_wait;
    site.first = last_new_ = place_;
    next_look_ = std::min(next_look_, place_ + min_steps + sites_.size() / 64);
  } else {
    const uint64_t interval = place_ - site.last;
    const auto [shorter, longer] = std::minmax(interval, site.interval);
    // Copies in other streams fall among the kernels as they may.
    const uint64_t kernels = kernels_ - site.last_kernel;
    if (4 * longer <= 5 * shorter || (work.computes && kernels == site.kernels_between)) {
      site.regular += site.count == 3 ? shorter + longer : interval;
    }
    site.interval = interval;
    site.kernels_between = kernels;
    site.longest = std::max(site.longest, interval);
  }
  site.waits += work.follows_wait ? 1 : 0;
  site.last = place_++;
  site.last_kernel = kernels_;
  kernels_ += work.computes ? 1 : 0;
  if (site.count == 1) site.forgotten = site.next_forgotten = site;
  if (site.count >= 16 && std::has_single_bit(site.count)) {
    site.forgotten = std::exchange(site.next_forgotten, Tally(site));
  }
}

bool Repetition::is_inner(uint64_t site) const {
  const auto found = sites_.find(site);
  return found != sites_.end() && found->second.is_inner;
}

bool Repetition::is_going(uint64_t site) const {
  const auto found = sites_.find(site);
  return found != sites_.end() && found->second.is_going(place_);
}

// Loops nest: layers in a step, and steps in an epoch. The step is the innermost that is nearly all
// of the program, or that is most of it and waits for the GPU each time round.
bool Repetition::is_step(const Site& site, size_t inside, double wait_rate) const {
  const Outside& outside = outside_[inside];
  const size_t others = live_.size() - inside;
  if (others == 0) return true;
  const double share = outside.rate / outside_[0].rate;
  const double in_outer = live_[inside]->period() / site.period();
  if (share <= 0.1 && 10 * others <= live_.size()) return true;
  const double waits = wait_rate * site.period();
  const bool waits_each_time = waits * same_period >= 1;
  if (outside.of_work == 0) {
    return (waits_each_time && waits <= same_period) || in_outer > too_long_for_a_step;
  }
  if (share > 0.3) return false;
  if (inside >= sizeable && in_outer > more_than_any_layers) return true;
  // A layer can wait too. But then the loop around it has much of its own, and is the longer.
  const auto outer_rounds = static_cast<double>(outside.waits);
  const bool is_layer = others >= sizeable && 4 * others > live_.size() &&
                        outside.waits >= min_steps &&
                        outer_rounds * outside.wait_rate * site.period() >= 1;
  return waits_each_time && !is_layer;
}

// Some sites are older than the loop, as a backward pass is that warm-up ran too. A few are
// younger. So the marker is the first of those that have a low count, but not the very lowest.
std::optional<Cycle> Repetition::pattern_at(double period, size_t inside) const {
  Cycle pattern;
  std::vector<const Site*> sites;
  size_t too_young = 0;
  for (size_t i = 0; i < inside; ++i) {
    const Site& site = *live_[i];
    pattern.sites.insert(site.key);
    if (site.count < min_steps && same_period * site.period() > period) ++too_young;
    if (site.period() < period || !site.is_regular()) continue;
    pattern.markers.insert(site.key);
    sites.push_back(&site);
  }
  if (5 * too_young > sites.size()) return std::nullopt;
  std::ranges::sort(sites, {}, &Site::count);
  const uint64_t low = sites[sites.size() / 6]->count;
  std::erase_if(sites, [&](const Site* site) { return site->count > low + 1; });
  const Site& marker = **std::ranges::min_element(sites, {}, &Site::first);
  pattern.marker = marker.key;
  pattern.first = marker.first;
  pattern.period = marker.period();
  return pattern;
}

std::optional<Cycle> Repetition::look() {
  next_look_ = place_ + std::max<uint64_t>({1, sites_.size() / 64, (place_ - last_new_) / 8});
  live_.clear();
  for (auto& [key, site] : sites_) {
    site.is_inner = false;
    if (site.count > 1 && place_ - site.last <= 2 * site.longest) live_.push_back(&site);
  }
  // What has not come since the latest loop began is no part of a loop around it.
  uint64_t began = 0;
  for (const Site* site : live_) {
    if (site->is_regular() && site->is_going(place_)) began = std::max(began, site->first);
  }
  std::erase_if(live_, [&](const Site* site) { return site->last < began; });
  std::ranges::sort(live_, {},
                    [](const Site* site) { return std::pair(site->period(), site->first); });
  outside_.assign(live_.size() + 1, {});
  for (size_t i = live_.size(); i-- > 0;) {
    const Site& site = *live_[i];
    const Outside& rest = outside_[i + 1];
    const double rate = 1 / site.period();
    const double waits = site.wait_rate();
    const uint64_t rounds = site.is_regular() ? site.waits : 0;
    outside_[i] = waits > rest.wait_rate ? Outside{0, waits, rounds} : rest;
    outside_[i].rate = rest.rate + rate;
    outside_[i].of_work = rest.of_work + (site.is_wait ? 0 : 1);
  }
  size_t inside = 0;
  for (Site* site : live_) {
    if (!site->is_regular() || !site->is_going(place_)) continue;
    while (inside < live_.size() && live_[inside]->period() <= same_period * site->period())
      ++inside;
    if (is_step(*site, inside, outside_[0].wait_rate)) return pattern_at(site->period(), inside);
    site->is_inner = true;
  }
  return std::nullopt;
}

}  // namespace cutrace
