// `managed-count`: launches and syncs slow down with the number of live managed allocations.
#include "findings/managed_count.hpp"

#include <algorithm>

#include "analysis/allocations.hpp"
#include "findings/finders.hpp"

namespace cutrace {
namespace {

const char* remark(CountVerdict verdict) {
  switch (verdict) {
    case CountVerdict::flat:
      return "";
    case CountVerdict::drift:
      return " It stayed up when the count fell, so it is drift.";
    case CountVerdict::kernels_grew:
      return " The kernels themselves grew longer.";
    case CountVerdict::unclear:
      return " Only syncs rose; full mode can tell if the kernels did.";
    case CountVerdict::likely:
      return " No count was revisited, so drift is not ruled out.";
    case CountVerdict::measured:
      return " It fell again when the count did.";
  }
  return "";
}

// The calls that were made at the highest count. The nearer to their median, the better.
EventLister calls_at_peak(const CountEffect& effect) {
  return [call = effect.call, count = effect.to](const EventSearch& search) {
    for (const auto& [ref, cell] : search.analysis.capture.live_cells) {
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

std::string_view verdict_name(const CountEffect& effect) {
  if (effect.is_effect()) return "effect";
  return effect.verdict == CountVerdict::unclear ? "unclear" : "no effect";
}

std::optional<int> concurrent_managed_access(const Capture& capture) {
  for (const Device& device : capture.devices) {
    if (device.block.concurrent_managed_access >= 0) return device.block.concurrent_managed_access;
  }
  return std::nullopt;
}

std::string describe_count_effect(const Analysis& analysis, const CountEffect& effect,
                                  MemoryKind kind) {
  const auto time = [&](double ns) { return format_duration(ns, analysis.style); };
  const auto change = [&](double ns) { return (ns >= 0 ? "+" : "") + time(ns); };
  const bool managed = kind == MemoryKind::managed;
  std::string text = effect.launch && effect.sync ? "Launch + sync"
                     : effect.launch              ? "Launch"
                                                  : "Sync";
  if (effect.kernel_time_removed) text += ", less kernel time,";
  text += " took " + time(effect.from_ns) + " with " + format_count(effect.from) + " live " +
          (managed ? "managed" : "pinned") + " allocations and " + time(effect.to_ns) + " with " +
          format_count(effect.to) + ": " + change(effect.total.value) + " each (95% interval " +
          change(effect.total.low()) + " to " + change(effect.total.high()) + ")." +
          remark(effect.verdict);
  if (const auto access = concurrent_managed_access(analysis.capture); managed && access) {
    text += " concurrentManagedAccess is " + std::to_string(*access) + '.';
  }
  return text;
}

std::vector<Finding> find_managed_count(const Analysis& analysis) {
  const std::optional<CountEffect>& effect = analysis.managed_effect;
  if (!effect || !effect->is_effect()) return {};
  Finding finding{.id = "managed-count",
                  .measured = effect->verdict == CountVerdict::measured,
                  .call = analysis.operation_of(effect->call).name,
                  .time_ns = static_cast<uint64_t>(std::clamp(effect->extra_ns, 0.0, 1e18)),
                  .evidence = {.events = calls_at_peak(*effect)}};
  // The line to change is the one that held the most.
  uint64_t most = 0;
  for (const AllocationRow& row : allocation_rows(analysis)) {
    const uint64_t peak = row.kind == MemoryKind::managed ? row.peak(0, UINT64_MAX).count : 0;
    if (peak <= most) continue;
    finding.site = row.where;
    finding.evidence.allocations = row.sites.front();
    most = peak;
  }
  finding.summary = describe_count_effect(analysis, *effect, MemoryKind::managed);
  finding.advice =
      "Keep idle buffers in pinned memory (cudaMallocHost), or carve them out of one managed "
      "allocation.";
  return {finding};
}

}  // namespace cutrace
