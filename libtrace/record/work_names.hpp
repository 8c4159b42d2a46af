#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "format/writer.hpp"
#include "record/repeats.hpp"

namespace cutrace {

// Gives each kernel, graph and kind of copy its one WorkBlock. Safe from any thread. When the
// tables are full, further names share one block per kind, so totals stay right.
class WorkNames {
 public:
  explicit WorkNames(CaptureWriter& writer) : writer_(writer) {}

  // `symbol` is a kernel's mangled name, or the label of anything else.
  Ref named(WorkKind kind, std::string_view symbol);
  Ref copy(CopyDirection direction, bool is_pageable = false);

  // Graphs that hold the same kernels share a block. `kernels` has an entry for each node.
  void describe_graph(uint64_t executable, const std::vector<Ref>& kernels);
  void forget_graph(uint64_t executable);
  Ref graph(uint64_t executable);
  // Whether one has been made or launched.
  bool has_graphs() const { return has_graphs_; }

  // The block that is shared by work of this one's kind that has no room for its name.
  Ref unnamed(Ref work);

  // True once for each piece of work.
  bool launched_first(Ref work);

  std::string_view name_of(Ref work) const;

  // Changes whenever a handle may have come to mean something else, so caches key on it.
  uint64_t generation(WorkKind kind) const {
    return (kind == WorkKind::graph ? graph_generation_ : code_generation_).load();
  }
  void code_unloaded() {
    ++code_generation_;
    ++repeats_ended;
  }

 private:
  Ref named_locked(WorkKind kind, std::string_view symbol);
  Ref append(WorkKind kind, std::string_view name, std::string_view symbol,
             const std::vector<GraphMember>& members);
  Ref append_label(WorkKind kind, std::string_view label, CopyDirection direction = {},
                   bool is_pageable = false);
  Ref overflow(WorkKind kind);
  std::string graph_label(const std::vector<GraphMember>& members) const;

  CaptureWriter& writer_;
  std::mutex mutex_;
  std::map<std::string, Ref, std::less<>> by_symbol_;
  std::map<std::vector<std::pair<Ref, uint32_t>>, Ref> graphs_by_content_;
  std::unordered_map<uint64_t, Ref> graphs_by_handle_;
  std::map<WorkKind, Ref> overflow_;
  std::map<std::pair<CopyDirection, bool>, Ref> copies_;
  std::unordered_set<Ref> launched_;
  bool is_full_ = false;
  std::atomic<uint64_t> code_generation_{0}, graph_generation_{0};
  std::atomic<bool> has_graphs_{false};
};

}  // namespace cutrace
