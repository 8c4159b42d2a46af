#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "format/site_layout.hpp"
#include "format/writer.hpp"
#include "stacks/python_frames.hpp"
#include "support/dynamic_linker.hpp"

namespace cutrace {

// Gives each module and each stack its one block. Safe from any thread. 0 means no room.
class StackTable {
 public:
  explicit StackTable(CaptureWriter& writer) : writer_(writer) {}

  Ref module(const Module& loaded);
  Ref stack(std::span<const NativeFrame> frames, bool in_static_runtime);
  Ref with_python(Ref native, const PythonStack& python);

 private:
  Ref describe(const Module& loaded);
  Ref intern(const StackBlock& head, std::string_view native, std::string_view python);

  CaptureWriter& writer_;
  std::mutex mutex_;
  std::map<std::string, Ref> modules_;                // by address, and by what the file is
  std::unordered_map<std::string_view, Ref> stacks_;  // the keys point into the capture
};

}  // namespace cutrace
