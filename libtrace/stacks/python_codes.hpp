#pragma once

#include <deque>
#include <span>
#include <vector>

#include "model/python_owner.hpp"
#include "model/python_roles.hpp"
#include "stacks/python_frames.hpp"
#include "stacks/stack_table.hpp"

namespace cutrace {

// Up to half of them only mark an entry into the interpreter.
inline constexpr size_t max_python_steps = 2 * max_python_frames;

// Puts Python frames into the tree. For one thread at a time.
//
// It remembers each code object, and each frame under its caller. So a stack that has been seen
// before costs a look-up or two a frame, and one comparison for each function, which keeps it
// exact.
class PythonCodes {
 public:
  struct Code : PythonCode {
    uint32_t number = 0;
    PythonOwner owner = PythonOwner::program;
    PythonRole role = PythonRole::none;
    uint64_t last_walk = 0;  // in which it was found to hold
  };

  struct Frame {
    PythonStep step;
    const Code* code;
  };

  // With `may_be_freed`, the steps are those of a running thread, and keep no code alive.
  PythonCodes(StackTable& table, bool may_be_freed) : table_(table), may_be_freed_(may_be_freed) {
    set_may_vanish(may_be_freed);
  }

  // Whether code that is new to it is read through the kernel.
  void set_may_vanish(bool may_vanish) { new_code_.begin(may_vanish); }

  // The steps that are in Python functions, in their order, until the next call. Where a step's
  // code has been freed, only those outside it.
  std::span<const Frame> frames_of(MemoryReader& memory, std::span<const PythonStep> steps);

  // Whether the last steps would give the same frames again. False may only mean that it is unsure.
  bool are_unchanged(MemoryReader& memory) { return knew_all_ && memory.confirms(witnesses_); }

  // Of frames from the inside out, as called from `root`. 0 if there is no room.
  StackRef stack_of(std::span<const Frame> frames, StackRef root = 0);

 private:
  struct Node {
    const Code* code;
    uintptr_t instruction;
    StackRef caller, stack;
  };

  void forget_changed_code(MemoryReader& memory, std::span<const PythonStep> steps);
  void add_witnesses(const PythonCode& code);
  const Code* code_at(uintptr_t address);
  std::span<const Frame> telling_frames(std::span<const Frame> frames);
  StackRef node_for(StackRef caller, const Frame& frame);

  StackTable& table_;
  bool may_be_freed_;
  uint64_t walks_ = 0;
  size_t code_bytes_ = 0;
  std::deque<Code> codes_;
  FlatMap<Code*> by_address_;
  FlatMap<StackRef> nodes_;
  std::vector<Node> path_;  // the latest at each depth, which the next stack mostly shares

  // Of the walk in hand.
  std::vector<Frame> frames_, telling_;
  std::vector<Code*> known_;  // for each step, if any
  std::vector<const Witness*> witnesses_;
  bool knew_all_ = false;  // and so those are the witnesses of all its steps
  MemoryReader new_code_;
};

}  // namespace cutrace
