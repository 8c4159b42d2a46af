#include "read/site_reader.hpp"

#include <climits>
#include <cstring>

namespace cutrace {
namespace {

// The writer adds one overflow site for each kind.
constexpr size_t spare = 8;

template <typename Item>
bool take_items(std::vector<Item>& items, size_t count, SiteReader::Bytes& rest) {
  if (count > rest.size() / sizeof(Item)) return false;
  items.resize(count);
  if (count > 0) std::memcpy(items.data(), rest.data(), count * sizeof(Item));
  rest = rest.subspan(count * sizeof(Item));
  return true;
}

}  // namespace

bool SiteReader::take(Ref ref, const ModuleBlock& block, Bytes) {
  if (block.build_id_bytes > sizeof block.build_id) return false;
  sites_.modules[ref] = {capture_.text(block.path, PATH_MAX),
                         {block.build_id, block.build_id + block.build_id_bytes},
                         block.file_bytes,
                         block.modified_ns};
  return true;
}

bool SiteReader::take(Ref ref, const StackBlock& block, Bytes rest) {
  Stack stack{{}, {}, block.python_site, block.in_static_runtime != 0};
  if (block.native_frames > max_native_frames || block.python_frames > max_python_frames ||
      (block.python_site > 0 && block.python_site >= block.python_frames) ||
      sites_.stacks.size() >= max_stacks || !take_items(stack.native, block.native_frames, rest) ||
      !take_items(stack.python, block.python_frames, rest)) {
    return false;
  }
  sites_.stacks.emplace(ref, std::move(stack));
  return true;
}

bool SiteReader::take(Ref ref, const SiteBlock& block, Bytes) {
  if (!capture_.calls.contains(block.call) ||
      sites_.calls.size() >= max_sites + max_placeless_sites)
    return false;
  if (block.count > 0) sites_.calls.emplace(ref, block);
  return true;
}

bool SiteReader::take(Ref ref, const AllocationSiteBlock& block, Bytes) {
  auto& sites = sites_.allocations;
  if (block.kind > MemoryKind::pinned || sites.size() >= max_allocation_sites + spare) return false;
  sites[ref].block = block;
  return true;
}

// An entry may belong to a site that comes later in the file, since entries are reused.
bool SiteReader::take(Ref, const AllocationPageBlock& block, Bytes) {
  for (const AllocationEntry& entry : block.entries) {
    if (entry.site != 0) listed_.emplace_back(static_cast<Ref>(entry.site), entry.made_ns);
  }
  return true;
}

bool SiteReader::take(Ref, const LiveSeriesBlock& block, Bytes) {
  if (block.kind >= memory_kinds) return false;
  sites_.series[block.kind] = block.series;
  return true;
}

bool SiteReader::take(Ref, const RangeBlock& block, Bytes) {
  auto& ranges = sites_.ranges;
  if (block.style > RangeStyle::mark || ranges.size() > 3 * (max_range_names + spare)) return false;
  if (block.count == 0) return true;
  RangeFigures& figures = ranges[{block.name, block.style}];
  figures = {figures.count + block.count, figures.total_ns + block.total_ns,
             std::min(figures.min_ns, block.min_ns), std::max(figures.max_ns, block.max_ns)};
  return true;
}

bool SiteReader::take(Ref, const PagingBlock& block, Bytes) {
  if (sites_.paging.size() >= max_paging_blocks) return false;
  sites_.paging.push_back(block);
  return true;
}

template <typename... Blocks>
bool SiteReader::decode(Ref ref, BlockType type, Bytes bytes) {
  const auto as = [&](auto block) {
    if (bytes.size() < sizeof block) return false;
    std::memcpy(&block, bytes.data(), sizeof block);
    return take(ref, block, bytes.subspan(sizeof block));
  };
  return ((type == Blocks::type && as(Blocks{})) || ...);
}

bool SiteReader::read(Ref ref, BlockType type, Bytes bytes) {
  return decode<ModuleBlock, StackBlock, SiteBlock, AllocationSiteBlock, AllocationPageBlock,
                LiveSeriesBlock, RangeBlock, PagingBlock>(ref, type, bytes);
}

void SiteReader::finish() {
  for (const auto& [site, made_ns] : listed_) {
    const auto found = sites_.allocations.find(site);
    if (found != sites_.allocations.end()) found->second.made_ns.push_back(made_ns);
  }
}

}  // namespace cutrace
