// The builder's blocks about where in the program things happened.
#include <algorithm>
#include <climits>

#include "read/builder.hpp"

namespace cutrace {
namespace {

// The writer adds one overflow site for each kind.
constexpr size_t spare = 8;

}  // namespace

bool Builder::take(Ref ref, const ModuleBlock& block, Bytes) {
  if (block.build_id_bytes > sizeof block.build_id) return false;
  sites_.modules[ref] = {capture_.text(block.path, PATH_MAX),
                         {block.build_id, block.build_id + block.build_id_bytes},
                         block.file_bytes,
                         block.modified_ns};
  return true;
}

bool Builder::take(Ref ref, const FramesBlock& block, Bytes) {
  StackRef number = FramesBlock::first_node(ref);
  for (const FrameNode& node : block.nodes) {
    if (node.is(FrameKind::unused)) break;
    // In a live capture, its caller can have joined an earlier block after that was read.
    if (!sites_.stacks.add(number++, node)) return !capture_.has_flag(flag_exited);
  }
  return true;
}

bool Builder::take(Ref, const LinesBlock& block, Bytes) {
  if (block.count > LinesBlock::size) return false;
  for (const FoundFrame& found : std::span(block.frames, block.count)) {
    const KeptFrame frame{capture_.text(found.function, LinesBlock::max_function_bytes),
                          capture_.text(found.file, LinesBlock::max_file_bytes),
                          capture_.text(found.op), found.line};
    if ((sites_.lines_cost += frame.cost()) > LinesBlock::name_budget) return false;
    std::vector<KeptFrame>& frames = sites_.lines[found.address];
    if (frames.size() >= LinesBlock::size) return false;
    frames.push_back(frame);
  }
  return true;
}

bool Builder::take(Ref ref, const SiteBlock& block, Bytes) {
  if (!capture_.calls.contains(block.call) || block.device > no_device ||
      sites_.calls.size() >= max_sites + max_placeless_sites) {
    return false;
  }
  if (block.count > 0) sites_.calls.emplace(ref, block);
  return true;
}

bool Builder::take(Ref ref, const AllocationSiteBlock& block, Bytes) {
  auto& sites = sites_.allocations;
  if (block.kind > MemoryKind::pinned || sites.size() >= max_allocation_sites + spare) return false;
  if (block.totals.allocations > 0) sites[ref].block = block;
  return true;
}

// An entry may belong to a site that comes later in the file, since entries are reused.
bool Builder::take(Ref, const AllocationPageBlock& block, Bytes) {
  for (const AllocationEntry& entry : block.entries) {
    if (entry.site != 0) listed_.emplace_back(static_cast<Ref>(entry.site), entry.made_ns);
  }
  return true;
}

bool Builder::take(Ref, const LiveSeriesBlock& block, Bytes) {
  if (block.kind >= memory_kinds) return false;
  sites_.series[block.kind] = block.series;
  return true;
}

bool Builder::take(Ref, const RangeBlock& block, Bytes) {
  auto& ranges = sites_.ranges;
  if (block.style > RangeStyle::mark || ranges.size() > 3 * (max_range_names + spare)) return false;
  if (block.count == 0) return true;
  RangeFigures& figures = ranges[{block.name, block.style}];
  figures = {figures.count + block.count, figures.total_ns + block.total_ns,
             std::min(figures.min_ns, block.min_ns), std::max(figures.max_ns, block.max_ns)};
  return true;
}

}  // namespace cutrace
