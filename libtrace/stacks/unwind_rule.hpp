// How to step from a frame to its caller, read from the module's .eh_frame.
//
// libgcc's unwinder interprets these tables at every step, which takes 300 ns a frame. A rule is
// worked out once for each return address, and a step is then two additions and a load.
#pragma once

#include <cstdint>
#include <optional>

namespace cutrace {

// The frame's base is the caller's stack pointer; DWARF calls it the CFA.
struct UnwindRule {
  bool from_frame_pointer = false;  // else the base is an offset from the stack pointer
  int32_t base = 0;
  int32_t return_address = 0;  // from the base
  int32_t frame_pointer = 0;   // from the base; 0 if the frame leaves the register alone
};

// `index` is the loaded .eh_frame_hdr of the module that holds the instruction at `address`.
// Nothing for the outermost frame, a signal's, or one whose rule is an expression.
std::optional<UnwindRule> unwind_rule(const uint8_t* index, uintptr_t address);

}  // namespace cutrace
