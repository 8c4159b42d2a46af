#include "record/wait_tracker.hpp"

#include <algorithm>

#include "record/slowest.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

// A kernel that never ends holds its buffer back for ever, so what waits for it must be bounded.
constexpr size_t max_pending = size_t{1} << 17;
constexpr size_t max_finished = size_t{1} << 17;
constexpr size_t max_submissions = size_t{1} << 17;

// Covers a thread that has read the clock but not yet shown its call as open.
constexpr uint64_t margin_ns = 50'000'000;

uint64_t end_of(const CallEvent& call) { return call.start_ns + call.duration_ns; }

bool ends_before(const FinishedWork& a, const FinishedWork& b) { return a.end_ns < b.end_ns; }

}  // namespace

template <typename Block, typename Key, typename Fill>
Block* WaitTracker::block_for(std::map<Key, Block*>& blocks, Key key, Need need, Fill&& fill) {
  if (const auto found = blocks.find(key); found != blocks.end()) return found->second;
  Block* block = process_.writer.append<Block>(need, fill);
  if (block != nullptr) {
    blocks.emplace(key, block);
  } else {
    add_shared(process_.losses().table_entries, 1);
  }
  return block;
}

void WaitTracker::take_call(const CallEvent& call) {
  if (call.correlation == 0) return;  // CUPTI did not see it
  if (can_have_waited(call)) pending_.push_back(call);
  const bool is_graph = call.submits != 0 && call.subject != 0 &&
                        process_.writer.at<WorkBlock>(call.subject).kind == WorkKind::graph;
  const bool may_submit = call.submits != 0 || scope_of(call) == WaitScope::maybe;
  if (is_graph || (may_submit && call.duration_ns >= min_wait_ns)) {
    submissions_[call.correlation] = {end_of(call), is_graph ? call.subject : 0};
  }
}

void WaitTracker::take_record(GpuEvent record) {
  const auto node = submissions_.extract(record.correlation);
  const Submission submission = node.empty() ? Submission{} : node.mapped();
  if (record.kind == WorkKind::graph) {
    record.work = submission.graph != 0 ? submission.graph : process_.works.graph(0);
  }
  if (record.work != 0) {
    auto& work = process_.writer.at<WorkBlock>(record.work);
    const uint64_t duration_ns = record.end_ns - record.start_ns;
    add(work.total_ns, duration_ns);
    lower_to(work.min_ns, duration_ns);
    raise_to(work.max_ns, duration_ns);
    add(work.bytes, record.bytes);
    add(work.count, 1);
  }
  events_.write(record);
  finished_.push_back(finished_work(record, submission.returned_ns));
}

// Returns until when work is complete, now that the graphs still open are left out.
uint64_t WaitTracker::take_finished_graphs(uint64_t complete_until_ns) {
  constexpr uint64_t launch_patience_ns = 1'000'000'000;
  const bool overfull = open_graphs_.size() > max_submissions;
  uint64_t first_open_ns = UINT64_MAX;
  std::erase_if(open_graphs_, [&](const auto& entry) {
    // A graph can finish before its launch returns. If the launch never shows, it was overwritten.
    const auto launch = submissions_.find(entry.first);
    const uint64_t submitted_ns = launch != submissions_.end()
                                      ? launch->second.returned_ns
                                      : entry.second.end_ns + launch_patience_ns;
    if (submitted_ns < complete_until_ns || overfull) {
      take_record(entry.second);
      return true;
    }
    first_open_ns = std::min(first_open_ns, entry.second.start_ns);
    return false;
  });
  return std::min(complete_until_ns, first_open_ns);
}

void WaitTracker::add_culprit(CallId call, const Blame& blame) {
  if (!culprits_.contains({call, blame.work}) &&
      !process_.writer.afford_names(mention_cost(process_.works.name_of(blame.work)))) {
    return add_shared(process_.losses().table_entries, 1);
  }
  CulpritBlock* block = block_for(culprits_, {call, blame.work}, Need::detail, [&](auto& fresh) {
    fresh.call = call;
    fresh.work = blame.work;
  });
  if (block == nullptr) return;
  add(block->time_ns, blame.time_ns);
  add(block->calls, 1);
}

void WaitTracker::add_own_cost(const CallEvent& call, uint64_t gpu_ns) {
  LiveOwnCostBlock* block =
      block_for(own_costs_, call.cell, Need::detail, [&](auto& fresh) { fresh.cell = call.cell; });
  if (block == nullptr) return;
  add(block->gpu_ns, gpu_ns);
  block->latency.record(call.duration_ns - gpu_ns);
}

void WaitTracker::settle(const CallEvent& call) {
  const Wait wait = attribute_wait(call, finished_);
  if (call.cell != 0) add_own_cost(call, wait.gpu_ns());
  CallWaitsBlock* block =
      block_for(waits_, call.call, Need::essential, [&](auto& fresh) { fresh.call = call.call; });
  if (block == nullptr) return;
  add(block->wait_ns, wait.wait_ns);
  const Blame top = wait.blame.empty() ? Blame{} : wait.blame.front();
  keep_if_slow(block->slowest, {call.start_ns, call.duration_ns, wait.wait_ns, top.time_ns,
                                top.work, call.correlation});
  if (2 * wait.wait_ns < call.duration_ns) return;
  add(block->blocked_total_ns, call.duration_ns);
  add(block->blocked_wait_ns, wait.wait_ns);
  add(block->blocked_calls, 1);
  for (const Blame& blame : wait.blame) add_culprit(call.call, blame);
}

void WaitTracker::prune(uint64_t needed_from_ns, uint64_t complete_until_ns) {
  for (const CallEvent& call : pending_) needed_from_ns = std::min(needed_from_ns, call.start_ns);
  auto keep = std::partition_point(finished_.begin(), finished_.end(), [&](const auto& work) {
    return work.end_ns + margin_ns < needed_from_ns;
  });
  if (finished_.end() - keep > static_cast<ptrdiff_t>(max_finished)) {
    keep = finished_.end() - max_finished;
    // A call that began before the oldest record kept may have waited for one that is not.
    const uint64_t lost =
        std::erase_if(pending_, [&](const CallEvent& call) { return end_of(call) < keep->end_ns; });
    add_shared(process_.losses().unattributed, lost);
  }
  finished_.erase(finished_.begin(), keep);
  std::erase_if(submissions_,
                [&](const auto& entry) { return entry.second.returned_ns < complete_until_ns; });
  if (submissions_.size() > max_submissions) submissions_.clear();
}

void WaitTracker::advance(const std::vector<GpuEvent>& arrived, uint64_t complete_until_ns) {
  // Asked before the ring is read: a call that ends in between is then found in the ring.
  const uint64_t needed_from_ns = std::min(now_ns(), process_.oldest_open_call());
  const uint64_t missed = tail_.poll(
      {.on_call = [&](const CallEvent& call, uint32_t) { take_call(call); }, .on_gpu = {}});
  add_shared(process_.losses().unattributed, missed);

  const auto ordered = static_cast<ptrdiff_t>(finished_.size());
  for (const GpuEvent& record : arrived) {
    if (record.kind != WorkKind::graph) {
      take_record(record);
      continue;
    }
    GpuEvent& graph = open_graphs_.try_emplace(record.correlation, record).first->second;
    graph.start_ns = std::min(graph.start_ns, record.start_ns);
    graph.end_ns = std::max(graph.end_ns, record.end_ns);
  }
  complete_until_ns = take_finished_graphs(complete_until_ns);
  std::sort(finished_.begin() + ordered, finished_.end(), ends_before);
  std::inplace_merge(finished_.begin(), finished_.begin() + ordered, finished_.end(), ends_before);

  // Calls that are judged early, to bound memory, may show less waiting than they had.
  size_t excess = pending_.size() > max_pending ? pending_.size() - max_pending : 0;
  std::erase_if(pending_, [&](const CallEvent& call) {
    const bool ready = end_of(call) <= complete_until_ns;
    if (!ready && excess == 0) return false;
    if (!ready) add_shared(process_.losses().unattributed, 1);
    if (excess > 0) --excess;
    settle(call);
    return true;
  });
  prune(needed_from_ns, complete_until_ns);
}

}  // namespace cutrace
