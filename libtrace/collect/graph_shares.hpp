#pragma once

#include <unordered_map>
#include <vector>

#include "budget/inputs.hpp"
#include "record/recorder.hpp"

namespace cutrace {

// Divides each run of a graph among the lines that captured its nodes. For the collector.
class GraphShares {
 public:
  GraphShares(Recorder& process, const Account& account) : process_(process), account_(account) {}

  void add_node(const GpuEvent& node);
  // Once all of that launch's nodes have been added. Empty if nothing is known of them.
  std::vector<WorkShare> take(const GpuEvent& graph);

 private:
  struct Node {
    Ref work;
    uint32_t id;
    uint64_t start_ns, duration_ns;
  };

  // The captured nodes of each kernel, of copies and of memsets.
  using Lines = std::unordered_map<uint64_t, std::vector<const CapturedNode*>>;

  const Lines& lines_of(const CapturedNodes& captured);
  std::vector<WorkShare> measured(std::vector<Node>& nodes, const CapturedNodes* captured);
  std::vector<WorkShare> estimated(const CapturedNodes& captured, DeviceId device) const;

  Recorder& process_;
  const Account& account_;
  std::unordered_map<uint32_t, std::vector<Node>> open_;  // by launch; empty if there was no room
  size_t open_nodes_ = 0;
  std::unordered_map<const CapturedNodes*, Lines> lines_;
};

}  // namespace cutrace
