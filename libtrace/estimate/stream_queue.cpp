#include "estimate/stream_queue.hpp"

#include <cmath>

namespace cutrace {
namespace {

// From one piece of work to the next that is queued, as an H200 shows it. A copy to or from the
// host runs on another engine, and the first of a series takes longer to begin.
constexpr double between_work_ns = 1200, before_transfer_ns = 5000;

// Work that ran shorter than expected keeps this much.
constexpr double least_part = 0.05;

// A shorter hold-up says nothing about which stream caused it.
constexpr uint64_t least_hold_up_ns = 20'000;

// Work that was never timed gets all of the time that is missing around it.
constexpr double guess_weight = 1e16;

// Work may always have run this many standard deviations too long. For more, the wait for it must
// have been long too: that far longer work ended just as a short wait began is less likely than
// that the wait was none.
constexpr double small_surprise = 4, missing_per_wait = 10;

// No proof is more exact than this.
constexpr double proof_error_ns = 4000;

// Work that was never timed may have filled a longer gap after it, which is then unexplained.
constexpr double harmless_gap_ns = 50'000;

constexpr size_t max_queued = 32'768;

Expected expected_of(const QueuedWork& work) {
  if (work.timed) return *work.timed;
  return work.site != nullptr ? work.site->expected() : never_timed;
}

bool is_transfer(const QueuedWork& work) {
  return work.site != nullptr && (work.site->work.direction == CopyDirection::host_to_device ||
                                  work.site->work.direction == CopyDirection::device_to_host);
}

double gap_before(const QueuedWork& work) {
  return work.begins_transfers ? before_transfer_ns : between_work_ns;
}

uint64_t ready_at(const QueuedWork& work) {
  const bool follows = work.site != nullptr && work.site->follows_other_streams();
  return follows ? std::max(work.ready_ns, work.others_end_ns) : work.ready_ns;
}

uint64_t end_after(uint64_t free_ns, const QueuedWork& work) {
  return std::max(ready_at(work), free_ns + static_cast<uint64_t>(gap_before(work))) +
         static_cast<uint64_t>(expected_of(work).mean);
}

// Whether timed work began only as the other streams' earlier work was to end. The legacy stream
// has that effect, and so can a wait for an event.
bool learn_order(const QueuedWork& work, const ProbeEvent& timed) {
  if (work.site == nullptr || work.others_end_ns == 0) return false;
  const uint64_t leeway_ns = (work.others_end_ns - work.ready_ns) / 4;
  const bool follows = timed.reached_ns + leeway_ns >= work.others_end_ns &&
                       timed.reached_ns <= work.others_end_ns + leeway_ns;
  work.site->note_order(follows);
  return follows;
}

}  // namespace

void StreamQueue::push(QueuedWork work) {
  work.begins_transfers = !std::exchange(was_transfer_, is_transfer(work)) && is_transfer(work);
  if (work.others_end_ns < std::max(end_ns_, work.ready_ns) + least_hold_up_ns) {
    work.others_end_ns = 0;
  }
  queue_.push_back(work);
  slack_of_end_.reset();
  end_ns_ = end_after(end_ns_, work);
}

bool StreamQueue::has_guess() const {
  return std::ranges::any_of(queue_, [](auto& work) { return expected_of(work).is_guess; });
}

void StreamQueue::expect_anew() {
  end_ns_ = free_ns_;
  for (const QueuedWork& work : queue_) end_ns_ = end_after(end_ns_, work);
}

double StreamQueue::run_in_order() {
  double free = 0;
  for (Fitted& work : fitted_) {
    work.start = std::max(work.ready, free + work.gap);
    free = work.end = work.start + work.length;
  }
  return free;
}

// Some last pieces ran back to back, and longer than expected. It takes those for which that is the
// least surprising, and gives most to the least certain of them.
void StreamQueue::lengthen_to(double end, const Proof& proof) {
  double length = 0, variance = 0, weight = 0, least_surprise = INFINITY, least_missing = 0,
         step = 0;
  size_t first = fitted_.size();
  const auto weight_of = [](const Fitted& work) {
    return work.is_guess ? guess_weight : work.spread * work.spread;
  };
  for (size_t i = fitted_.size(); i-- > 0;) {
    const Fitted& work = fitted_[i];
    length += work.length + (i + 1 < fitted_.size() ? fitted_[i + 1].gap : 0);
    variance += work.spread * work.spread;
    weight += weight_of(work);
    const double missing = end - work.start - length, surprise = missing / std::sqrt(variance);
    if (surprise >= least_surprise) continue;
    least_surprise = surprise;
    least_missing = missing;
    step = missing / weight;
    first = i;
  }
  const std::span last = std::span(fitted_).subspan(first);
  // Of work that was never timed, even a late return is the best that is known.
  const bool is_doubted = proof.may_be_late && std::ranges::none_of(last, &Fitted::is_guess);
  const double explained = is_doubted ? 0 : missing_per_wait * static_cast<double>(proof.waited_ns);
  if (least_surprise > small_surprise && least_missing > explained) return;
  for (Fitted& work : last) work.length += step * weight_of(work);
  if (run_in_order() > end + 1) shorten_to(end);
}

// The last pieces that ran back to back shrink, as do the gaps between them. The least certain give
// most, and what one has not got is taken from the rest.
void StreamQueue::shorten_to(double end) {
  size_t first = fitted_.size() - 1;
  while (first > 0 &&
         (fitted_[first].start > fitted_[first].ready || fitted_[first].ready >= end)) {
    --first;
  }
  const std::span last = std::span(fitted_).subspan(first);
  struct Part {
    double *time, spread, spare;
  };
  std::vector<Part> parts;
  double excess = last.back().end - end, spread = 0;
  for (Fitted& work : last) {
    parts.push_back({&work.length, work.spread, work.length * (1 - least_part)});
    if (&work != last.data()) parts.push_back({&work.gap, work.gap, work.gap});
  }
  std::erase_if(parts, [](const Part& part) { return part.spare <= 0; });
  std::ranges::sort(parts, {}, [](const Part& part) { return part.spare / part.spread; });
  for (const Part& part : parts) spread += part.spread;
  for (const Part& part : parts) {
    const double taken = std::clamp(excess * part.spread / spread, 0.0, part.spare);
    *part.time -= taken;
    excess -= taken;
    spread = std::max(spread - part.spread, 1.0);
  }
  run_in_order();
  for (size_t i = fitted_.size(); i-- > 0 && fitted_[i].end > end;) {
    fitted_[i].end = end;
    end = fitted_[i].start = std::min(fitted_[i].start, std::max(end - fitted_[i].length / 2, 0.0));
  }
}

void StreamQueue::give(const QueuedWork& work, uint64_t start_ns, uint64_t end_ns) {
  GpuEvent& run = out_.emplace_back();
  run.device = device_;
  run.correlation = work.correlation;
  run.start_ns = std::max(start_ns, work.called_ns);
  run.end_ns = std::max(end_ns, run.start_ns);
  run.work = work.work;
  run.stream = stream_;
  run.site = work.site_ref;
  if (work.site == nullptr) return;
  run.kind = std::min(work.site->work.kind, WorkKind::memset);
  if (run.kind != WorkKind::copy) return;
  run.bytes = work.site->mean_bytes();
  if (work.site->work.is_pageable != 0) run.from = MemoryPlace::pageable;
}

void StreamQueue::settle_first(size_t count, const Proof& proof) {
  if (count == 0) return;
  const auto since_free = [&](uint64_t time_ns) {
    return static_cast<double>(minus(time_ns, free_ns_));
  };
  fitted_.clear();
  for (size_t i = 0; i < count; ++i) {
    const Expected expected = expected_of(queue_[i]);
    fitted_.push_back({since_free(ready_at(queue_[i])), gap_before(queue_[i]), expected.mean,
                       expected.spread, expected.is_guess});
  }
  const double expected_end = run_in_order(), proven_end = since_free(proof.time_ns);
  if (expected_end > proven_end) {
    shorten_to(proven_end);
  } else if (proof.waited_ns > 0 && expected_end + proof_error_ns < proven_end) {
    lengthen_to(proven_end, proof);
  }

  const auto on_clock = [&](double time) {
    return free_ns_ + static_cast<uint64_t>(std::min(time, 1e18));
  };
  const double next = count < queue_.size() ? since_free(queue_[count].ready_ns) : INFINITY;
  for (size_t i = 0; i < count; ++i) {
    const Fitted& work = fitted_[i];
    const double until = i + 1 < count ? fitted_[i + 1].start : std::min(next, proven_end);
    if (work.is_guess && until > work.end + harmless_gap_ns) continue;
    give(queue_[i], on_clock(work.start), on_clock(work.end));
  }
  free_ns_ = on_clock(fitted_.back().end);
  queue_.erase(queue_.begin(), queue_.begin() + static_cast<ptrdiff_t>(count));
  slack_of_end_.reset();
}

void StreamQueue::settle(uint64_t returned_by_ns, const Proof& proof) {
  size_t count = 0;
  while (count < queue_.size() && queue_[count].returned_ns <= returned_by_ns) ++count;
  slack_of_end_.reset();
  if (count == 0) return;
  settle_first(count, proof);
  expect_anew();
}

bool StreamQueue::settle(const ProbeEvent& timed) {
  const auto own = std::ranges::find_if(queue_, [&](const QueuedWork& work) {
    return work.called_ns == timed.start_ns && work.tid == timed.thread;
  });
  if (own == queue_.end()) return false;
  const uint64_t start_ns = timed.end_ns - timed.ran_ns;
  const bool is_held_by_others = learn_order(*own, timed);
  // After a slow call, its work may have begun long after the stream was free.
  const bool follows = start_ns < timed.reached_ns + 2 * static_cast<uint64_t>(proof_error_ns);
  const uint64_t free_ns =
      follows ? minus(start_ns, static_cast<uint64_t>(between_work_ns)) : timed.reached_ns;
  settle_first(static_cast<size_t>(own - queue_.begin()),
               {free_ns, is_held_by_others ? 0 : timed.queued_ns});
  const bool is_last = queue_.size() == 1;
  QueuedWork& work = queue_.front();
  const auto slack = static_cast<double>(timed.slack_ns());
  if (slack > proof_error_ns) {
    // Its end is left to a later proof, which may know better.
    if (timed.slack_ns() < timed.ran_ns)
      work.timed = Expected{static_cast<double>(timed.ran_ns), slack / 2};
    work.ready_ns = start_ns;
    work.others_end_ns = 0;
  } else {
    give(work, std::max(start_ns, std::min(free_ns_, timed.end_ns)), timed.end_ns);
    queue_.pop_front();
    free_ns_ = std::max(free_ns_, timed.end_ns);
  }
  if (is_last) slack_of_end_ = timed.slack_ns();
  expect_anew();
  return true;
}

void StreamQueue::settle_old(uint64_t ended_by_ns) {
  size_t count = 0;
  for (uint64_t end_ns = free_ns_; count < queue_.size(); ++count) {
    end_ns = end_after(end_ns, queue_[count]);
    if (end_ns > ended_by_ns && queue_.size() - count <= max_queued) break;
  }
  settle_first(count, {});
  expect_anew();
}

}  // namespace cutrace
