// `hot-line`: the GPU is the limit, and one line has much of its time.
#include "findings/finders.hpp"
#include "findings/places.hpp"

namespace cutrace {

std::vector<Detection> find_hot_line(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  if (!facts.budget) return {};
  const auto gpu = std::ranges::find(facts.budget->devices, inquiry.device, &DeviceBudget::ordinal);
  const std::vector<PlaceTime> places = inquiry.places(spent_on(Spent::busy));
  if (gpu == facts.budget->devices.end() || !gpu->is_the_limit() || places.empty()) return {};
  const PlaceTime& first = places.front();
  const uint64_t next_ns = places.size() > 1 ? places[1].time_ns : 0;
  const bool stands_out = first.time_ns > gpu->busy_ns / 2 ||
                          (first.time_ns >= gpu->busy_ns / 4 && first.time_ns >= 2 * next_ns);
  // Beside a fault in the GPU's own work, the rest of that work is no news.
  uint64_t unclaimed_ns = 0;
  for (const PlaceTime& place : places) unclaimed_ns += place.time_ns;
  if (!stands_out || first.place.site->text.empty() || unclaimed_ns < gpu->busy_ns / 4 * 3)
    return {};

  const std::span line(&first, 1);
  const Selector here = at_places(facts, line, spent_on(Spent::busy));
  Detection finding = finding_at(inquiry, "hot-line", line, here);
  finding.gain_is_bound = finding.is_true_of_healthy = true;
  std::map<Ref, uint64_t> by_work{{first.longest.work, 0}};
  for (const BudgetRow& row : facts.budget->rows) {
    if (row.key.device == inquiry.device && here({row.key})) by_work[row.key.work] += row.time_ns;
  }
  const auto [work, work_ns] =
      *std::ranges::max_element(by_work, {}, [](const auto& entry) { return entry.second; });
  finding.culprit = work;
  finding.figures = {{"busy_ns", gpu->busy_ns}, {"culprit_ns", std::min(work_ns, first.time_ns)}};
  return {finding};
}

}  // namespace cutrace
