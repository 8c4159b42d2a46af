// Runs a command from inside the traced program, which must not notice: it gets no SIGCHLD, wait()
// finds no child, no fork handler runs, its memory is not copied, and no descriptor of its own is
// opened or passed on.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cutrace {

struct ChildOrder {
  std::vector<std::string> words{}, variables{};
  std::string input{};
  uint64_t limit_ns = 0;  // after which the command is killed
  size_t max_output_bytes = 0;
};

struct ChildOutput {
  std::string bytes;  // as far as it got; empty if it could not be run
  bool is_late = false;
};

// The calling thread sleeps meanwhile, with its signals held back.
ChildOutput run_unseen_child(const ChildOrder& order);

}  // namespace cutrace
