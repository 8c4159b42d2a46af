// NCCL takes one profiler plug-in for a process. It gets this library only if the user has none.
#pragma once

#include "support/dynamic_linker.hpp"

namespace cutrace {

inline constexpr char nccl_plugin_variable[] = "NCCL_PROFILER_PLUGIN";

// NCCL reads these files only for variables that are not set.
bool nccl_files_name_plugin();

// The library that NCCL would have taken if it had been told of none, or null. Ask once NCCL is
// looking for its plug-in, since it has loaded its network's by then.
void* default_nccl_plugin(const Module& nccl);

}  // namespace cutrace
