#include "collect/graph_shares.hpp"

#include <algorithm>
#include <tuple>

namespace cutrace {
namespace {

constexpr size_t max_open_nodes = size_t{1} << 19;

uint64_t group_of(WorkKind kind, Ref work) {
  return uint64_t{kind == WorkKind::kernel ? work : 0} << 8 | static_cast<uint64_t>(kind);
}

std::vector<WorkShare> added_up(std::vector<WorkShare> shares) {
  const auto key = [](const WorkShare& share) {
    return std::tie(share.work, share.stack, share.range);
  };
  if (!std::ranges::is_sorted(shares, {}, key)) std::ranges::sort(shares, {}, key);
  std::vector<WorkShare> sums;
  for (const WorkShare& share : shares) {
    if (sums.empty() || key(sums.back()) != key(share)) {
      sums.push_back(share);
    } else {
      sums.back().count += share.count;
      sums.back().weight += share.weight;
    }
  }
  return sums;
}

}  // namespace

void GraphShares::add_node(const GpuEvent& node) {
  if (node.work == 0) return;  // the record of a whole graph
  const auto [entry, is_first] = open_.try_emplace(node.correlation);
  std::vector<Node>& nodes = entry->second;
  if (open_nodes_ >= max_open_nodes) {
    open_nodes_ -= std::exchange(nodes, {}).size();
  } else if (is_first || !nodes.empty()) {
    nodes.push_back(
        {node.work, static_cast<uint32_t>(node.bytes), node.start_ns, node.end_ns - node.start_ns});
    ++open_nodes_;
  }
}

const GraphShares::Lines& GraphShares::lines_of(const CapturedNodes& captured) {
  const auto [entry, is_new] = lines_.try_emplace(&captured);
  if (is_new) {
    for (const CapturedNode& node : captured)
      entry->second[group_of(node.kind, node.kernel)].push_back(&node);
  }
  return entry->second;
}

// Nodes are numbered as they are made, so the third node of a kernel is its third captured launch.
// Where there are more or fewer than were captured, that cannot be told, and they get no line.
std::vector<WorkShare> GraphShares::measured(std::vector<Node>& nodes,
                                             const CapturedNodes* captured) {
  const auto group = [&](const Node& node) {
    return group_of(load(process_.writer.at<WorkBlock>(node.work).kind), node.work);
  };
  std::ranges::sort(
      nodes, {}, [&](const Node& node) { return std::tuple(group(node), node.id, node.start_ns); });
  std::vector<WorkShare> shares;
  shares.reserve(nodes.size());
  for (size_t first = 0, end = 0; first < nodes.size(); first = end) {
    const uint64_t own = group(nodes[first]);
    for (++end; end < nodes.size() && group(nodes[end]) == own;) ++end;
    std::span<const CapturedNode* const> lines;
    if (captured != nullptr) {
      const Lines& all = lines_of(*captured);
      if (const auto found = all.find(own); found != all.end()) lines = found->second;
    }
    for (size_t i = first; i < end; ++i) {
      const CapturedNode line = lines.size() == end - first ? *lines[i - first] : CapturedNode{};
      shares.push_back({line.stack, line.range, nodes[i].work, 1, nodes[i].duration_ns});
    }
  }
  return added_up(std::move(shares));
}

// Programs run their kernels before they capture them. One that did not gets the others' mean.
std::vector<WorkShare> GraphShares::estimated(const CapturedNodes& captured,
                                              DeviceId device) const {
  std::vector<WorkShare> shares;
  uint64_t known = 0, known_ns = 0;
  for (const CapturedNode& node : captured) {
    if (node.kind != WorkKind::kernel) continue;
    const auto* runs = account_.find_collected<RunsBlock>({node.kernel, device});
    const uint64_t count = runs != nullptr ? load(runs->figures.count) : 0;
    shares.push_back({node.stack, node.range, node.kernel, 1,
                      count > 0 ? load(runs->figures.total_ns) / count : 0, true});
    known += count > 0 ? 1 : 0;
    known_ns += shares.back().weight;
  }
  for (WorkShare& share : shares) {
    if (share.weight == 0) share.weight = known > 0 ? known_ns / known : 1;
  }
  return added_up(std::move(shares));
}

std::vector<WorkShare> GraphShares::take(const GpuEvent& graph) {
  const CapturedNodes* captured = process_.graph_lines.of_launch(graph.correlation);
  auto entry = open_.extract(graph.correlation);
  if (entry.empty() || entry.mapped().empty()) {
    return captured != nullptr ? estimated(*captured, graph.device) : std::vector<WorkShare>{};
  }
  open_nodes_ -= entry.mapped().size();
  return measured(entry.mapped(), captured);
}

}  // namespace cutrace
