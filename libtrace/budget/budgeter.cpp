#include "budget/budgeter.hpp"

#include <utility>

#include "support/ordering.hpp"

namespace cutrace {
namespace {

// A gap is blamed on the thread that ends it. One that is still open is blamed on the last to
// submit, so that a program that is stuck, or is then killed, has its answer too. That waits longer
// if it matters which thread it will be.
constexpr uint64_t gap_patience_ns = 500'000'000, unclear_gap_patience_ns = 30'000'000'000;

constexpr size_t max_pending = size_t{1} << 18;
constexpr size_t max_starts = 64;

}  // namespace

Budgeter::Budgeter(BudgetOptions options)
    : options_(std::move(options)),
      stacks_(options_.stacks, options_.names),
      steps_(rows_, options_.names, options_.is_limited) {}

void Budgeter::add(const HostCall& call, uint32_t tid) {
  blame_.thread(tid).add(call);
  submissions_.add(call, tid);
  first_call_ns_ = std::min(first_call_ns_, call.start_ns);
  if (call.starts_cuda && cuda_started_ns_.size() < max_starts) {
    cuda_started_ns_.push_back(call.end_ns);
  }
}

void Budgeter::add(DeviceWork&& work) {
  if (work.end_ns < work.start_ns || work.device > no_device) return;
  const size_t shares = work.shares.size();
  const bool has_shares =
      shares > 0 && shares_.try_emplace(work.correlation, std::move(work.shares)).second;
  if (has_shares) waiting_shares_ += shares;
  devices_[work.device].work.push_back({.start_ns = work.start_ns,
                                        .end_ns = work.end_ns,
                                        .correlation = work.correlation,
                                        .work = work.work,
                                        .computes = work.computes,
                                        .is_wanted = work.is_wanted,
                                        .has_shares = has_shares});
}

void Budgeter::add(const SampleEvent& sample) {
  if (sample.has(SampleEvent::finalizing))
    finalizing_ns_ = std::min(finalizing_ns_, sample.start_ns);
  if (sample.thread != 0 && sample.is_sound()) blame_.add(sample);
}

void Budgeter::add(const RangeEvent& range) {
  if (range.style != RangeStyle::mark && range.name != 0 && range.start_ns <= range.end_ns) {
    ranges_.push_back(range);
  }
}

void Budgeter::add(uint32_t correlation, const CallStall& stall) {
  if (correlation != 0 && facts().stalls.size() < max_pending)
    facts().stalls.emplace(correlation, stall);
}

bool Budgeter::is_overfull() const {
  size_t pending = blame_.size() + ranges_.size() + waiting_shares_;
  for (const auto& [id, device] : devices_) pending += device.work.size();
  return pending > 2 * max_pending;
}

void Budgeter::join_work() {
  submissions_.put_in_order();
  for (auto& [id, device] : devices_) {
    order_by(device.work.begin(), device.work.end(), &Waiting::start_ns);
    for (Waiting& work : device.work) {
      const auto call = work.has_call ? std::nullopt : submissions_.claim(work.correlation);
      if (!call) continue;
      work.has_call = true;
      work.returned_ns = call->end_ns;
      work.tid = call->tid;
      work.stack = call->stack;
      work.range = call->range;
      work.follows_wait = call->follows_wait;
      if (options_.follows_work && work.is_wanted) {
        count_span({std::min(call->start_ns(), work.start_ns), work.end_ns});
      }
    }
  }
}

// Where CUDA's start-up ended, which is known once there is work.
bool Budgeter::begin() {
  if (has_begun_ || devices_.empty()) return has_begun_;
  uint64_t first_work_ns = UINT64_MAX;
  for (const auto& [id, device] : devices_) {
    first_work_ns = std::min(first_work_ns, device.next_start_ns());
  }
  uint64_t from_ns =
      options_.begins_midway ? first_work_ns : std::min(first_call_ns_, first_work_ns);
  for (const uint64_t started_ns : cuda_started_ns_) {
    if (started_ns <= first_work_ns) from_ns = std::max(from_ns, started_ns);
  }
  now_ns_ = from_ns;
  for (auto& [id, device] : devices_) device.idle_from_ns = from_ns;
  return has_begun_ = true;
}

uint64_t Budgeter::Device::known_until_ns() const {
  uint64_t until_ns = idle_from_ns;
  for (const Running& one : running) until_ns = std::max(until_ns, one.end_ns);
  for (const Waiting& one : waiting())
    until_ns = std::max({until_ns, one.start_ns + 1, one.end_ns});
  return until_ns;
}

uint64_t Budgeter::reachable(uint64_t until_ns, bool is_last) {
  uint64_t reached_ns = until_ns, worked_until_ns = 0;
  for (const auto& [id, device] : devices_) {
    worked_until_ns = std::max(worked_until_ns, device.known_until_ns());
  }
  // Another GPU that goes on working cannot be kept waiting for long.
  const bool can_wait =
      until_ns - std::min(until_ns, worked_until_ns) >= gap_patience_ns && !is_overfull();
  for (const auto& [id, device] : devices_) {
    const uint64_t known_ns = device.known_until_ns();
    if (is_last || known_ns >= until_ns) continue;
    const uint64_t gap_ns = until_ns - known_ns;
    if (gap_ns < gap_patience_ns || !device.waiting().empty() ||
        (can_wait && gap_ns < unclear_gap_patience_ns &&
         !blame_.is_clear(device.feeders, until_ns))) {
      reached_ns = std::min(reached_ns, known_ns);
    }
  }
  if (is_last) reached_ns = std::max(reached_ns, worked_until_ns);
  // Python takes a good part of a second to shut down, which is no line of the program's.
  return std::max(now_ns_, std::min(reached_ns, std::max(finalizing_ns_, worked_until_ns)));
}

// A batch is gone through in stages, so that its slices are never all in memory.
uint64_t Budgeter::end_of_next_stage() const {
  constexpr size_t slices_in_stage = 2048;
  uint64_t end_ns = blame_.after_calls(now_ns_, slices_in_stage);
  for (const auto& [id, device] : devices_) {
    size_t slices = 0;
    for (const Waiting& work : device.waiting()) {
      slices += work.has_shares ? shares_.at(work.correlation).size() : 1;
      if (slices < slices_in_stage || work.start_ns <= now_ns_) continue;
      end_ns = std::min(end_ns, work.start_ns);
      break;
    }
  }
  return end_ns;
}

void Budgeter::forget_submissions(uint64_t until_ns) {
  const std::vector<Submission> lost = submissions_.forget_before(until_ns);
  for (auto& [id, device] : devices_) {
    for (const Submission& call : lost) {
      if (may_be_same(id, call.device) && device.lost.size() < max_pending)
        device.lost.push_back(call.end_ns);
    }
    order_by(device.lost.begin(), device.lost.end());
  }
}

void Budgeter::find_steps() {
  order_by(slices_.begin(), slices_.end(), &Slice::start_ns);
  order_by(started_.begin(), started_.end(), &StartedWork::start_ns);
  for (const Slice& slice : slices_) steps_.add(slice);
  for (const StartedWork& work : started_) steps_.add(work);
  slices_.clear();
  started_.clear();

  auto range = ranges_.begin();
  for (; range != ranges_.end() && range->end_ns <= now_ns_; ++range) {
    if (range->end_ns <= counted_.from_ns || range->start_ns >= counted_.to_ns) continue;
    steps_.add_range(range->name, std::max(range->start_ns, counted_.from_ns), range->end_ns,
                     submissions_.count_before(range->start_ns),
                     submissions_.count_before(range->end_ns));
  }
  ranges_.erase(ranges_.begin(), range);
  steps_.forget_old_history();
}

void Budgeter::advance(uint64_t until_ns, bool is_last) {
  blame_.put_in_order();
  join_work();
  uint64_t needed_from_ns = is_overfull() ? until_ns : 0;
  if (begin()) {
    spans_.merge(now_ns_);
    const uint64_t reached_ns = reachable(until_ns, is_last);
    forget_submissions(is_last ? UINT64_MAX : until_ns);
    order_by(ranges_.begin(), ranges_.end(), &RangeEvent::end_ns);
    while (now_ns_ < reached_ns) {
      const uint64_t next_ns = std::min(reached_ns, end_of_next_stage());
      for (auto& [id, device] : devices_) sweep(id, device, next_ns);
      now_ns_ = next_ns;
      find_steps();
    }
    for (auto& [id, device] : devices_) {
      const auto started = static_cast<ptrdiff_t>(std::exchange(device.started, 0));
      device.work.erase(device.work.begin(), device.work.begin() + started);
    }
    if (is_last) steps_.finish();
    needed_from_ns = std::max(needed_from_ns, now_ns_);
  } else {
    forget_submissions(needed_from_ns);
  }
  std::erase_if(ranges_, [&](const RangeEvent& range) { return range.end_ns < needed_from_ns; });
  blame_.forget_before(needed_from_ns);
}

BudgetTotals Budgeter::totals() const {
  const Loop* loop = steps_.chosen();
  BudgetTotals totals{{}, rows_.all(), loop != nullptr ? &loop->steps() : nullptr};
  std::map<DeviceId, BudgetBlock> devices;
  for (size_t i = 0; i < totals.rows.size(); ++i) {
    BudgetRow& row = totals.rows[i];
    if (row.time_ns == 0) continue;
    GpuTimeBlock& whole = totals.with_warm_up[row.key.device];
    whole.device = row.key.device;
    whole.time_ns[static_cast<size_t>(row.key.spent)] += row.time_ns;
    const BudgetRow warm_up =
        loop != nullptr && options_.has_warm_up ? loop->warm_up(i) : BudgetRow{};
    row.count -= warm_up.count;
    row.time_ns -= warm_up.time_ns;
    BudgetBlock& device = devices[row.key.device];
    device.warm_up_ns += warm_up.time_ns;
    device.time_ns[static_cast<size_t>(row.key.spent)] += row.time_ns;
  }
  for (auto& [id, device] : devices) {
    device.device = id;
    device.from_ns = counted_.from_ns;
    device.until_ns = counted_.to_ns;
    totals.devices.push_back(device);
  }
  return totals;
}

}  // namespace cutrace
