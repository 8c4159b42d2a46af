#include "model/frame_tree.hpp"

#include <algorithm>

#include "support/hash.hpp"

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
  return stack_from(find(stack), [&](uint32_t place) { return nodes_[place - 1]; });
}

// The static runtime is one run of code, which is linked after the
// program's, and in which the public functions come after those that they call.
size_t guess_runtime_frames(const Stack& stack) {
  constexpr size_t most_frames = 8;
  constexpr uint32_t most_bytes = 1 << 20;
  size_t count = 0;
  for (size_t i = 0; stack.in_static_runtime && i < std::min(stack.native.size(), most_frames);
       ++i) {
    if (stack.native[i].module != stack.native[0].module) break;
    if (stack.native[i].offset - stack.native[0].offset < most_bytes) count = i + 1;
  }
  return count < stack.native.size() ? count : 0;
}

uint64_t identity_of(const Stack& stack) {
  uint64_t hash = 0;
  const auto mix = [&](uint64_t high, uint32_t low) { hash = hash_with(hash, high << 32 | low); };
  for (size_t i = guess_runtime_frames(stack); i < stack.native.size(); ++i) {
    mix(stack.native[i].module, stack.native[i].offset);
  }
  for (const PythonFrame& frame : stack.python) mix(frame.file, frame.line);
  return hash;
}

}  // namespace cutrace
