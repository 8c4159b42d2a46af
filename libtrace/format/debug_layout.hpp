// The record of what was left on for debugging. layout.hpp has the rules for all blocks.
#pragma once

#include "format/layout.hpp"

namespace cutrace {

enum class DebugAid : uint32_t {
  device_code,  // a kernel was built with nvcc -G
  no_torch_cache,
  no_xla_cache,
  jax_no_jit,
};

// Never changes.
struct DebugBlock {
  static constexpr BlockType type{35};
  static constexpr size_t most = 4096;
  BlockHeader header;
  DebugAid aid;
  Ref symbol;  // for `device_code`, the kernel's mangled name
};

static_assert(sizeof(DebugBlock) == 16);

}  // namespace cutrace
