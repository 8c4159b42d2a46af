#include "collect/wait_tracker.hpp"

#include <algorithm>

#include "record/slowest.hpp"
#include "record/usdt.hpp"
#include "support/clock.hpp"
#include "support/ordering.hpp"

namespace cutrace {
namespace {

// A kernel that never ends holds its buffer back for ever, so what waits for it must be bounded.
constexpr size_t max_pending = size_t{1} << 17;
constexpr size_t max_finished = size_t{1} << 17;
constexpr size_t max_submissions = size_t{1} << 17;
constexpr size_t recent_sites = size_t{1} << 17;

// Covers a thread that has read the clock but not yet shown its call as open.
constexpr uint64_t margin_ns = 50'000'000;

// A shorter call is not searched for stalls.
constexpr uint64_t min_stalled_ns = 10'000;

void add_stalls(Stalls& sum, const Stalls& more) {
  Stalls total = sum;
  publish_words(&sum, total += more);
}

// Boyer and Moore's majority vote, weighted by time.
void vote(SiteBlock& site, const Blame& blame) {
  if (site.culprit == blame.work) return add(site.culprit_lead, blame.time_ns);
  if (blame.time_ns > site.culprit_lead) store(site.culprit, blame.work);
  store(site.culprit_lead,
        std::max(site.culprit_lead, blame.time_ns) - std::min(site.culprit_lead, blame.time_ns));
}

}  // namespace

void WaitTracker::take_call(const CallEvent& call) {
  if (call.correlation == 0) return;          // CUPTI did not see it
  if (call.end_ns() < call.start_ns) return;  // someone has overwritten the file
  if (can_have_waited(call) || call.duration_ns >= min_stalled_ns) pending_.push_back(call);
  if (call.site != 0 && !is_sync(call.scope)) {
    sites_.resize(recent_sites);
    sites_[call.correlation % recent_sites] = {call.correlation, call.site};
  }
  const bool is_graph = call.submits && call.subject != 0 &&
                        process_.writer.at<WorkBlock>(call.subject).kind == WorkKind::graph;
  const bool may_submit = call.submits || call.scope == WaitScope::maybe;
  if (is_graph || (may_submit && call.duration_ns >= min_wait_ns)) {
    submissions_[call.correlation] = {call.end_ns(), is_graph ? call.subject : 0};
  }
}

// An attach records all that it sees.
bool WaitTracker::is_counted(const GpuEvent& record) const {
  return !account_.is_whole_run() || process_.window.had_call(record.correlation);
}

// With no room for its own block, work adds to the work that has no name.
void WaitTracker::count_run(const GpuEvent& record) {
  const auto block_of = [&](Ref work, Need need) {
    return account_.collected<RunsBlock>({work, record.device}, need, [&](RunsBlock& fresh) {
      fresh = {fresh.header, work, record.device, {0, 0, UINT64_MAX, 0, 0}};
    });
  };
  const bool is_one_of_few = record.kind == WorkKind::copy || record.kind == WorkKind::memset;
  RunsBlock* block = block_of(record.work, is_one_of_few ? Need::waits : Need::detail);
  if (block == nullptr) block = block_of(process_.works.unnamed(record.work), Need::waits);
  if (block == nullptr) return;
  RunFigures& runs = block->figures;
  const uint64_t duration_ns = record.end_ns - record.start_ns;
  add(runs.total_ns, duration_ns);
  lower_to(runs.min_ns, duration_ns);
  raise_to(runs.max_ns, duration_ns);
  add(runs.bytes, record.bytes);
  add(runs.count, record.kind == WorkKind::copy ? std::max(record.detail, 1U) : 1);
}

void WaitTracker::take_record(GpuEvent record) {
  const auto node = submissions_.extract(record.correlation);
  const Submission submission = node.empty() ? Submission{} : node.mapped();
  std::vector<WorkShare> shares;
  if (record.kind == WorkKind::graph) {
    record.work = submission.graph != 0 ? submission.graph : process_.works.graph(0);
    record.bytes = record.detail = 0;
    shares = graph_shares_.take(record);
  }
  finished_.push_back(finished_work(record, submission.returned_ns));
  const bool in_window = is_counted(record);
  paging_.add_work(record, in_window);
  budget_.add(record, in_window, std::move(shares));
  if (!in_window) return;
  if (!sites_.empty()) {
    const auto [correlation, site] = sites_[record.correlation % recent_sites];
    if (correlation == record.correlation) record.site = site;
  }
  if (record.work != 0) count_run(record);
  if (record.kind == WorkKind::kernel && record.detail != 0)
    process_.shapes.count(account_, record);
  events_.write(record);
  busy_.add_work(record);
}

// Returns until when work is complete, now that the graphs still open are left out.
uint64_t WaitTracker::take_finished_graphs(uint64_t complete_until_ns) {
  constexpr uint64_t launch_patience_ns = 1'000'000'000;
  const bool overfull = open_graphs_.size() > max_submissions;
  uint64_t first_open_ns = UINT64_MAX;
  std::erase_if(open_graphs_, [&](const auto& entry) {
    // A graph can finish before its launch returns. If the launch never shows, it was overwritten,
    // or outside the window.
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

// With no room to name the work, the wait goes to the work that has no name.
void WaitTracker::add_culprit(CallId call, const Blame& blame) {
  const auto block_of = [&](Ref work, Need need) {
    return account_.collected<CulpritBlock>({call, work}, need, [&](auto& fresh) {
      fresh.call = call;
      fresh.work = work;
    });
  };
  CulpritBlock* block = nullptr;
  if (account_.find_collected<CulpritBlock>({call, blame.work}) != nullptr ||
      process_.writer.afford_names(mention_cost(process_.works.name_of(blame.work)))) {
    block = block_of(blame.work, Need::detail);
  }
  if (block == nullptr) block = block_of(process_.works.unnamed(blame.work), Need::waits);
  if (block == nullptr) return;
  add(block->time_ns, blame.time_ns);
  add(block->calls, 1);
}

void WaitTracker::add_own_cost(const CallEvent& call, uint64_t gpu_ns) {
  auto* block = account_.collected<LiveOwnCostBlock>({call.cell}, Need::detail,
                                                     [&](auto& fresh) { fresh.cell = call.cell; });
  if (block == nullptr) return;
  add(block->gpu_ns, gpu_ns);
  block->latency.record(call.duration_ns - gpu_ns);
}

Stalls WaitTracker::take_stalls(const CallEvent& call, const SiteBlock* site) {
  auto [stalls, paging_setup_ns] = stalls_.take(call);
  if (site != nullptr && site->cause == Cause::startup) {
    add_shared(account_.header().tracer_startup_ns, std::exchange(stalls.tracer_ns, 0));
  }
  stalls.tracer_ns += paging_setup_ns;
  return stalls;
}

void WaitTracker::settle(const CallEvent& call) {
  // A sync's waiting is no surprise, and is kept for the call alone.
  SiteBlock* site =
      call.site != 0 && !is_sync(call.scope) ? &process_.writer.at<SiteBlock>(call.site) : nullptr;
  const Stalls stalls = take_stalls(call, site);
  const uint64_t loading_ns = stalls.loading_ns();
  if (!can_have_waited(call) && stalls.total_ns() == 0) return;
  // Loading code can wait for the GPU too, and is then the cause.
  const Wait wait = 2 * loading_ns < call.duration_ns || loading_ns == 0
                        ? attribute_wait(call, finished_, process_.devices.links())
                        : Wait{};
  const bool blocked = wait.wait_ns > 0 && 2 * wait.wait_ns >= call.duration_ns;
  const Blame top = wait.blame.empty() ? Blame{} : wait.blame.front();
  if (call.cell != 0) add_own_cost(call, wait.gpu_ns());
  if (site != nullptr) {
    add(site->wait_ns, wait.wait_ns);
    add_stalls(site->stalls, stalls);
    if (stalls.queue_ns > 0) add(site->queue_calls, 1);
    if (blocked) add(site->blocked_wait_ns, wait.wait_ns);
    if (blocked) vote(*site, top);
  }

  auto* block = account_.collected<CallWaitsBlock>({call.call}, Need::waits,
                                                   [&](auto& fresh) { fresh.call = call.call; });
  if (block == nullptr) return add_shared(account_.losses().unattributed, 1);
  add(block->wait_ns, wait.wait_ns);
  add_stalls(block->stalls, stalls);
  if (const auto slot = keep_if_slow(block->slowest, {call.start_ns, call.duration_ns, wait.wait_ns,
                                                      top.time_ns, top.work, call.correlation})) {
    publish_words(&block->slow_stalls[*slot], stalls);
  }
  if (!blocked) return;
  add(block->blocked_total_ns, call.duration_ns);
  add(block->blocked_wait_ns, wait.wait_ns);
  add(block->blocked_calls, 1);
  for (const Blame& blame : wait.blame) add_culprit(call.call, blame);
}

void WaitTracker::prune(uint64_t needed_from_ns, uint64_t complete_until_ns) {
  for (const CallEvent& call : pending_) needed_from_ns = std::min(needed_from_ns, call.start_ns);
  stalls_.forget_before(needed_from_ns - std::min(needed_from_ns, margin_ns));
  auto keep = std::partition_point(finished_.begin(), finished_.end(), [&](const auto& work) {
    return work.end_ns + margin_ns < needed_from_ns;
  });
  if (finished_.end() - keep > static_cast<ptrdiff_t>(max_finished)) {
    keep = finished_.end() - max_finished;
    // A call that began before the oldest record kept may have waited for one that is not.
    const uint64_t lost = std::erase_if(pending_, [&](const CallEvent& call) {
      return can_have_waited(call) && call.end_ns() < keep->end_ns;
    });
    add_shared(account_.losses().unattributed, lost);
  }
  finished_.erase(finished_.begin(), keep);
  std::erase_if(submissions_,
                [&](const auto& entry) { return entry.second.returned_ns < complete_until_ns; });
  if (submissions_.size() > max_submissions) submissions_.clear();
}

void WaitTracker::advance(const GpuRecords& batch) {
  process_.writer.check_file();
  process_.writer.prepare_pages();
  // Asked before the ring is read: a call that ends in between is then found in the ring.
  const uint64_t polled_ns = now_ns();
  const std::vector<OpenCall> open_calls = process_.threads.open_calls();
  uint64_t needed_from_ns = polled_ns;
  for (const OpenCall& call : open_calls) needed_from_ns = std::min(needed_from_ns, call.start_ns);
  const uint64_t missed =
      tail_.poll(Overloaded{[&](const CallEvent& call, uint32_t tid) {
                              take_call(call);
                              budget_.add(call, tid);
                            },
                            [&](const SampleEvent& sample, uint32_t) { budget_.add(sample); },
                            [&](const RangeEvent& range, uint32_t) { budget_.add(range); }});
  add_shared(account_.losses().unattributed, missed);

  const auto ordered = static_cast<ptrdiff_t>(finished_.size());
  for (const GpuEvent& record : batch.work) {
    if (has_usdt_listener() && record.work != 0 &&
        process_.writer.at<WorkBlock>(record.work).kind == WorkKind::kernel) {
      announce_kernel(record, process_.works.name_of(record.work));
    }
    if (record.kind != WorkKind::graph) {
      take_record(record);
      continue;
    }
    if (record.detail != 0 && is_counted(record)) process_.shapes.count(account_, record);
    graph_shares_.add_node(record);
    GpuEvent& graph = open_graphs_.try_emplace(record.correlation, record).first->second;
    graph.start_ns = std::min(graph.start_ns, record.start_ns);
    graph.end_ns = std::max(graph.end_ns, record.end_ns);
  }
  const uint64_t complete_until_ns = take_finished_graphs(batch.complete_until_ns);
  busy_.advance(complete_until_ns);
  paging_.advance(batch.paging, complete_until_ns);
  for (const PagingEvent& record : batch.paging) {
    if (process_.window.contained(record.start_ns)) events_.write(record);
  }
  stalls_.add(batch.stalls);
  for (const StallRecord& stall : batch.stalls) budget_.add(stall);
  order_by(finished_.begin() + ordered, finished_.end(), &FinishedWork::end_ns);
  std::inplace_merge(finished_.begin(), finished_.begin() + ordered, finished_.end(),
                     [](const auto& a, const auto& b) { return a.end_ns < b.end_ns; });

  // Calls that are judged early, to bound memory, may show less waiting than they had.
  size_t excess = pending_.size() > max_pending ? pending_.size() - max_pending : 0;
  std::erase_if(pending_, [&](const CallEvent& call) {
    const bool ready = call.end_ns() <= complete_until_ns;
    if (!ready && excess == 0) return false;
    if (!ready && can_have_waited(call)) add_shared(account_.losses().unattributed, 1);
    if (excess > 0) --excess;
    settle(call);
    return true;
  });
  prune(needed_from_ns, complete_until_ns);
  budget_.advance(complete_until_ns, open_calls,
                  std::min({polled_ns, batch.stopped_ns, process_.coverage.closed_ns.load()}));
  process_.coverage.complete_until_ns = std::min(complete_until_ns, polled_ns);
}

}  // namespace cutrace
