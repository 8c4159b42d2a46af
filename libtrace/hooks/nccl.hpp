// The library as NCCL's profiler plug-in, in version 5 of that interface. NCCL has it from 2.28.
#pragma once

#include <string_view>

namespace cutrace {

inline constexpr std::string_view nccl_plugin_symbol = "ncclProfiler_v5";

// What NCCL expects to find under that name.
void* nccl_plugin();

}  // namespace cutrace
