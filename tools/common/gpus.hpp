// Busy time by GPU. Every output takes it from here, so that none adds two GPUs together.
#pragma once

#include <algorithm>

#include "model/capture.hpp"

namespace cutrace {

struct BusyGpu {
  std::optional<int32_t> ordinal;  // none if the capture does not tell its GPUs apart
  uint64_t busy_ns = 0;
};

// Each GPU that ran work, by ordinal, or else one entry for all. Empty if that was not measured.
inline std::vector<BusyGpu> busy_gpus(const Capture& capture) {
  std::vector<BusyGpu> gpus;
  const std::optional<uint64_t> any_ns = capture.gpu_busy_ns();
  if (!any_ns) return gpus;
  for (const Device& device : capture.devices) {
    if (device.busy_ns > 0U) gpus.push_back({device.block.ordinal, device.busy_ns.value_or(0)});
  }
  if (gpus.empty()) gpus.push_back({std::nullopt, *any_ns});
  std::sort(gpus.begin(), gpus.end(), [](auto& a, auto& b) { return a.ordinal < b.ordinal; });
  return gpus;
}

// Whether a reader needs to be told which GPU something was on.
inline bool used_several_gpus(const Capture& capture) {
  const std::vector<BusyGpu> gpus = busy_gpus(capture);
  return gpus.empty() || !gpus.front().ordinal ? capture.devices.size() > 1 : gpus.size() > 1;
}

inline std::optional<uint32_t> known_device(DeviceId device) {
  return device < no_device ? std::optional<uint32_t>(device) : std::nullopt;
}

// "GPU 1", or "GPU ?".
inline std::string gpu_label(DeviceId device) {
  return "GPU " + (device < no_device ? std::to_string(device) : "?");
}

}  // namespace cutrace
