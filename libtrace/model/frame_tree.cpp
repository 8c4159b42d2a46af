#include "model/frame_tree.hpp"

#include <algorithm>

namespace cutrace {

uint32_t FrameTree::find(StackRef number) const {
  const auto after = std::upper_bound(numbers_.begin(), numbers_.end(), number);
  const bool exists = after != numbers_.begin() && after[-1] == number;
  return exists ? static_cast<uint32_t>(after - numbers_.begin()) : 0;
}

bool FrameTree::add(StackRef number, const FrameNode& node) {
  const uint32_t caller = find(node.caller);
  if (size() >= max_frames || (size() > 0 && number <= numbers_.back()) ||
      (caller == 0 && node.caller != 0)) {
    return false;
  }
  numbers_.push_back(number);
  nodes_.push_back(node);
  nodes_.back().caller = caller;
  return true;
}

bool FrameTree::add(StackRef number, const Stack& stack) {
  if (size() > 0 && number <= numbers_.back()) return false;
  uint32_t caller = 0;
  const auto append = [&](const FrameNode& node) {
    numbers_.push_back(number);
    nodes_.push_back(node);
    caller = static_cast<uint32_t>(size());
  };
  for (size_t i = stack.python.size(); i-- > 0;) append(FrameNode::of(caller, stack.python[i]));
  for (size_t i = stack.native.size(); i-- > 0;) {
    append(FrameNode::of(caller, stack.native[i], i == 0 && stack.in_static_runtime));
  }
  return true;
}

Stack FrameTree::at(StackRef stack) const {
  Stack frames;
  uint32_t place = find(stack);
  for (size_t depth = 0; place != 0 && depth < max_native_frames + max_python_frames; ++depth) {
    const FrameNode& node = nodes_[place - 1];
    if (node.is(FrameKind::python)) {
      frames.python.push_back(node.python());
    } else {
      frames.native.push_back(node.native());
      frames.in_static_runtime |= depth == 0 && node.line != 0;
    }
    place = node.caller;
  }
  return frames;
}

}  // namespace cutrace
