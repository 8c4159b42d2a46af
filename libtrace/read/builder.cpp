// The builder's limits, and its blocks about calls.
#include "read/builder.hpp"

#include <algorithm>

#include "format/name_budget.hpp"

namespace cutrace {
namespace {

// Bounds on what a report can cost, far above what a program gives.
constexpr size_t max_table_blocks = 320'000;
constexpr size_t max_filled_buckets = 250'000;

}  // namespace

bool Builder::admits_block() {
  const bool has_room = ++blocks_ <= max_table_blocks && named_bytes_ <= name_budget;
  if (!has_room) reject();
  return has_room;
}

void Builder::add(Ref ref, BlockType type, Bytes bytes) {
  TableBlocks::any([&]<typename Block>() {
    if (type != Block::type) return false;
    decode_block<Block>(bytes, *this,
                        [&](const Block& block, Bytes rest) { add(ref, block, rest); });
    return true;
  });
}

void Builder::finish() {
  for (const auto& [site, made_ns] : listed_) {
    const auto found = sites_.allocations.find(site);
    if (found != sites_.allocations.end()) found->second.made_ns.push_back(made_ns);
  }
  // Work of no known device may have been any one's.
  if (!capture_.gpu_busy_ns() || busy_ns_[no_device] != 0) return;
  for (Device& device : capture_.devices)
    device.busy_ns = busy_ns_[device_id(device.block.ordinal)];
}

std::string_view Builder::text(Ref ref, std::string_view otherwise) {
  const auto found = capture_.strings->find(ref);
  const bool exists = found != capture_.strings->end();
  if (afford(exists ? found->second : otherwise)) return exists ? found->second : otherwise;
  reject();
  return otherwise;
}

bool Builder::afford(std::string_view name) {
  return (named_bytes_ += mention_cost(name)) <= name_budget;
}

CallFigures* Builder::figures_of(uint64_t id) {
  const auto found =
      id < max_calls ? capture_.calls.find(static_cast<CallId>(id)) : capture_.calls.end();
  return found != capture_.calls.end() ? &found->second.figures : nullptr;
}

bool Builder::take(Ref ref, const StringBlock& block, Bytes rest) {
  if (block.length > std::min(rest.size(), max_string_bytes)) return false;
  // Names point into it, so one that is there already must stay.
  return capture_.strings
      ->try_emplace(ref, reinterpret_cast<const char*>(rest.data()), block.length)
      .second;
}

bool Builder::take(Ref, const CallBlock& block, Bytes) {
  if (block.id == 0 || block.id >= max_calls || capture_.calls.contains(block.id)) return false;
  Call& call = capture_.calls[block.id];
  call.name = text(block.name, "(unnamed call)").substr(0, 128);
  call.runtime_name = text(block.runtime_name).substr(0, 128);
  call.api = block.api == Api::runtime ? Api::runtime : Api::driver;
  call.category = block.category <= Category::load ? block.category : Category::other;
  return true;
}

bool Builder::take(Ref, const ThreadBlock& block, Bytes) {
  capture_.last_call_ns = std::max(capture_.last_call_ns, block.since_ns);
  capture_.recording_ns += block.recording_ns;
  if (block.open_call != 0) {
    capture_.open_calls.push_back(
        {block.tid, static_cast<CallId>(block.open_call), block.since_ns});
  }
  return true;
}

bool Builder::take(Ref, const CallStatsBlock& block, Bytes) {
  CallFigures* figures = figures_of(block.call);
  if (figures == nullptr) return false;
  if (block.count == 0) return true;
  for (size_t i = 0; i < Histogram::size; ++i) {
    if (block.histogram.counts[i] != 0 && figures->histogram.counts[i] == 0) ++filled_buckets_;
  }
  if (filled_buckets_ > max_filled_buckets) return false;
  CallFigures more;
  more.count = block.count;
  more.errors = block.errors;
  more.total_ns = block.total_ns;
  more.min_ns = block.min_ns;
  more.max_ns = block.max_ns;
  more.startup_ns = block.startup_ns;
  more.records_expected = block.records_expected;
  more.total_squares = block.total_squares;
  more.histogram = block.histogram;
  for (size_t i = 0; i < kept_slow_calls; ++i) {
    more.slowest.push_back({block.slowest[i], block.slow_sites[i]});
  }
  figures->merge(more);
  return true;
}

bool Builder::take(Ref, const ErrorCountBlock& block, Bytes) {
  CallFigures* figures = figures_of(block.call);
  if (figures != nullptr && block.count > 0) {
    figures->errors_by_name[text(block.name, "(unnamed error)").substr(0, 128)] += block.count;
  }
  return figures != nullptr;
}

bool Builder::take(Ref, const CallWaitsBlock& block, Bytes) {
  CallFigures* figures = figures_of(block.call);
  if (figures == nullptr || !figures->slowest_waits.empty()) return false;  // a call has one
  figures->wait_ns = block.wait_ns;
  figures->blocked_calls = block.blocked_calls;
  figures->blocked_total_ns = block.blocked_total_ns;
  figures->blocked_wait_ns = block.blocked_wait_ns;
  figures->stalls = block.stalls;
  for (size_t i = 0; i < kept_slow_calls; ++i) {
    const KeptWait wait{block.slowest[i], block.slow_stalls[i]};
    if (wait.culprit != 0 && !afford(capture_.work(wait.culprit).name)) return false;
    figures->slowest_waits.push_back(wait);
  }
  return true;
}

bool Builder::take(Ref, const CulpritBlock& block, Bytes) {
  CallFigures* figures = figures_of(block.call);
  if (figures == nullptr || !afford(capture_.work(block.work).name)) return false;
  if (block.calls > 0) figures->culprits[block.work] = {block.time_ns, block.calls};
  return true;
}

bool Builder::take(Ref ref, const LiveCellBlock& block, Bytes) {
  if (block.category != Category::launch && block.category != Category::sync) return false;
  if (block.count > 0) capture_.live_cells[ref].block = block;
  return true;
}

bool Builder::take(Ref, const LiveOwnCostBlock& block, Bytes) {
  const auto cell = capture_.live_cells.find(static_cast<Ref>(block.cell));
  const uint64_t samples = block.latency.total();
  if (cell == capture_.live_cells.end() || samples == 0) return true;
  cell->second.own_median_ns = block.latency.median();
  cell->second.gpu_mean_ns = static_cast<double>(block.gpu_ns) / static_cast<double>(samples);
  return true;
}

}  // namespace cutrace
