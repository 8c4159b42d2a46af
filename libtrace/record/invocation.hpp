#pragma once

#include "calls/call_table.hpp"

namespace cutrace {

// One sighting of a call that has a row.
struct Invocation {
  const CallRow* row = nullptr;
  Arguments arguments;
  bool per_thread = false;

  // As the program gave it, so 0 is a default stream.
  uint64_t stream() const {
    // Where it lies in a CUlaunchConfig, after the grid, the block and the shared memory.
    constexpr size_t stream_word = 4;
    const auto* config = arguments.get<const uint64_t*>(Param::config);
    return config != nullptr ? config[stream_word] : arguments.get(Param::stream);
  }
};

}  // namespace cutrace
