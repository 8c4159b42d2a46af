#pragma once

#include <exception>

#include "support/tracer_scope.hpp"

namespace cutrace {

// The tracer's own failure, for want of memory, must not become the program's.
template <typename Step>
void shielded(Step&& step) noexcept {
  const TracerScope scope;
  try {
    step();
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace cutrace
