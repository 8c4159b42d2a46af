#pragma once

#include <memory>
#include <vector>

#include "stacks/backward_caller.hpp"
#include "stacks/python_codes.hpp"

namespace cutrace {

// Puts the calling thread's Python frames into the tree. For one thread at a time.
class PythonWalker {
 public:
  explicit PythonWalker(StackTable& table) : table_(table), codes_(table, false) {}

  // The walker has passed to the calling thread.
  void attach(bool is_main_thread);

  // 0 if the thread runs no Python, or there is no room. On PyTorch's autograd thread, the stack
  // begins with the frames that asked for the backward pass, and has more only if
  // `is_under_interpreter`.
  StackRef walk(bool launches, bool is_under_interpreter);
  bool is_on_autograd_thread() const { return backward_ != nullptr; }

 private:
  void note_launch(uintptr_t state);
  StackRef read(uintptr_t frame, StackRef root);

  StackTable& table_;
  MemoryReader state_memory_, frame_memory_;
  bool is_main_thread_ = false, has_asked_for_slot_ = false;
  PythonLaunchers::Slot* slot_ = nullptr;
  std::unique_ptr<BackwardCaller> backward_;  // on an autograd thread
  FlatMap<StackRef> by_print_;
  PythonFingerprints prints_;
  std::vector<PythonStep> steps_, last_steps_;
  StackRef last_root_ = 0, last_stack_ = 0;
  PythonCodes codes_;
};

}  // namespace cutrace
