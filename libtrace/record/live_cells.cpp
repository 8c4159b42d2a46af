#include "record/live_cells.hpp"

namespace cutrace {
namespace {

constexpr uint32_t max_exact_cells = 2048;
constexpr uint32_t max_cells = max_exact_cells + 512;

// The driver's queue holds about 1,020 launches. Nearer to that than this, a launch may be waiting
// for room, which says nothing about allocations.
constexpr uint64_t deep_queue = 512;

void widen(LiveRange& range, uint64_t count) {
  lower_to(range.min, count);
  raise_to(range.max, count);
}

}  // namespace

inline LiveCellBlock* LiveCells::cell(const CallType& type, Ref work, bool mixed) {
  const uint64_t epoch = mixed ? UINT16_MAX : epoch_;
  const FlatMap<LiveCellBlock*>::Key key{uint64_t{ranges_} << 32 | work, epoch << 16 | type.id};
  LiveCellBlock* block = cells_.find(key);
  return block != nullptr || out_of_room_ ? block : new_cell(type, work, mixed, key);
}

[[gnu::cold, gnu::noinline]] LiveCellBlock* LiveCells::new_cell(const CallType& type, Ref work,
                                                                bool mixed,
                                                                FlatMap<LiveCellBlock*>::Key key) {
  if (cells_made_.load(std::memory_order_relaxed) >= (mixed ? max_cells : max_exact_cells)) {
    return nullptr;
  }
  auto* block = account_.append<LiveCellBlock>(Need::optional, [&](LiveCellBlock& fresh) {
    fresh.category = type.category;
    fresh.mixed = mixed ? 1 : 0;
    fresh.call = type.id;
    fresh.work = work;
    fresh.first_ns = fresh.managed.min = fresh.pinned.min = UINT64_MAX;
  });
  out_of_room_ = block == nullptr;
  if (out_of_room_) return nullptr;
  ++cells_made_;
  cells_.insert(key, block);
  return block;
}

[[gnu::noinline]] LiveCellBlock* LiveCells::enter(const CallType& type, Sample sample, Ref work,
                                                  bool mixed) {
  const uint32_t ranges = live_range_index(sample.managed) << 16 | live_range_index(sample.pinned);
  if (ranges != ranges_) {
    ranges_ = ranges;
    // The first 15 visits are kept apart. Later ones merge in ever longer epochs, so a count that
    // changes every iteration cannot fill the table.
    epoch_ = live_range_index(++visits_);
    last_ = {};
  }
  LiveCellBlock* block = mixed ? nullptr : cell(type, work, false);
  if (block == nullptr) block = cell(type, 0, true);
  if (block == nullptr) {
    add_shared(account_.losses().live_samples, 1);
    return nullptr;
  }
  lower_to(block->first_ns, sample.start_ns);
  widen(block->managed, sample.managed);
  widen(block->pinned, sample.pinned);
  return block;
}

Ref LiveCells::record(const CallType& type, bool is_launch, const Sample& sample) {
  Ref work = sample.work;
  bool mixed = false;
  if (is_launch) {
    last_launched_ = work;
    mixed = ++launches_since_sync_ > deep_queue;
  } else {
    work = launches_since_sync_ > 0 ? last_launched_ : 0;
    launches_since_sync_ = 0;
  }

  Last& last = last_[is_launch ? 0 : 1];
  const uint64_t what = uint64_t{work} << 32 | uint64_t{type.id} << 1 | (mixed ? 1 : 0);
  if (last.what != what || last.managed != sample.managed || last.pinned != sample.pinned)
      [[unlikely]] {
    LiveCellBlock* found = enter(type, sample, work, mixed);
    if (found == nullptr) return 0;
    last = {what, sample.managed, sample.pinned, found};
  }
  LiveCellBlock& block = *last.block;
  store(block.last_ns, sample.start_ns);
  add(block.managed.sum, sample.managed);
  add(block.pinned.sum, sample.pinned);
  block.latency.record(sample.duration_ns);
  add(block.count, 1);
  return account_.writer.ref_of(&block);
}

}  // namespace cutrace
