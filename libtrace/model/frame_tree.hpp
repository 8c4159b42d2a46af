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
