// `managed-count`: launches and syncs slow down with the number of live managed allocations.
#include <algorithm>

#include "analysis/allocations.hpp"
#include "findings/finders.hpp"
#include "findings/fixes.hpp"

namespace cutrace {
namespace {

// The calls that were made at the highest count. The nearer to their median, the better.
EventLister calls_at_peak(const CountEffect& effect) {
  return [call = effect.call, count = effect.to](const EventSearch& search) {
    for (const auto& [ref, cell] : search.facts.capture.live_cells) {
      const LiveCellBlock& block = cell.block;
      if (block.call != call || block.mixed != 0 || block.managed.max < count) continue;
      const auto median_ns = static_cast<uint64_t>(block.latency.median());
      for (const TimedCall& one :
           starting_in(search.timeline.calls, block.first_ns, block.last_ns + 1)) {
        const bool is_its =
            block.category == Category::sync ? one.cell == ref : one.subject == block.work;
        const uint64_t off_ns =
            minus(one.duration_ns, median_ns) + minus(median_ns, one.duration_ns);
        if (one.call == call && is_its) search.offer({&one, UINT64_MAX - off_ns});
      }
    }
  };
}

}  // namespace

std::vector<Detection> find_managed_count(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  const std::optional<CountEffect>& effect = facts.managed_effect;
  if (!effect || !effect->is_effect()) return {};
  Detection finding{.id = "managed-count",
                    .measured = effect->verdict == CountVerdict::measured,
                    .call = facts.operation_of(effect->call).name,
                    .time_ns = static_cast<uint64_t>(std::clamp(effect->extra_ns, 0.0, 1e18)),
                    .evidence = {.events = calls_at_peak(*effect)}};
  // The line to change is the one that held the most.
  uint64_t most = 0;
  for (const AllocationRow& row : allocation_rows(facts)) {
    const uint64_t peak = row.kind == MemoryKind::managed ? row.peak(0, UINT64_MAX).count : 0;
    if (peak <= most) continue;
    finding.site = row.where;
    finding.evidence.allocations = row.sites.front();
    most = peak;
  }
  finding.figures = {{"from_live", effect->from},
                     {"to_live", effect->to},
                     {"from_ns", effect->from_ns},
                     {"to_ns", effect->to_ns},
                     {"per_allocation_ns", effect->total.value},
                     {"margin_ns", effect->total.margin}};
  finding.claims.times = {{TimeKind::launch_gaps, no_device}};
  const auto launches_or_syncs = [](const Moment& moment) {
    return moment.spent == Spent::launching || moment.spent == Spent::syncing;
  };
  finding.fix = {part_of(inquiry, launches_or_syncs, finding.time_ns)};
  return {finding};
}

}  // namespace cutrace
