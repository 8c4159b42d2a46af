#pragma once

#include <map>
#include <mutex>

#include "capture/writer.hpp"

namespace cutrace {

// Gives each way of launching a kernel one block. Safe from any thread.
class LaunchShapes {
 public:
  explicit LaunchShapes(CaptureWriter& writer) : writer_(writer) {}

  // 0 when there is no room, which is counted.
  Ref intern(const LaunchShape& shape) {
    const std::lock_guard lock(mutex_);
    if (const auto found = shapes_.find(shape); found != shapes_.end()) return found->second;
    const auto fill = [&](ShapeBlock& fresh) { fresh.shape = shape; };
    const ShapeBlock* block =
        shapes_.size() < max_shapes ? writer_.append<ShapeBlock>(Need::listing, fill) : nullptr;
    if (block != nullptr) return shapes_[shape] = writer_.ref_of(block);
    add_shared(writer_.header().losses.table_entries, 1);
    return 0;
  }

 private:
  CaptureWriter& writer_;
  std::mutex mutex_;
  std::map<LaunchShape, Ref> shapes_;
};

}  // namespace cutrace
