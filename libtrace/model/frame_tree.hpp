#pragma once

#include <vector>

#include "format/site_layout.hpp"

namespace cutrace {

// Both lists are from the inside out.
struct Stack {
  std::vector<NativeFrame> native;
  std::vector<PythonFrame> python;
  bool in_static_runtime = false;  // the first native frames are a static runtime's
};

// How many of a stack's first frames are a static runtime's, with no symbols to go by.
size_t guess_runtime_frames(const Stack& stack);

// A hash of the program's own frames. How deep in a static runtime a call is seen changes as a run
// goes on, and this does not.
uint64_t identity_of(const Stack& stack);

// `node_at` gives the node of a number that is not 0.
template <typename NodeAt>
Stack stack_from(uint32_t innermost, NodeAt node_at) {
  Stack frames;
  uint32_t number = innermost;
  for (size_t depth = 0; number != 0 && depth < max_native_frames + max_python_frames; ++depth) {
    const FrameNode node = node_at(number);
    if (node.is(FrameKind::python)) {
      frames.python.push_back(node.python());
    } else {
      frames.native.push_back(node.native());
      frames.in_static_runtime |= depth == 0 && node.line != 0;
    }
    number = node.caller;
  }
  return frames;
}

// Every stack of a capture.
class FrameTree {
 public:
  // Numbers must rise. False if one does not, if its caller is missing, or past the limit.
  bool add(StackRef number, const FrameNode& node);
  // The same for a whole stack, whose outer frames get no number of their own.
  bool add(StackRef number, const Stack& stack);

  // Empty if the capture lacks it.
  Stack at(StackRef stack) const;
  // In no useful order, and with `caller` in the tree's own numbers.
  const std::vector<FrameNode>& nodes() const { return nodes_; }
  size_t size() const { return nodes_.size(); }

 private:
  // One more than its place, or 0.
  uint32_t find(StackRef number) const;

  std::vector<StackRef> numbers_;
  std::vector<FrameNode> nodes_;  // with `caller` as `find` gives it
};

}  // namespace cutrace
