#pragma once

#include <functional>
#include <string_view>
#include <unordered_map>

#include "model/frame_tree.hpp"
#include "model/python_owner.hpp"

namespace cutrace {

// Says which stacks are alike.
class StackNames {
 public:
  StackNames(std::function<Stack(StackRef)> stacks, std::function<std::string_view(Ref)> texts)
      : stacks_(std::move(stacks)), texts_(std::move(texts)) {}

  uint64_t identity(StackRef stack) {
    const auto [known, is_new] = identities_.try_emplace(stack);
    if (is_new) known->second = identity_of(stacks_(stack));
    return known->second;
  }
  size_t identities() const { return identities_.size(); }

  // The first stack that was seen with the same line, and the same line of the program's own.
  StackRef first_of_its_line(StackRef stack) {
    const auto [known, is_new] = firsts_.try_emplace(stack);
    if (is_new) known->second = by_line_.try_emplace(line_of(stacks_(stack)), stack).first->second;
    return known->second;
  }

 private:
  uint64_t line_of(const Stack& stack) const {
    constexpr size_t telling_native_frames = 2;  // the first may be the C library's
    Stack telling;
    PythonOwner outermost = PythonOwner::framework;
    for (const PythonFrame& frame : stack.python) {
      const PythonOwner owner = python_owner(texts_(frame.file));
      if (owner > outermost) telling.python.push_back(frame);
      outermost = std::max(outermost, owner);
    }
    if (telling.python.empty() && !stack.python.empty()) telling.python.push_back(stack.python[0]);
    if (stack.python.empty()) telling.native = stack.native;
    telling.native.resize(std::min(telling.native.size(), telling_native_frames));
    return identity_of(telling);
  }

  std::function<Stack(StackRef)> stacks_;
  std::function<std::string_view(Ref)> texts_;
  std::unordered_map<StackRef, uint64_t> identities_;
  std::unordered_map<StackRef, StackRef> firsts_;
  std::unordered_map<uint64_t, StackRef> by_line_;
};

}  // namespace cutrace
