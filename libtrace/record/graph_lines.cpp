#include "record/graph_lines.hpp"

#include <algorithm>

namespace cutrace {
namespace {

constexpr size_t max_captured_nodes = size_t{1} << 18;
constexpr size_t max_captures = 1024;
constexpr size_t max_executables = size_t{1} << 16;

uint64_t scrambled(uint64_t handle) { return handle * 0x9e3779b97f4a7c15; }

uint64_t tagged(uint64_t tag, uint32_t list) { return tag << 32 | list; }

// A graph that was launched into the capture brings kernels that the capture does not list.
bool has_kernels(const CapturedNodes& nodes, std::vector<Ref> kernels) {
  std::vector<Ref> captured;
  for (const CapturedNode& node : nodes) {
    if (node.kind == WorkKind::kernel) captured.push_back(node.kernel);
  }
  std::ranges::sort(captured);
  std::ranges::sort(kernels);
  const bool has_child = std::ranges::count(nodes, WorkKind::graph, &CapturedNode::kind) != 0;
  return has_child ? std::ranges::includes(kernels, captured) : captured == kernels;
}

}  // namespace

void GraphLines::captured(uint64_t graph, uint64_t capture_id, const CapturedNode& node) {
  const std::lock_guard lock(mutex_);
  const auto known = std::ranges::find(captures_, graph, &Capture::graph);
  if (known == captures_.end()) {
    captures_.push_front({graph, capture_id, {}});
  } else {
    captures_.splice(captures_.begin(), captures_, known);
  }
  Capture& capture = captures_.front();
  if (capture.id != capture_id) {  // the handle was an earlier graph's
    nodes_in_captures_ -= capture.nodes.size();
    capture = {graph, capture_id, {}};
  }
  while (captures_.size() > 1 &&
         (captures_.size() > max_captures || nodes_in_captures_ >= max_captured_nodes)) {
    nodes_in_captures_ -= captures_.back().nodes.size();
    captures_.pop_back();
  }
  if (nodes_in_captures_ >= max_captured_nodes) return;
  capture.nodes.push_back(node);
  ++nodes_in_captures_;
}

void GraphLines::set_locked(uint64_t executable, uint32_t list) {
  if (list != 0) {
    by_executable_[executable] = list;
  } else {
    by_executable_.erase(executable);
  }
  if (Recent* recent = recent_) {
    const uint64_t hash = scrambled(executable);
    recent->executables[hash >> 54] = tagged(hash >> 22, list);
  }
}

void GraphLines::instantiated(uint64_t executable, uint64_t graph, std::vector<Ref> kernels) {
  const std::lock_guard lock(mutex_);
  set_locked(executable, 0);
  const auto capture = std::ranges::find(captures_, graph, &Capture::graph);
  if (capture == captures_.end() || by_executable_.size() >= max_executables) return;
  if (!has_kernels(capture->nodes, std::move(kernels))) return;
  auto known = numbers_.find(capture->nodes);
  if (known == numbers_.end()) {
    if (nodes_in_lists_ + capture->nodes.size() > max_captured_nodes) return;
    if (owned_recent_ == nullptr) recent_ = (owned_recent_ = std::make_unique<Recent>()).get();
    lists_.reserve(lists_.size() + 1);
    known = numbers_.emplace(capture->nodes, lists_.size() + 1).first;
    lists_.push_back(&known->first);
    nodes_in_lists_ += capture->nodes.size();
  }
  set_locked(executable, known->second);
}

void GraphLines::forget(uint64_t executable) {
  const std::lock_guard lock(mutex_);
  set_locked(executable, 0);
}

void GraphLines::launched(uint64_t executable, uint32_t correlation) {
  Recent* recent = recent_.load(std::memory_order_acquire);
  if (recent == nullptr || correlation == 0) return;
  const uint64_t hash = scrambled(executable);
  const uint64_t entry = recent->executables[hash >> 54].load(std::memory_order_relaxed);
  auto list = static_cast<uint32_t>(entry);
  if (entry != tagged(hash >> 22, list)) {
    const std::lock_guard lock(mutex_);
    const auto known = by_executable_.find(executable);
    set_locked(executable, list = known != by_executable_.end() ? known->second : 0);
  }
  recent->launches[correlation % recent->launches.size()].store(tagged(correlation, list),
                                                                std::memory_order_relaxed);
}

const CapturedNodes* GraphLines::of_launch(uint32_t correlation) {
  const Recent* recent = recent_.load(std::memory_order_acquire);
  if (recent == nullptr) return nullptr;
  const uint64_t entry = recent->launches[correlation % recent->launches.size()];
  const auto list = static_cast<uint32_t>(entry);
  if (list == 0 || entry != tagged(correlation, list)) return nullptr;
  const std::lock_guard lock(mutex_);
  return lists_[list - 1];
}

}  // namespace cutrace
