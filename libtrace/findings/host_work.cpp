// `host-work`: the GPU waits while the host computes.
#include "findings/finders.hpp"
#include "findings/places.hpp"

namespace cutrace {
namespace {

std::set<const Location*> submitting_lines(const Inquiry& inquiry) {
  std::set<const Location*> lines;
  for (const auto& [ref, site] : inquiry.facts.capture.sites.calls) {
    const Category category = inquiry.facts.operation_of(site.call).category;
    if (category == Category::launch) lines.insert(&inquiry.facts.locator.at(site.stack));
  }
  return lines;
}

}  // namespace

// What a framework does to get from one launch to the next is `launch-bound`'s. So a line that
// launches counts only for its long pauses, and only if those are much of the run.
std::vector<Detection> find_host_work(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  if (!facts.budget) return {};
  const uint64_t much_ns = facts.budget->steady_ns() / 5;
  const std::set<const Location*> submitting = submitting_lines(inquiry);
  const auto is_apart = [&](const BudgetPlace& place) {
    return !place.is_between() && !submitting.contains(place.site);
  };
  const Selector works = spent_on(Spent::host_work);
  std::vector<PlaceTime> large = inquiry.places(works);
  std::erase_if(large, [&](auto& one) { return one.time_ns < much_ns || !is_apart(one.place); });
  const Selector works_at_length = [in_large =
                                        at_places(facts, large, works)](const Moment& moment) {
    return moment.spent == Spent::host_work && (!moment.is_brief || in_large(moment));
  };

  std::vector<PlaceTime> places = inquiry.places(works_at_length);
  std::erase_if(places, [&](auto& one) { return one.time_ns < much_ns && !is_apart(one.place); });
  if (places.empty()) return {};
  Detection finding =
      finding_at(inquiry, "host-work", places, at_places(facts, places, works_at_length));
  finding.figures = {{"first_line_ns", places.front().time_ns}};
  beware_of_once(finding, inquiry);
  if (inquiry.traits.of(finding.site.stack).in_loader) finding.other_culprit = data_loader;
  return {finding};
}

}  // namespace cutrace
