#pragma once

#include <array>

#include "format/layout.hpp"

namespace cutrace {

// Whose work can hold up a device's. GPUs run independently, until the program joins them.
class DeviceLinks {
 public:
  // False if that was known. An unknown device stands for all.
  bool add(DeviceId device, DeviceId waits_for) {
    if (device >= no_device || waits_for > no_device || has(device, waits_for)) return false;
    add_shared(masks_[device], waits_for == no_device ? ~load(masks_[device]) : bit(waits_for));
    return true;
  }

  // Both count waits through further devices, and are safe beside one thread that adds.
  bool can_wait(DeviceId device, DeviceId waits_for) const {
    return may_be_same(device, waits_for) || (others_of(device) & bit(waits_for)) != 0;
  }
  // A bit for each.
  uint64_t others_of(DeviceId device) const {
    uint64_t reached = bit(device);
    for (uint64_t seen = 0; seen != reached;) {
      const auto next = static_cast<size_t>(std::countr_zero(reached & ~seen));
      seen |= bit(next);
      reached |= load(masks_[next]);
    }
    return reached & ~bit(device);
  }

  bool has(DeviceId device, DeviceId waits_for) const {
    return device == waits_for || (load(masks_[device]) & bit(waits_for)) != 0;
  }

 private:
  static uint64_t bit(size_t device) { return uint64_t{1} << device; }

  std::array<uint64_t, no_device + 1> masks_{};
};

}  // namespace cutrace
