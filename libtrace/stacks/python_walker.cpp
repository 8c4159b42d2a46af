#include "stacks/python_walker.hpp"

namespace cutrace {

StackRef PythonWalker::walk(bool is_main_thread) {
  memory_.begin(!is_main_thread);
  const uintptr_t frame = innermost_python_frame(memory_, own_python_thread(), nullptr);
  // Up to half of them only mark an entry into the interpreter.
  read_python_steps(memory_, frame, 2 * max_python_frames, steps_, nullptr);
  const auto frames = codes_.frames_of(memory_, steps_);
  return python_is_running() ? codes_.stack_of(frames) : 0;
}

}  // namespace cutrace
