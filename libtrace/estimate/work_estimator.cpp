#include "estimate/work_estimator.hpp"

#include "support/ordering.hpp"

namespace cutrace {
namespace {

// From a call's return to the start of its work in an idle stream, and what a copy takes to
// hand its bytes over. Both are as an H200 shows them.
constexpr uint64_t starting_ns = 2000, ending_copy_ns = 2500;

// A call that had nothing to wait for can take this much longer than usual.
constexpr uint64_t least_wait_ns = 6000;

// The work of a call that blocks begins within this time.
constexpr uint64_t submitting_kernel_ns = 6000, submitting_copy_ns = 12'000;

// The driver copies less pageable memory than this aside, and returns without waiting.
constexpr uint64_t most_staged_bytes = uint64_t{4} << 20;

// Work that nothing has proved to be over is taken to be, this long after it should have been.
constexpr uint64_t proof_patience_ns = 500'000'000;

// A thread that had no core so lately may lose it again inside a call, where it is not sampled.
constexpr uint64_t starving_ns = 500'000'000;

constexpr size_t max_known_threads = 4096;

// With more, a sync of one does not look at the others.
constexpr size_t many_streams = 64;

bool blocks(const TimedCall& call, const KnownSite& site) {
  if (call.drains != Drains::nothing) return true;
  return site.block->cause == Cause::pageable &&
         (site.work.direction == CopyDirection::device_to_host ||
          site.mean_bytes() >= most_staged_bytes);
}

}  // namespace

void WorkEstimator::add(const ProbeEvent& timed) {
  if (!timed.is_sound() || timed.end_ns < timed.start_ns) return;
  sites_.learn(timed);
  if (!queue_of(timed.device, timed.stream).settle(timed)) {
    timed_[{timed.start_ns, timed.thread}] = timed;
  }
}

void WorkEstimator::add(const SampleEvent& sample) {
  if (sample.state != Spent::cpu_starved) return;
  if (starved_ns_.size() > max_known_threads) starved_ns_.clear();
  starved_ns_[sample.thread] = sample.end_ns;
}

// For a call that returns `own_ns` after the work that it waits for.
StreamQueue::Proof WorkEstimator::proof_by(const TimedCall& call, uint64_t own_ns) const {
  if (call.duration_ns < own_ns + own_ns / 2 + least_wait_ns) return {call.end_ns()};
  const auto starved = starved_ns_.find(call.tid);
  return {call.end_ns() - own_ns, call.duration_ns - own_ns,
          starved != starved_ns_.end() && minus(call.start_ns, starved->second) < starving_ns};
}

StreamQueue& WorkEstimator::queue_of(DeviceId device, StreamKey stream) {
  return queues_.try_emplace({device, stream}, device, stream, estimate_.work).first->second;
}

uint64_t WorkEstimator::end_of_others(DeviceId device, const StreamQueue& own) const {
  if (queues_.size() > many_streams) return 0;
  uint64_t end_ns = 0;
  for (const auto& [key, queue] : queues_) {
    if (key.first == device && &queue != &own) end_ns = std::max(end_ns, queue.end_ns());
  }
  return end_ns;
}

void WorkEstimator::submit(TimedCall& call, Category category, StreamKey stream) {
  if (call.submits) call.site = sites_.with_line(call);
  KnownSite* site = sites_.at(call.site);
  if (!call.submits && site == nullptr) return;
  if (++correlation_ == 0) ++correlation_;
  call.correlation = correlation_;

  const bool is_inside = call.submits ? lookups_.launches_block : blocks(call, *site);
  const uint64_t submitting_ns = call.submits ? submitting_kernel_ns : submitting_copy_ns;
  const uint64_t ready_ns =
      is_inside ? call.start_ns + std::min<uint64_t>(call.duration_ns / 2, submitting_ns)
                : work_ready_ns(category, call.start_ns, call.end_ns()) + starting_ns;
  StreamQueue& queue = queue_of(call.device, stream);
  queue.push({call.start_ns, is_inside ? call.start_ns : call.end_ns(), ready_ns, site, call.site,
              call.submits ? call.subject : site->block->subject, call.correlation, call.tid,
              end_of_others(call.device, queue)});
  if (!timed_.empty() && timed_.begin()->first.first <= call.start_ns) {
    const auto timed = timed_.extract({call.start_ns, call.tid});
    if (!timed.empty() && !(is_inside && call.submits)) queue.settle(timed.mapped());
  }
  if (!is_inside) return;
  StreamQueue::Proof proof =
      proof_by(call, OwnCosts::usual_ns + (call.submits ? 0 : ending_copy_ns));
  // A first launch may have spent its time on loading.
  if (site != nullptr && site->block->cause == Cause::first_launch) proof.waited_ns = 0;
  queue.settle(call.start_ns, proof);
}

// A sync that has waited returns just after the last work that it waited for. A free goes on with
// its own, and a query has not waited at all.
void WorkEstimator::prove(const TimedCall& call, Category category, StreamKey stream) {
  const bool is_of_stream = call.drains == Drains::stream;
  if (queues_.size() > many_streams) {
    const auto own = queues_.find({call.device, stream});
    const bool can_wait = category == Category::sync;
    if (is_of_stream && own != queues_.end())
      own->second.settle(call.start_ns, can_wait ? proof_by(call, own_costs_.at(call.site))
                                                 : StreamQueue::Proof{call.end_ns()});
    if (is_of_stream) return;
    std::erase_if(queues_, [](const auto& one) { return one.second.is_empty(); });
  }
  StreamQueue* last = nullptr;
  std::vector<StreamQueue*> proven;
  for (auto& [key, queue] : queues_) {
    if (call.drains != Drains::any && !may_be_same(key.first, call.device)) continue;
    if (last == nullptr || queue.end_ns() > last->end_ns()) last = &queue;
    if (!is_of_stream || key.second == stream) proven.push_back(&queue);
  }
  const SiteBlock* site = category == Category::free ? lookups_.site(call.site) : nullptr;
  const bool is_held = site != nullptr && site->cause == Cause::behind_launches;
  for (StreamQueue* queue : proven) {
    const bool is_awaited = queue == last && category == Category::sync;
    if (const std::optional<uint64_t> slack_ns = queue->slack_of_end(); is_awaited && slack_ns) {
      own_costs_.add(call.site, minus(call.end_ns(), call.start_ns),
                     minus(call.end_ns(), queue->end_ns()), *slack_ns);
    }
    const bool may_have_waited = is_awaited || (queue == last && is_held && queue->has_guess());
    queue->settle(call.start_ns, may_have_waited ? proof_by(call, own_costs_.at(call.site))
                                                 : StreamQueue::Proof{call.end_ns()});
  }
}

void WorkEstimator::take(TimedCall call) {
  call.correlation = 0;
  const Category category = lookups_.category(call.call);
  const bool may_submit = call.submits || category == Category::copy;
  // An event says nothing of which work it follows.
  const bool is_of_event = call.scope == WaitScope::sync_event ||
                           (call.scope == WaitScope::never && call.drains != Drains::stream);
  if (call.result() == 0 && may_submit) {
    if (last_streams_.size() > max_known_threads) last_streams_.clear();
    StreamKey& stream = last_streams_[call.tid];
    if (call.stream() != 0) stream = call.stream();
    submit(call, category, stream);
  } else if (call.result() == 0 && call.drains != Drains::nothing && !is_of_event &&
             !(call.scope == WaitScope::sync_stream && call.drains == Drains::any)) {
    prove(call, category, call.stream());
  }
  estimate_.calls.push_back(call);
}

const Estimate& WorkEstimator::advance(uint64_t known_ns, uint64_t waiting_since_ns) {
  estimate_.calls.clear();
  estimate_.work.erase(estimate_.work.begin(),
                       estimate_.work.begin() + static_cast<ptrdiff_t>(given_));
  order_by(calls_.begin(), calls_.end(), &TimedCall::end_ns);
  auto call = calls_.begin();
  for (; call != calls_.end() && call->end_ns() <= known_ns; ++call) take(*call);
  calls_.erase(calls_.begin(), call);

  estimate_.complete_until_ns = known_ns;
  for (const TimedCall& later : calls_) {
    waiting_since_ns = std::min(waiting_since_ns, later.start_ns);
    estimate_.complete_until_ns = std::min(estimate_.complete_until_ns, later.start_ns);
  }
  const uint64_t old_ns = known_ns == UINT64_MAX
                              ? known_ns
                              : minus(std::min(known_ns, waiting_since_ns), proof_patience_ns);
  for (auto& [key, queue] : queues_) {
    queue.settle_old(old_ns);
    estimate_.complete_until_ns = std::min(estimate_.complete_until_ns, queue.first_called_ns());
  }
  std::erase_if(queues_,
                [&](auto& one) { return one.second.is_empty() && one.second.end_ns() < old_ns; });
  timed_.erase(timed_.begin(), timed_.lower_bound({old_ns, 0}));
  given_ = estimate_.work.size();
  return estimate_;
}

}  // namespace cutrace
