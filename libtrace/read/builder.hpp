#pragma once

#include <cstring>
#include <span>

#include "model/capture.hpp"

namespace cutrace {

using Bytes = std::span<const std::byte>;

// Checks blocks, and makes a Capture of them. A block refers only to earlier ones, so one pass
// resolves everything. It knows the current format alone.
class Builder {
 public:
  explicit Builder(Capture& capture) : capture_(capture), sites_(capture.sites) {}

  // Whether the limits leave room for one more block. If not, it counts as rejected.
  bool admits_block();
  // Of a type in TableBlocks.
  void add(Ref ref, BlockType type, Bytes bytes);
  template <typename Block>
  void add(Ref ref, const Block& block, Bytes rest = {}) {
    if (!take(ref, block, rest)) reject();
  }
  void add(StackRef number, const Stack& stack) {
    if (!sites_.stacks.add(number, stack)) reject();
  }
  void finish();

  void reject() { ++rejected_; }
  size_t rejected() const { return rejected_; }
  const Capture& capture() const { return capture_; }

  std::string_view text(Ref ref, std::string_view otherwise = {});

 private:
  // Each is false if the block is corrupt, or past a limit. `rest` follows the struct.
  bool take(Ref ref, const StringBlock& block, Bytes rest);
  bool take(Ref ref, const CallBlock& block, Bytes rest);
  bool take(Ref ref, const ThreadBlock& block, Bytes rest);
  bool take(Ref ref, const CallStatsBlock& block, Bytes rest);
  bool take(Ref ref, const ErrorCountBlock& block, Bytes rest);
  bool take(Ref ref, const CallWaitsBlock& block, Bytes rest);
  bool take(Ref ref, const CulpritBlock& block, Bytes rest);
  bool take(Ref ref, const LiveCellBlock& block, Bytes rest);
  bool take(Ref ref, const LiveOwnCostBlock& block, Bytes rest);

  bool take(Ref ref, const WorkBlock& block, Bytes rest);
  bool take(Ref ref, const RunsBlock& block, Bytes rest);
  bool take(Ref ref, const DeviceBlock& block, Bytes rest);
  bool take(Ref ref, const BusyBlock& block, Bytes rest);
  bool take(Ref ref, const LinkBlock& block, Bytes rest);
  bool take(Ref ref, const ShapeBlock& block, Bytes rest);
  bool take(Ref ref, const LaunchesBlock& block, Bytes rest);
  bool take(Ref ref, const GreenContextBlock& block, Bytes rest);
  bool take(Ref ref, const CountersBlock& block, Bytes rest);

  bool take(Ref ref, const ModuleBlock& block, Bytes rest);
  bool take(Ref ref, const FramesBlock& block, Bytes rest);
  bool take(Ref ref, const LinesBlock& block, Bytes rest);
  bool take(Ref ref, const SiteBlock& block, Bytes rest);
  bool take(Ref ref, const AllocationSiteBlock& block, Bytes rest);
  bool take(Ref ref, const AllocationPageBlock& block, Bytes rest);
  bool take(Ref ref, const LiveSeriesBlock& block, Bytes rest);
  bool take(Ref ref, const RangeBlock& block, Bytes rest);

  // Any other is kept as it stands, up to the number that it allows.
  template <typename Block>
  bool take(Ref, const Block& block, Bytes) {
    auto& rows = std::get<std::vector<Block>>(capture_.plain_blocks);
    if constexpr (requires { block.device; }) {
      if (block.device > no_device) return false;
    }
    if (rows.size() >= Block::most) return false;
    rows.push_back(block);
    return true;
  }

  bool afford(std::string_view name);
  CallFigures* figures_of(uint64_t id);

  Capture& capture_;
  Sites& sites_;
  std::vector<std::pair<Ref, uint64_t>> listed_;  // live allocations: the site, and when made
  std::map<uint64_t, uint64_t> busy_ns_;          // by device
  uint64_t named_bytes_ = 0;
  size_t blocks_ = 0;
  size_t filled_buckets_ = 0;
  size_t rejected_ = 0;
};

// Passes the struct at the start of `bytes`, and what follows it, to `step`.
template <typename Block, typename Step>
void decode_block(Bytes bytes, Builder& builder, Step&& step) {
  if (bytes.size() < sizeof(Block)) return builder.reject();
  Block block;
  std::memcpy(static_cast<void*>(&block), bytes.data(), sizeof block);
  step(block, bytes.subspan(sizeof block));
}

}  // namespace cutrace
