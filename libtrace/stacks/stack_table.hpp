#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "format/site_layout.hpp"
#include "format/writer.hpp"
#include "stacks/python_launchers.hpp"
#include "support/dynamic_linker.hpp"
#include "support/flat_map.hpp"

namespace cutrace {

// The tree of all stacks, and the modules that it names. Safe from any thread. 0 means no room.
class StackTable {
 public:
  explicit StackTable(CaptureWriter& writer) : writer_(writer) {}

  Ref module(const Module& loaded);

  // From the inside out.
  StackRef native(std::span<const NativeFrame> frames, bool in_static_runtime);
  StackRef python(StackRef caller, std::string_view file, std::string_view function, uint32_t line);
  // A stack of native frames alone, as called from a Python one.
  StackRef under(StackRef python, StackRef native);

  // Half of its room has gone. From then on stacks are cut short, so that every line gets one.
  bool is_crowded() const { return is_crowded_.load(std::memory_order_relaxed); }

  PythonLaunchers launchers;

 private:
  Ref describe(const Module& loaded);
  StackRef node(const FrameNode& frame);
  bool add_block();

  CaptureWriter& writer_;
  std::atomic<bool> is_crowded_{false};
  std::mutex mutex_;
  std::map<std::string, Ref> modules_;  // by address, and by what the file is
  FlatMap<StackRef> nodes_;
  FramesBlock* block_ = nullptr;
  size_t used_ = 0;  // of that block's nodes
  std::vector<FrameNode> chain_;
};

}  // namespace cutrace
