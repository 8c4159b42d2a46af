#include "collect/budget_tracker.hpp"

#include <cstring>

namespace cutrace {
namespace {

// A call that has been open for longer counts as it stands, with no line.
constexpr uint64_t call_patience_ns = 5'000'000'000;

// Writes the words that differ, so that pages that have not changed stay clean.
template <typename Record>
void update(Record& in_file, const Record& fresh, size_t from_byte = 0) {
  for (size_t at = from_byte; at < sizeof(Record); at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, reinterpret_cast<const std::byte*>(&fresh) + at, sizeof word);
    uint64_t& place = reinterpret_cast<uint64_t*>(&in_file)[at / 8];
    if (load(place) != word) store(place, word);
  }
}

}  // namespace

Stack stack_in(const CaptureWriter& writer, StackRef stack) {
  return stack_from(stack, [&](StackRef number) {
    FrameNode node{};
    const uint64_t offset = uint64_t{number} * sizeof node;
    if (offset + sizeof node <= writer.used())
      load_words(&node, writer.bytes().data() + offset, sizeof node);
    return node;
  });
}

BudgetTracker::BudgetTracker(Recorder& process, Account& account, bool samples_lines)
    : process_(process),
      account_(account),
      budgeter_({.names = [&process](Ref name) { return process.writer.text(name); },
                 .stacks = [&process](StackRef stack) { return stack_in(process.writer, stack); },
                 .begins_midway = !account.is_whole_run(),
                 .has_warm_up = account.is_whole_run(),
                 .is_limited = account.is_whole_run() && process.window.is_limited(),
                 .follows_work = account.is_whole_run() && process.window.is_limited(),
                 .samples_lines = samples_lines}),
      recording_before_ns_(process.threads.recording_ns()) {}

void BudgetTracker::add(const CallEvent& call, uint32_t tid) {
  if (call.end_ns() < call.start_ns) return;  // someone has overwritten the file
  const SiteBlock* site = call.site != 0 ? &process_.writer.at<SiteBlock>(call.site) : nullptr;
  placed_calls_ += site != nullptr ? 1 : 0;
  budgeter_.add(host_call(call, process_.call_names.category_of(call.call), site), tid);
}

void BudgetTracker::add(const SampleEvent& sample) {
  budgeter_.facts().is_sampled = true;
  budgeter_.add(sample);
}

void BudgetTracker::add(const StallRecord& stall) {
  if (stall.kind == StallRecord::queue) return;
  const Spent spent = stall.kind <= StallRecord::tracer ? Spent::tracer : Spent::loading;
  budgeter_.add(stall.correlation, {stall.start_ns, stall.end_ns, spent});
}

void BudgetTracker::add(const GpuEvent& work, bool is_counted, std::vector<WorkShare> shares) {
  DeviceWork taken = device_work(work);
  taken.is_wanted = is_counted;
  taken.shares = std::move(shares);
  budgeter_.add(std::move(taken));
}

void BudgetTracker::advance(uint64_t complete_until_ns, const std::vector<OpenCall>& open,
                            uint64_t polled_ns) {
  const bool is_last = complete_until_ns == UINT64_MAX;
  uint64_t until_ns = is_last ? polled_ns : std::min(complete_until_ns, polled_ns - budget_lag_ns);
  for (const OpenCall& call : open) {
    if (call.start_ns > polled_ns) continue;
    const Spent spent = spent_in(process_.call_names.category_of(call.call));
    budgeter_.add_open({.start_ns = call.start_ns, .end_ns = polled_ns, .spent = spent}, call.tid);
    // A thread may sit in a sync all the time, as a watchdog does. The GPU is then mostly busy.
    if (!is_last && spent != Spent::syncing && polled_ns - call.start_ns < call_patience_ns) {
      until_ns = std::min(until_ns, call.start_ns);
    }
  }
  if (budgeter_.is_overfull()) until_ns = std::max(until_ns, polled_ns - budget_lag_ns);
  if (account_.is_whole_run()) {
    for (const auto& [from_ns, to_ns] : process_.window.open_since(polled_ns_)) {
      budgeter_.count_span({from_ns, std::min(to_ns, polled_ns)});
    }
  }
  polled_ns_ = polled_ns;
  budgeter_.facts().recording_ns =
      recording_per_call(process_.threads.recording_ns() - recording_before_ns_, placed_calls_);
  budgeter_.advance(until_ns, is_last);
  publish_totals();
}

// The devices' totals come last, so a reader never finds them ahead of their rows.
void BudgetTracker::publish_totals() {
  const BudgetTotals totals = budgeter_.totals();
  const auto leave_empty = [](auto&) {};
  if (totals.steps != nullptr) {
    auto* block = account_.collected<StepsBlock>({}, Need::detail, leave_empty);
    if (block != nullptr) update(*block, *totals.steps, sizeof block->header);
  } else if (auto* block = account_.find_collected<StepsBlock>({})) {
    store(block->count, 0);
  }
  for (size_t first = 0; first < totals.rows.size(); first += BudgetRowsBlock::size) {
    const auto rows =
        std::span(totals.rows)
            .subspan(first, std::min(BudgetRowsBlock::size, totals.rows.size() - first));
    const Account::Key key{static_cast<uint32_t>(first)};
    auto* block = account_.find_collected<BudgetRowsBlock>(key);
    if (block == nullptr && has_room_ && std::ranges::any_of(rows, &BudgetRow::time_ns)) {
      block = account_.collected<BudgetRowsBlock>(key, Need::optional, leave_empty);
      has_room_ = block != nullptr;
    }
    for (size_t i = 0; block != nullptr && i < rows.size(); ++i) update(block->rows[i], rows[i]);
  }
  const auto publish_device = [&]<typename Block>(const Block& device) {
    auto* block = account_.collected<Block>({static_cast<uint32_t>(device.device)}, Need::waits,
                                            [&](Block& fresh) { fresh.device = device.device; });
    if (block != nullptr) update(*block, device, sizeof block->header);
  };
  for (const BudgetBlock& device : totals.devices) publish_device(device);
  for (const auto& [id, device] : totals.with_warm_up) publish_device(device);
}

}  // namespace cutrace
