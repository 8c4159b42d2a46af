#pragma once

#include <deque>
#include <vector>

#include "model/python_owner.hpp"
#include "stacks/python_frames.hpp"
#include "stacks/stack_table.hpp"

namespace cutrace {

// Puts the calling thread's Python frames into the tree. For one thread at a time.
//
// It remembers each code object, and each frame under its caller. So a stack that has been seen
// before costs two look-ups a frame, and one comparison for each function, which keeps it exact.
class PythonWalker {
 public:
  explicit PythonWalker(StackTable& table) : table_(table) {}

  // 0 if the thread runs no Python, or there is no room.
  StackRef walk(bool is_main_thread);

 private:
  struct Code : PythonCode {
    uint32_t number = 0;
    PythonOwner owner = PythonOwner::program;
    uint64_t last_walk = 0;  // in which it was found to hold
  };

  struct Frame {
    PythonStep step;
    const Code* code;
  };

  void forget_changed_code();
  const Code& code_at(uintptr_t address);
  void keep_telling_frames();
  StackRef node_for(StackRef caller, const Frame& frame);

  StackTable& table_;
  MemoryReader memory_;
  uint64_t walks_ = 0;
  size_t code_bytes_ = 0;
  std::deque<Code> codes_;
  FlatMap<Code*> by_address_;
  FlatMap<StackRef> nodes_;

  // Of the walk in hand.
  std::vector<PythonStep> steps_;
  std::vector<Frame> frames_;
  std::vector<Code*> known_;
  std::vector<const Witness*> witnesses_;
};

}  // namespace cutrace
