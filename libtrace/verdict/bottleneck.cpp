#include "verdict/bottleneck.hpp"

#include <algorithm>
#include <cmath>

#include "text/text.hpp"

namespace cutrace {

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
