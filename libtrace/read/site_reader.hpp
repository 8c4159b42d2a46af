#pragma once

#include <span>
#include <vector>

#include "model/capture.hpp"

namespace cutrace {

// Adds the blocks of site_layout.hpp to a capture.
class SiteReader {
 public:
  using Bytes = std::span<const std::byte>;

  explicit SiteReader(Capture& capture) : capture_(capture), sites_(capture.sites) {}

  // False if the block is corrupt, or past a limit.
  bool read(Ref ref, BlockType type, Bytes bytes);
  void finish();

 private:
  template <typename... Blocks>
  bool decode(Ref ref, BlockType type, Bytes bytes);

  bool take(Ref ref, const ModuleBlock& block, Bytes rest);
  bool take(Ref ref, const StackBlock& block, Bytes rest);
  bool take(Ref ref, const SiteBlock& block, Bytes rest);
  bool take(Ref ref, const AllocationSiteBlock& block, Bytes rest);
  bool take(Ref ref, const AllocationPageBlock& block, Bytes rest);
  bool take(Ref ref, const LiveSeriesBlock& block, Bytes rest);
  bool take(Ref ref, const RangeBlock& block, Bytes rest);
  bool take(Ref ref, const PagingBlock& block, Bytes rest);

  Capture& capture_;
  Sites& sites_;
  std::vector<std::pair<Ref, uint64_t>> listed_;  // live allocations: the site, and when made
};

}  // namespace cutrace
