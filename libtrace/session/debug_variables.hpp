// The frameworks' variables that are meant for debugging, and slow a program down.
#pragma once

#include <strings.h>

#include <algorithm>
#include <cstdlib>

#include "format/debug_layout.hpp"
#include "format/writer.hpp"

namespace cutrace {

// Call it once the driver has started. A script may set them itself until then.
inline void note_debug_variables(CaptureWriter& writer) {
  constexpr struct {
    DebugAid aid;
    const char *name, *values[2];
  } variables[] = {
      {DebugAid::no_torch_cache, "PYTORCH_NO_CUDA_MEMORY_CACHING", {"1", "1"}},
      {DebugAid::no_xla_cache, "XLA_PYTHON_CLIENT_ALLOCATOR", {"platform", "platform"}},
      {DebugAid::jax_no_jit, "JAX_DISABLE_JIT", {"1", "true"}},
  };
  for (const auto& variable : variables) {
    const char* value = std::getenv(variable.name);
    const auto is_it = [&](const char* on) { return strcasecmp(value, on) == 0; };
    if (value == nullptr || std::ranges::none_of(variable.values, is_it)) continue;
    writer.append<DebugBlock>(Need::detail, [&](DebugBlock& block) { block.aid = variable.aid; });
  }
}

}  // namespace cutrace
