#pragma once

#include "hooks/forward.hpp"

namespace cutrace {

// A function that forwards to the target. One name can resolve to many functions, by version and
// by default stream, so hooks come from a pool; the same target always gets the same hook. When the
// pool is spent, this returns the real function, whose calls then only CUPTI sees. Takes no lock.
void* hook_for(const Target& target) noexcept;

}  // namespace cutrace
