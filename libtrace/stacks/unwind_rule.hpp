// How to step from a frame to its caller, read from the module's .eh_frame.
//
// libgcc's unwinder interprets these tables at every step, which takes 300 ns a frame. A rule is
// worked out once for each return address, and a step is then two additions and a load.
#pragma once

#include <cstdint>
#include <optional>

namespace cutrace {

class MemoryReader;

// The frame's base is the caller's stack pointer; DWARF calls it the CFA.
struct UnwindRule {
  bool from_frame_pointer = false;  // else the base is an offset from the stack pointer
  int32_t base = 0;
  int32_t return_address = 0;  // from the base; 0 if it is still in aarch64's link register
  int32_t frame_pointer = 0;   // from the base; 0 if the frame leaves the register alone
  // The frame has aligned the stack further, as cuBLAS and cuDNN do. Then the base is the word at
  // that offset from the frame pointer, and the caller's frame pointer is the word that it points
  // at.
  bool is_realigned = false;
};

// `index` is the loaded .eh_frame_hdr of the module that holds the instruction at `address`.
// Nothing for the outermost frame, a signal's, or one whose rule is any other expression.
std::optional<UnwindRule> unwind_rule(const uint8_t* index, uintptr_t address);

struct FunctionRule {
  UnwindRule rule;
  uintptr_t begin = 0;
  uintptr_t framed_at = 0;   // the instruction after the one that set the frame pointer
  uint32_t saved_bytes = 0;  // of the registers that lie below the base
};

// The same for any instruction of another thread's. The tables may be unmapped or replaced
// meanwhile, so they are read through `memory`, and may hold anything.
std::optional<FunctionRule> function_rule(MemoryReader& memory, const uint8_t* index,
                                          uintptr_t address);

inline uintptr_t without_signature(uintptr_t address) {
#if defined(__aarch64__)
  register uintptr_t link asm("x30") = address;
  asm("hint #7" : "+r"(link));  // xpaclri, which does nothing where pointers are not signed
  return link;
#else
  return address;
#endif
}

}  // namespace cutrace
