#pragma once

#include <array>
#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "format/site_layout.hpp"

namespace cutrace {

struct CapturedNode {
  WorkKind kind = WorkKind::kernel;
  Ref kernel = 0;
  StackRef stack = 0;
  Ref range = 0;

  auto operator<=>(const CapturedNode&) const = default;  // NOLINT(modernize-use-nullptr)
};

// In the order of their capture.
using CapturedNodes = std::vector<CapturedNode>;

// Remembers which line captured each node of each graph. Safe from any thread.
class GraphLines {
 public:
  void captured(uint64_t graph, uint64_t capture_id, const CapturedNode& node);
  // `kernels` are the graph's own. They tell it from an earlier graph that had its handle.
  void instantiated(uint64_t executable, uint64_t graph, std::vector<Ref> kernels);
  void forget(uint64_t executable);

  // It takes a lock only the first time for each graph.
  void launched(uint64_t executable, uint32_t correlation);
  // Null if they are unknown. They last as long as this does.
  const CapturedNodes* of_launch(uint32_t correlation);

 private:
  struct Capture {
    uint64_t graph, id;
    CapturedNodes nodes;
  };

  // Each entry has a tag in its upper half, and one more than a place in `lists_` in its lower.
  struct Recent {
    std::array<std::atomic<uint64_t>, 1 << 10> executables{};
    std::array<std::atomic<uint64_t>, 1 << 17> launches{};
  };

  void set_locked(uint64_t executable, uint32_t list);

  std::mutex mutex_;
  std::list<Capture> captures_;  // the latest first
  std::map<CapturedNodes, uint32_t> numbers_;
  std::vector<const CapturedNodes*> lists_;
  std::unordered_map<uint64_t, uint32_t> by_executable_;
  size_t nodes_in_captures_ = 0, nodes_in_lists_ = 0;
  std::unique_ptr<Recent> owned_recent_;
  std::atomic<Recent*> recent_{nullptr};
};

}  // namespace cutrace
