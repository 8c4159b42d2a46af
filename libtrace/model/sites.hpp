// The part of a capture that says where in the program things happened, as the analysis sees it.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "format/name_budget.hpp"
#include "model/frame_tree.hpp"

namespace cutrace {

struct ModuleFile {
  std::string_view path;
  std::string build_id;  // bytes; empty if it has none
  uint64_t file_bytes = 0, modified_ns = 0;
};

// A function at an address, as it was looked up when the process exited.
struct KeptFrame {
  std::string_view function, file, op;
  uint32_t line = 0;

  uint64_t cost() const { return mention_cost(function) + mention_cost(file); }
};

struct AllocationSite {
  AllocationSiteBlock block{};
  std::vector<uint64_t> made_ns;  // of its live allocations, as far as they are listed
};

struct RangeFigures {
  uint64_t count = 0, total_ns = 0, min_ns = UINT64_MAX, max_ns = 0;
};

struct Sites {
  std::map<Ref, ModuleFile> modules;
  FrameTree stacks;
  std::map<NativeFrame, std::vector<KeptFrame>> lines;  // inlined ones first
  uint64_t lines_cost = 0;
  std::map<Ref, SiteBlock> calls;
  std::map<Ref, AllocationSite> allocations;
  LiveSeries series[memory_kinds] = {};
  std::map<std::pair<Ref, RangeStyle>, RangeFigures> ranges;  // by name
};

template <typename Key, typename Value>
const Value* find_in(const std::map<Key, Value>& values, const std::type_identity_t<Key>& key) {
  const auto found = values.find(key);
  return found == values.end() ? nullptr : &found->second;
}

}  // namespace cutrace
