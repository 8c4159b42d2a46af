#include "analysis/occupancy.hpp"

#include <cuda_occupancy.h>

#include <algorithm>

namespace cutrace {
namespace {

constexpr int warp_threads = 32, max_block_threads = 1024;

// The calculator does its sums in ints, and a capture is not trusted.
bool is_plausible(const LaunchShape& shape, const DeviceBlock& device) {
  const auto within = [](int64_t value, int64_t least, int64_t most) {
    return value >= least && value <= most;
  };
  constexpr int64_t large = 1 << 24;
  const SmLimits& sm = device.limits;
  const int64_t sizes[] = {sm.threads,
                           sm.registers,
                           sm.shared_bytes,
                           sm.registers_per_block,
                           sm.shared_bytes_per_block,
                           sm.opt_in_shared_bytes_per_block};
  return std::all_of(std::begin(sizes), std::end(sizes),
                     [&](int64_t size) { return within(size, warp_threads, large); }) &&
         within(sm.driver_shared_bytes_per_block, 0, large) &&
         within(device.compute_major, 1, 99) && within(shape.registers, 0, 1024) &&
         within(shape.static_shared_bytes, 0, large) &&
         within(shape.dynamic_shared_bytes, 0, large) && shape.threads_per_block() > 0 &&
         shape.threads_per_block() <= max_block_threads;
}

cudaOccDeviceProp properties_of(const DeviceBlock& device, uint32_t multiprocessors) {
  const SmLimits& sm = device.limits;
  cudaOccDeviceProp properties;
  properties.computeMajor = device.compute_major;
  properties.computeMinor = device.compute_minor;
  properties.maxThreadsPerBlock = max_block_threads;
  properties.maxThreadsPerMultiprocessor = sm.threads;
  properties.regsPerBlock = sm.registers_per_block;
  properties.regsPerMultiprocessor = sm.registers;
  properties.warpSize = warp_threads;
  properties.sharedMemPerBlock = static_cast<size_t>(sm.shared_bytes_per_block);
  properties.sharedMemPerMultiprocessor = static_cast<size_t>(sm.shared_bytes);
  properties.numSms = static_cast<int>(multiprocessors);
  properties.sharedMemPerBlockOptin = static_cast<size_t>(sm.opt_in_shared_bytes_per_block);
  properties.reservedSharedMemPerBlock = static_cast<size_t>(sm.driver_shared_bytes_per_block);
  return properties;
}

}  // namespace

std::string Occupancy::limited_by() const {
  std::string names;
  for (const auto& [limit, name] : {std::pair(limit_by_sm, "blocks"),
                                    {limit_by_registers, "registers"},
                                    {limit_by_shared_memory, "shared memory"},
                                    {limit_by_warps, "warps"}}) {
    if (limit == blocks) names.append(names.empty() ? "" : ", ").append(name);
  }
  return names;
}

std::optional<Occupancy> occupancy_of(const LaunchShape& shape, const DeviceBlock& device,
                                      uint32_t multiprocessors) {
  if (multiprocessors == 0 || !is_plausible(shape, device)) return std::nullopt;
  const cudaOccDeviceProp properties = properties_of(device, multiprocessors);
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = max_block_threads;
  kernel.numRegs = static_cast<int>(shape.registers);
  kernel.sharedSizeBytes = shape.static_shared_bytes;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = shape.dynamic_shared_bytes;
  const cudaOccDeviceState state;
  const auto threads = static_cast<int>(shape.threads_per_block());
  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &kernel, &state, threads,
                                              shape.dynamic_shared_bytes) != CUDA_OCC_SUCCESS) {
    return std::nullopt;
  }

  const auto limit = [](int blocks) { return static_cast<uint32_t>(std::max(blocks, 0)); };
  Occupancy occupancy{limit(result.blockLimitBlocks), limit(result.blockLimitRegs),
                      limit(result.blockLimitSharedMem), limit(result.blockLimitWarps)};
  // The calculator assumes the largest carve-out, but the record has the one that the driver chose.
  const size_t allocated = result.allocatedSharedMemPerBlock;
  if (allocated > 0 && shape.shared_carveout_bytes >= allocated) {
    occupancy.limit_by_shared_memory =
        static_cast<uint32_t>(shape.shared_carveout_bytes / allocated);
  }
  occupancy.blocks = std::min({occupancy.limit_by_sm, occupancy.limit_by_registers,
                               occupancy.limit_by_shared_memory, occupancy.limit_by_warps});
  if (occupancy.blocks == 0) return std::nullopt;
  occupancy.warps = occupancy.blocks * limit((threads + warp_threads - 1) / warp_threads);
  occupancy.share = static_cast<double>(occupancy.warps * warp_threads) / device.limits.threads;
  occupancy.waves = static_cast<double>(shape.blocks()) / occupancy.blocks / multiprocessors;
  return occupancy;
}

}  // namespace cutrace
