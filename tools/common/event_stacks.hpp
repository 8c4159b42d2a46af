// The stacks of events, for the page and the exports.
#pragma once

#include <algorithm>

#include "analysis/locator.hpp"
#include "support/dynamic_linker.hpp"

namespace cutrace {

// Of a call, or of the call that submitted some work. 0 if it is unknown.
inline StackRef stack_at(const Capture& capture, Ref site) {
  const SiteBlock* block = find_in(capture.sites.calls, site);
  return block != nullptr ? block->stack : 0;
}

inline bool is_python(const Frame& frame) { return frame.module.empty() && !frame.file.empty(); }

// From the inside out, in the order of the calls. Python's frames stand for the interpreter's.
inline std::vector<Frame> frames_in_order(const Locator& locator, StackRef stack) {
  std::vector<Frame> frames = locator.frames(stack);
  const auto native = std::find_if_not(frames.begin(), frames.end(), is_python);
  if (native == frames.begin()) return frames;
  const auto interpreter = std::find_if(native, frames.end(), [](const Frame& frame) {
    const std::string_view module = file_name(frame.module);
    return module.starts_with("python") || module.starts_with("libpython");
  });
  std::rotate(frames.begin(), native, interpreter);
  frames.erase(interpreter, frames.end());
  return frames;
}

}  // namespace cutrace
