#include "record/work_names.hpp"

#include <algorithm>
#include <utility>

#include "support/own_stack.hpp"
#include "text/text.hpp"

namespace cutrace {
namespace {

constexpr size_t max_graph_members = 1024;
constexpr size_t kernels_in_label = 3;

constexpr std::string_view copy_labels[] = {  // by direction
    "copy",
    "copy host to device",
    "copy device to host",
    "copy device to device",
    "copy host to host",
    "copy between devices"};

}  // namespace

Ref WorkNames::named(WorkKind kind, std::string_view symbol) {
  const std::lock_guard lock(mutex_);
  return named_locked(kind, symbol);
}

Ref WorkNames::copy(CopyDirection direction, bool is_pageable) {
  const std::lock_guard lock(mutex_);
  Ref& ref = copies_[{direction, is_pageable}];
  if (ref == 0) {
    ref = append_label(WorkKind::copy, copy_labels[static_cast<size_t>(direction)], direction,
                       is_pageable);
  }
  return ref != 0 ? ref : overflow(WorkKind::copy);
}

Ref WorkNames::named_locked(WorkKind kind, std::string_view symbol) {
  if (const auto found = by_symbol_.find(symbol); found != by_symbol_.end()) return found->second;
  // The few labels of copies and graphs keep their rows, however many kernels there are.
  const bool is_kernel = kind == WorkKind::kernel;
  if (is_kernel && is_full_) {
    writer_.count_lost_entry();
    return overflow(kind);
  }
  std::string key(symbol), name;
  on_own_stack([&] { name = demangle(key); });
  const Ref ref = is_kernel ? append(kind, name, symbol, {}) : append_label(kind, name);
  is_full_ |= ref == 0;
  if (ref == 0) return overflow(kind);
  by_symbol_.emplace(std::move(key), ref);
  return ref;
}

Ref WorkNames::append(WorkKind kind, std::string_view name, std::string_view symbol,
                      const std::vector<GraphMember>& members) {
  uint64_t cost = mention_cost(name) + mention_cost(symbol);
  for (const GraphMember& member : members) cost += mention_cost(name_of(member.kernel));
  if (!writer_.afford_names(cost)) {
    writer_.count_lost_entry();
    return 0;
  }
  const Ref name_ref = writer_.intern(name);
  if (name_ref == 0) return 0;
  const Ref symbol_ref = writer_.intern(symbol);
  const auto fill = [&](WorkBlock& block) {
    block = {
        block.header, kind, {}, 0, 0, name_ref, symbol_ref, static_cast<uint32_t>(members.size())};
    std::copy(members.begin(), members.end(), reinterpret_cast<GraphMember*>(&block + 1));
  };
  const auto* block =
      writer_.append<WorkBlock>(Need::detail, fill, members.size() * sizeof(GraphMember));
  if (block == nullptr) writer_.count_lost_entry();
  return block != nullptr ? writer_.ref_of(block) : 0;
}

Ref WorkNames::append_label(WorkKind kind, std::string_view label, CopyDirection direction,
                            bool is_pageable) {
  const Ref name = writer_.intern(label, Need::waits);
  const auto* block = writer_.append<WorkBlock>(Need::waits, [&](WorkBlock& work) {
    work = {work.header, kind, direction, is_pageable, 0, name, 0, 0};
  });
  return block != nullptr ? writer_.ref_of(block) : 0;
}

Ref WorkNames::overflow(WorkKind kind) {
  Ref& ref = overflow_[kind];
  if (ref == 0) ref = append_label(kind, "(others, past the size limit)");
  return ref;
}

Ref WorkNames::unnamed(Ref work) {
  const WorkKind kind = std::min(load(writer_.at<WorkBlock>(work).kind), WorkKind::memset);
  const std::lock_guard lock(mutex_);
  return overflow(kind);
}

bool WorkNames::launched_first(Ref work) {
  const std::lock_guard lock(mutex_);
  return launched_.insert(work).second;
}

std::string_view WorkNames::name_of(Ref work) const {
  return work != 0 ? writer_.text(writer_.at<WorkBlock>(work).name) : std::string_view();
}

std::string WorkNames::graph_label(const std::vector<GraphMember>& members) const {
  std::string label = "graph [";
  for (size_t i = 0; i < std::min(members.size(), kernels_in_label); ++i) {
    if (i > 0) label += ", ";
    if (members[i].nodes > 1) label += std::to_string(members[i].nodes) + " x ";
    label += shorten_name(name_of(members[i].kernel), 60);
  }
  if (members.size() > kernels_in_label) {
    label += ", " + std::to_string(members.size() - kernels_in_label) + " more";
  }
  return label + (members.empty() ? "no kernels]" : "]");
}

void WorkNames::describe_graph(uint64_t executable, const std::vector<Ref>& kernels) {
  has_graphs_ = true;
  std::map<Ref, uint32_t> nodes;
  for (const Ref kernel : kernels) {
    if (kernel != 0) ++nodes[kernel];
  }
  std::vector<std::pair<Ref, uint32_t>> content(nodes.begin(), nodes.end());
  std::stable_sort(content.begin(), content.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  content.resize(std::min(content.size(), max_graph_members));

  const std::lock_guard lock(mutex_);
  const auto known = graphs_by_content_.find(content);
  Ref ref = known != graphs_by_content_.end() ? known->second : 0;
  if (ref == 0) {
    std::vector<GraphMember> members;
    members.reserve(content.size());
    for (const auto& [kernel, count] : content) members.push_back({kernel, count});
    on_own_stack([&] { ref = append(WorkKind::graph, graph_label(members), "", members); });
    if (ref != 0) graphs_by_content_.emplace(std::move(content), ref);
  }
  if (ref == 0) ref = overflow(WorkKind::graph);
  if (std::exchange(graphs_by_handle_[executable], ref) != ref) ++graph_generation_;
}

void WorkNames::forget_graph(uint64_t executable) {
  const std::lock_guard lock(mutex_);
  graphs_by_handle_.erase(executable);
  ++graph_generation_;
}

Ref WorkNames::graph(uint64_t executable) {
  has_graphs_ = true;
  const std::lock_guard lock(mutex_);
  const auto found = graphs_by_handle_.find(executable);
  return found != graphs_by_handle_.end()
             ? found->second
             : named_locked(WorkKind::graph, "graph [kernels unknown]");
}

}  // namespace cutrace
