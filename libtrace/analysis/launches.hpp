// How kernels were launched, and what that leaves of the GPU.
#pragma once

#include "analysis/occupancy.hpp"
#include "model/timeline.hpp"

namespace cutrace {

// The runs of one kernel with one shape in one context.
struct LaunchRow {
  LaunchesBlock runs{};
  LaunchShape shape{};
  const Device* device = nullptr;
  bool in_green_context = false;
  uint32_t multiprocessors = 0;  // that it could use, or 0 if unknown
  std::optional<Occupancy> occupancy{};

  // From the launch's return to the kernel's start, for the runs that the events hold.
  uint64_t queued_runs = 0, queued_ns = 0, max_queued_ns = 0;
};

inline bool is_among(const GpuEvent& run, const LaunchesBlock& runs) {
  return run.work == runs.work && run.detail == runs.shape && run.context == runs.context;
}

// Longest in total first.
std::vector<LaunchRow> launch_rows(const Capture& capture);
void add_queueing(std::vector<LaunchRow>& rows, const Timeline& timeline);

// Whether its runs use a sliver of the GPU, and are long enough for that to matter.
bool uses_a_sliver(const Capture& capture, const LaunchRow& row);

// Small kernels that do so may fill the GPU together. `work_ns` is the sum of all kernels' times.
inline bool run_side_by_side(uint64_t work_ns, uint64_t busy_ns) {
  return work_ns / 3 > busy_ns / 2;
}

// Those that use a sliver, and that run alone. Longest first.
std::vector<LaunchRow> underfilled_launches(const Capture& capture);

}  // namespace cutrace
