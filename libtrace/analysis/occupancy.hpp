#pragma once

#include <optional>
#include <string>

#include "format/kernel_layout.hpp"

namespace cutrace {

// How many blocks of a launch one SM can hold at once, by NVIDIA's own calculator.
struct Occupancy {
  uint32_t limit_by_sm = 0, limit_by_registers = 0, limit_by_shared_memory = 0, limit_by_warps = 0;
  uint32_t blocks = 0, warps = 0;  // on each SM
  double share = 0;                // of the warps that an SM can hold
  double waves = 0;

  // "warps", or "registers, warps" where two limits are equal.
  std::string limited_by() const;
};

// Nothing if the capture lacks the GPU's limits, or the GPU is newer than the toolkit of this
// build.
std::optional<Occupancy> occupancy_of(const LaunchShape& shape, const DeviceBlock& device,
                                      uint32_t multiprocessors);

}  // namespace cutrace
