// The builder's blocks about GPUs and their work.
#include <algorithm>
#include <cmath>

#include "read/builder.hpp"

namespace cutrace {
namespace {

constexpr size_t max_devices = 256;

void add_runs(RunFigures& sum, const RunFigures& more) {
  sum = {sum.count + more.count, sum.total_ns + more.total_ns,
         sum.count > 0 ? std::min(sum.min_ns, more.min_ns) : more.min_ns,
         std::max(sum.max_ns, more.max_ns), sum.bytes + more.bytes};
}

}  // namespace

bool Builder::take(Ref ref, const WorkBlock& block, Bytes rest) {
  if (block.kind > WorkKind::memset || block.direction > CopyDirection::between_devices ||
      block.members > rest.size() / sizeof(GraphMember)) {
    return false;
  }
  Work work{{}, block.kind, block.direction, text(block.name, "(unnamed)"), text(block.symbol)};
  work.is_pageable = block.is_pageable != 0;
  for (size_t i = 0; i < block.members; ++i) {
    GraphMember member{};
    std::memcpy(&member, rest.data() + i * sizeof member, sizeof member);
    if (!afford(capture_.work(member.kernel).name)) break;
    work.members.push_back(member);
  }
  const bool is_whole = work.members.size() == block.members;
  return capture_.works.emplace(ref, std::move(work)).second && is_whole;
}

bool Builder::take(Ref, const RunsBlock& block, Bytes) {
  const auto work = capture_.works.find(block.work);
  if (work == capture_.works.end()) return false;
  if (block.figures.count == 0) return true;
  add_runs(work->second, block.figures);
  add_runs(work->second.by_device[device_id(block.device)], block.figures);
  return true;
}

bool Builder::take(Ref, const DeviceBlock& block, Bytes) {
  if (capture_.devices.size() == max_devices) return false;
  capture_.devices.push_back({text(block.name, "(unnamed GPU)"), block});
  return true;
}

bool Builder::take(Ref, const BusyBlock& block, Bytes) {
  if (block.device > no_device) return false;
  busy_ns_[block.device] += block.busy_ns;
  return true;
}

bool Builder::take(Ref, const LinkBlock& block, Bytes) {
  capture_.links.add(block.device, block.waits_for);
  return block.device < no_device && block.waits_for <= no_device;
}

bool Builder::take(Ref ref, const ShapeBlock& block, Bytes) {
  capture_.shapes[ref] = block.shape;
  return true;
}

bool Builder::take(Ref, const LaunchesBlock& block, Bytes) {
  if (!capture_.shapes.contains(block.shape) || capture_.launches.size() == LaunchesBlock::most) {
    return false;
  }
  if (block.count == 0) return true;
  if (!afford(capture_.work(block.work).name)) return false;
  capture_.launches.push_back(block);
  return true;
}

bool Builder::take(Ref, const GreenContextBlock& block, Bytes) {
  capture_.green_contexts[block.context] = block.multiprocessors;
  return true;
}

bool Builder::take(Ref, const CountersBlock& block, Bytes) {
  if (capture_.counters.size() == max_counted_launches || !afford(capture_.work(block.work).name)) {
    return false;
  }
  for (double& value : capture_.counters.emplace_back(block).values) {
    if (!(value >= 0 && value < 1e18)) value = std::nan("");
  }
  return true;
}

}  // namespace cutrace
