#pragma once

#include <cstdint>

namespace cutrace {

// Never below 0.
constexpr uint64_t minus(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

}  // namespace cutrace
