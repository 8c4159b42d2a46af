#include "analysis/launches.hpp"

#include <algorithm>
#include <cmath>

namespace cutrace {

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

std::string describe_fill(const LaunchRow& row) {
  const uint64_t blocks = row.shape.blocks(), threads = row.shape.threads_per_block();
  const std::string sms = std::to_string(row.multiprocessors) + "-SM ";
  return (blocks * threads == 1 ? "one thread"
                                : counted(blocks, "block", "blocks") + " of " +
                                      counted(threads, "thread", "threads")) +
         (row.in_green_context ? " in a " + sms + "green context" : " on a " + sms + "card");
}

// Collectives use few SMs by design. Small kernels that run side by side may fill the GPU together.
std::vector<LaunchRow> underfilled_launches(const Capture& capture) {
  constexpr uint64_t long_kernel_ns = 5'000'000, sliver = 8;
  uint64_t all_ns = 0;
  for (const Work* work : works_of(capture, {WorkKind::kernel, WorkKind::graph}))
    all_ns += work->total_ns;
  if (all_ns / 3 > capture.header.gpu_busy_ns / 2) return {};
  std::vector<LaunchRow> rows = launch_rows(capture);
  std::erase_if(rows, [&](const LaunchRow& row) {
    return row.runs.total_ns / row.runs.count < long_kernel_ns || row.shape.blocks() == 0 ||
           row.shape.blocks() > row.multiprocessors / sliver ||
           is_collective(capture.work(row.runs.work).name);
  });
  return rows;
}

Bottleneck bottleneck_of(const CounterValues& values, double share_of_gpu) {
  constexpr double busy = 60, tie = 5;
  const auto share = [&](Counter counter) {
    return std::isnan(values[counter]) ? 0 : values[counter];
  };
  const auto percent = [](double value) { return format_fixed(value, 0) + '%'; };
  if (std::isnan(values[counter_compute]) || std::isnan(values[counter_memory])) {
    return {"unknown", "the GPU gave no throughput"};
  }
  // L1's figure is for the SMs that were active, so the whole memory system's caps it. Of two that
  // are close, the one further out holds up the other.
  struct Unit {
    std::string_view id, name;
    double share;
  };
  const Unit units[] = {
      {"dram", "DRAM", share(counter_dram)},
      {"l2", "L2", share(counter_l2)},
      {"l1", "L1/TEX", std::min(share(counter_l1), share(counter_memory) / share_of_gpu)},
      {"compute", "compute", share(counter_compute)}};
  double most = 0;
  for (const Unit& unit : units) most = std::max(most, unit.share);
  for (const Unit& unit : units) {
    if (most < busy || unit.share < most - tie) continue;
    return {unit.id,
            "bound by " + std::string(unit.name) + ", at " + percent(unit.share) + " of peak"};
  }
  return {"latency", "bound by latency or too little work: the busiest unit is at " +
                         percent(most) + " of peak"};
}

Bottleneck bottleneck_of(const Capture& capture, const CountersBlock& launch) {
  const Device* device = capture.device(launch.device);
  const double all = device != nullptr ? device->block.multiprocessors : 0;
  const double own = launch.green_multiprocessors;
  return bottleneck_of(launch.values, own > 0 && own < all ? own / all : 1);
}

}  // namespace cutrace
