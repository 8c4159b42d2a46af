#pragma once

#include <cstddef>
#include <cstdint>

namespace c10 {

#ifdef OLD_TORCH
using Total = int64_t;
#else
using Total = size_t;
#endif

struct Device {
  int8_t type, index;
};

void reportMemoryUsageToProfiler(void* address, int64_t bytes, Total allocated, Total reserved,
                                 Device device);
void reportOutOfMemoryToProfiler(int64_t bytes, Total allocated, Total reserved, Device device);

}  // namespace c10
