// Calls through to a real function without knowing its signature.
//
// On x86-64 and aarch64 Linux, an integer, a pointer, and each 8 bytes of a small struct such as
// dim3 take one register or one stack slot, and the caller cleans up. So a function that takes 12
// words and passes them on can stand in for any call with no more than that, in any version of it.
#pragma once

#include <array>
#include <cstdint>

#include "calls/call_table.hpp"

#define CUTRACE_PARAMETERS                                                                   \
  uint64_t a0, uint64_t a1, uint64_t a2, uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, \
      uint64_t a7, uint64_t a8, uint64_t a9, uint64_t a10, uint64_t a11
#define CUTRACE_WORDS \
  { a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11 }

namespace cutrace {

using Words = std::array<uint64_t, 12>;

inline int call_with(void* function, const Words& w) {
  return reinterpret_cast<int (*)(CUTRACE_PARAMETERS)>(function)(
      w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11]);
}

struct Target {
  const Spelling* spelling = nullptr;
  void* function = nullptr;
  bool from_lookup = false;  // handed out by cuGetProcAddress
};

// Takes a call to its target.
using CallRoute = int (*)(const Target&, const Words&);

}  // namespace cutrace
