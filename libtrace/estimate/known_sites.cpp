#include "estimate/known_sites.hpp"

#include <cmath>

namespace cutrace {
namespace {

constexpr double least_spread_ns = 500, least_copy_ns = 1000;

// An event can pass late, but never early. So readings are skewed, and their lower quartile is
// nearer the truth than their mean. It is this many standard deviations below that.
constexpr double to_lower_quartile = 0.7, most_delay_ns = 2000;

// In bytes a nanosecond. No link is faster, so a copy is never thought longer than it was.
constexpr double over_link = 50, within_device = 2000;

constexpr size_t max_lenders = 65'536, max_launching_threads = 4096;

}  // namespace

// A reading whose slack is far more than itself counts for little.
void RunTimes::add(uint64_t ran_ns, uint64_t slack_ns) {
  const auto time = static_cast<double>(std::max<uint64_t>(ran_ns, 1));
  const double weight = 1 / (1 + std::pow(static_cast<double>(slack_ns) / time, 2));
  weight_ = std::min(weight_ + weight, 32.0);
  mean_ += (time - mean_) * weight / weight_;
  mean_square_ += (time * time - mean_square_) * weight / weight_;
  shortest_ = std::min(shortest_, time);
  longest_ = std::max(longest_, time + static_cast<double>(slack_ns));
  const double deviation = std::sqrt(std::max(mean_square_ - mean_ * mean_, 0.0));
  expected_.mean =
      std::max(mean_ - std::min(to_lower_quartile * deviation, most_delay_ns), shortest_);
  expected_.spread =
      deviation + mean_ / (2 * std::max(weight_, std::sqrt(weight_))) + least_spread_ns;
}

uint64_t KnownSite::mean_bytes() const {
  return load(block->bytes) / std::max<uint64_t>(load(block->count), 1);
}

Expected KnownSite::expected() const {
  const bool is_kernel = work.kind <= WorkKind::graph;
  if (own.weight() > (is_kernel ? 1.2 : 0.5)) return own.expected();
  if (of_kind->weight() > 0) {
    const bool is_shorter = own.weight() > 0 && own.longest() < of_kind->expected().mean;
    return is_shorter ? own.expected() : of_kind->expected();
  }
  if (is_kernel) return never_timed;
  const auto bytes = static_cast<double>(mean_bytes());
  const bool is_inside = work.direction == CopyDirection::device_to_device;
  const double moving_ns = bytes / (is_inside ? within_device : over_link);
  return {least_copy_ns + moving_ns, bytes > 0 ? 4 * moving_ns + least_spread_ns : 1e5};
}

KnownSite* KnownSites::at(Ref site) {
  if (const auto found = sites_.find(site); found != sites_.end()) {
    return found->second.block != nullptr ? &found->second : nullptr;
  }
  const SiteBlock* block = site != 0 ? lookups_.site(site) : nullptr;
  if (block == nullptr) return nullptr;
  KnownSite& known = sites_[site];
  const Category category = lookups_.category(block->call);
  if (block->subject == 0 || (category != Category::launch && category != Category::copy)) {
    return nullptr;
  }
  known = {block, lookups_.work(block->subject), lookups_.has_python(block->stack)};
  const uint64_t size = category == Category::copy ? log_linear_bucket(known.mean_bytes(), 1) : 0;
  known.of_kind = &kinds_[{block->subject, size << 8 | block->device}];
  return &known;
}

void KnownSites::learn(const ProbeEvent& timed) {
  if (KnownSite* site = at(timed.site)) {
    site->own.add(timed.ran_ns, timed.slack_ns());
    site->of_kind->add(timed.ran_ns, timed.slack_ns());
  }
}

Ref KnownSites::with_line(const TimedCall& launch) {
  const KnownSite* site = at(launch.site);
  if (site == nullptr) return launch.site;
  if (last_two_.size() > max_launching_threads) last_two_.clear();
  uint64_t& last_two = last_two_[launch.tid];
  const uint64_t work = uint64_t{launch.device} << 32 | launch.subject;
  const FlatMap<Ref>::Key anywhere{work, 0};
  const FlatMap<Ref>::Key here{work ^ uint64_t{site->block->range} << 38, ~last_two};
  last_two = last_two << 32 | launch.subject;
  if (!site->has_python) {
    const Ref lent = lenders_.find(here) != 0 ? lenders_.find(here) : lenders_.find(anywhere);
    return lent != 0 ? lent : launch.site;
  }
  if (site->block->cause == Cause::none) {
    if (lenders_.size() > max_lenders) lenders_.clear();
    lenders_.insert(here, launch.site);
    lenders_.insert(anywhere, launch.site);
  }
  return launch.site;
}

}  // namespace cutrace
