#pragma once

#include <cstdint>

namespace cutrace {

// Fills in the table of one copy of NVTX. False if that copy is too old.
bool hook_nvtx(const void* (*get_export_table)(uint32_t id));

// The same for one of that copy's extensions.
struct NvtxExtension;
void hook_nvtx_extension(const NvtxExtension& extension);

}  // namespace cutrace
