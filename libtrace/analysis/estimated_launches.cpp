#include "analysis/estimated_launches.hpp"

namespace cutrace {
namespace {

using KernelOnGpu = std::pair<Ref, DeviceId>;

// The timed launch with the most blocks. One whose blocks are unknown counts as having all.
std::map<KernelOnGpu, ProbeEvent> widest_launches(const Facts& facts) {
  std::map<KernelOnGpu, ProbeEvent> widest;
  for (const ProbeEvent& timed : facts.whole->all<ProbeEvent>()) {
    const SiteBlock* site = find_in(facts.capture.sites.calls, timed.site);
    if (site == nullptr || facts.operation_of(site->call).category != Category::launch) continue;
    ProbeEvent& known = widest.try_emplace({site->subject, timed.device}, timed).first->second;
    if (timed.blocks - 1 > known.blocks - 1) known = timed;
  }
  return widest;
}

}  // namespace

std::vector<LaunchRow> likely_underfilled_launches(const Facts& facts) {
  if (facts.worked == nullptr) return {};
  std::map<KernelOnGpu, LaunchesBlock> runs;
  struct Use {
    uint64_t work_ns = 0, busy_ns = 0, until_ns = 0;
  };
  std::map<DeviceId, Use> uses;
  for (const GpuEvent& run : facts.worked->gpu) {
    if (run.kind > WorkKind::graph) continue;
    LaunchesBlock& sum = runs[{run.work, run.device}];
    ++sum.count;
    sum.total_ns += run.end_ns - run.start_ns;
    Use& use = uses[run.device];
    use = {use.work_ns + run.end_ns - run.start_ns,
           use.busy_ns + minus(run.end_ns, std::max(run.start_ns, use.until_ns)),
           std::max(use.until_ns, run.end_ns)};
  }

  std::vector<LaunchRow> rows;
  for (const auto& [kernel, timed] : widest_launches(facts)) {
    const LaunchesBlock* sum = find_in(runs, kernel);
    const Device* device = facts.capture.device(timed.device);
    const Use& use = uses[timed.device];
    if (sum == nullptr || device == nullptr || run_side_by_side(use.work_ns, use.busy_ns)) continue;
    LaunchRow row{
        .shape = {{timed.blocks, 1, 1}, {timed.threads_per_block, 1, 1}, {}, 0, 0, 0, 0, 0},
        .device = device,
        .multiprocessors = static_cast<uint32_t>(std::max(device->block.multiprocessors, 0))};
    row.runs.work = kernel.first;
    row.runs.device = timed.device;
    row.runs.count = facts.in_whole_run(sum->count);
    row.runs.total_ns = facts.in_whole_run(sum->total_ns);
    if (row.runs.count > 0 && uses_a_sliver(facts.capture, row)) rows.push_back(row);
  }
  std::ranges::stable_sort(rows, std::greater(), [](auto& row) { return row.runs.total_ns; });
  return rows;
}

}  // namespace cutrace
