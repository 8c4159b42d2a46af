#pragma once

#include <vector>

#include "stacks/python_codes.hpp"

namespace cutrace {

// Puts the calling thread's Python frames into the tree. For one thread at a time.
class PythonWalker {
 public:
  explicit PythonWalker(StackTable& table) : codes_(table, false) {}

  // 0 if the thread runs no Python, or there is no room.
  StackRef walk(bool is_main_thread);

 private:
  MemoryReader memory_;
  PythonCodes codes_;
  std::vector<PythonStep> steps_;
};

}  // namespace cutrace
