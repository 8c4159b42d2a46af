#include "analysis/launches.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "analysis/operations.hpp"

namespace cutrace {
namespace {

// Where its own busy time is unknown, all GPUs are taken together.
bool ran_side_by_side(const Capture& capture, const Device* device) {
  const std::optional<uint64_t> busy_ns = device != nullptr ? device->busy_ns : std::nullopt;
  uint64_t all_ns = 0;
  for (const auto& [ref, work] : capture.works) {
    if (work.kind > WorkKind::graph) continue;
    all_ns += runs_on(work, busy_ns ? device_id(device->block.ordinal) : no_device).total_ns;
  }
  return run_side_by_side(all_ns, busy_ns.value_or(capture.header.gpu_busy_ns));
}

}  // namespace

std::vector<LaunchRow> launch_rows(const Capture& capture) {
  std::vector<LaunchRow> rows;
  rows.reserve(capture.launches.size());
  for (const LaunchesBlock& runs : capture.launches) {
    LaunchRow row{runs, capture.shapes.at(runs.shape), capture.device(runs.device)};
    if (const uint32_t* green = find_in(capture.green_contexts, runs.context)) {
      row.in_green_context = true;
      row.multiprocessors = *green;
    } else if (row.device != nullptr) {
      row.multiprocessors = static_cast<uint32_t>(std::max(row.device->block.multiprocessors, 0));
    }
    if (row.device != nullptr) {
      row.occupancy = occupancy_of(row.shape, row.device->block, row.multiprocessors);
    }
    rows.push_back(row);
  }
  std::stable_sort(rows.begin(), rows.end(),
                   [](auto& a, auto& b) { return a.runs.total_ns > b.runs.total_ns; });
  return rows;
}

void add_queueing(std::vector<LaunchRow>& rows, const Timeline& timeline) {
  std::map<std::array<uint32_t, 3>, LaunchRow*> by_key;
  for (LaunchRow& row : rows) by_key[{row.runs.work, row.runs.shape, row.runs.context}] = &row;
  for (size_t i = 0; i < timeline.gpu.size(); ++i) {
    const GpuEvent& run = timeline.gpu[i];
    const auto found = by_key.find({run.work, run.detail, run.context});
    const TimedCall* launch = timeline.submitter(i);
    if (found == by_key.end() || launch == nullptr) continue;
    LaunchRow& row = *found->second;
    const uint64_t queued_ns = minus(run.start_ns, launch->end_ns());
    ++row.queued_runs;
    row.queued_ns += queued_ns;
    row.max_queued_ns = std::max(row.max_queued_ns, queued_ns);
  }
}

// Collectives use few SMs by design.
bool uses_a_sliver(const Capture& capture, const LaunchRow& row) {
  constexpr uint64_t long_kernel_ns = 20'000, sliver = 8;
  return row.runs.total_ns / row.runs.count >= long_kernel_ns && row.shape.blocks() != 0 &&
         row.shape.blocks() <= row.multiprocessors / sliver &&
         !is_collective(capture.work(row.runs.work).name);
}

std::vector<LaunchRow> underfilled_launches(const Capture& capture) {
  std::map<const Device*, bool> side_by_side;
  std::vector<LaunchRow> rows = launch_rows(capture);
  std::erase_if(rows, [&](const LaunchRow& row) {
    if (!uses_a_sliver(capture, row)) return true;
    const auto [known, is_new] = side_by_side.try_emplace(row.device);
    if (is_new) known->second = ran_side_by_side(capture, row.device);
    return known->second;
  });
  return rows;
}

}  // namespace cutrace
