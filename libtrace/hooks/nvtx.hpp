#pragma once

#include <cstdint>

namespace cutrace {

// Fills in the table of one copy of NVTX. False if that copy is too old.
bool hook_nvtx(const void* (*get_export_table)(uint32_t id));

}  // namespace cutrace
