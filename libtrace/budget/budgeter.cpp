#include "budget/budgeter.hpp"

#include <utility>

#include "support/ordering.hpp"

namespace cutrace {
namespace {

// A gap is blamed on the thread that ends it. One that is still open after this long is blamed on
// the last to submit, so that a program that is stuck, or is then killed, has its answer too.
constexpr uint64_t gap_patience_ns = 500'000'000;

constexpr size_t max_pending = size_t{1} << 18;
// More than a GPU can run at once.
constexpr size_t max_running = 256;
constexpr size_t max_starts = 64;
constexpr size_t many_stacks = 256;

}  // namespace

Budgeter::Budgeter(BudgetOptions options)
    : options_(std::move(options)), steps_(rows_, options_.names, options_.is_limited) {}

void Budgeter::add(const HostCall& call, uint32_t tid) { new_calls_.emplace_back(call, tid); }

void Budgeter::add(DeviceWork work) {
  if (work.end_ns < work.start_ns || work.device > no_device) return;
  devices_[work.device].waiting.push_back({std::move(work)});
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
  size_t pending = blame_.size() + new_calls_.size() + ranges_.size();
  for (const auto& [id, device] : devices_) {
    for (const Waiting& work : device.waiting) pending += 1 + work.shares.size() / 2;
  }
  return pending > 2 * max_pending;
}

void Budgeter::take_calls() {
  order_by(new_calls_.begin(), new_calls_.end(),
           [](const auto& one) { return one.first.start_ns; });
  for (const auto& [call, tid] : new_calls_) {
    blame_.thread(tid).add(call);
    first_call_ns_ = std::min(first_call_ns_, call.start_ns);
    if (call.starts_cuda && cuda_started_ns_.size() < max_starts)
      cuda_started_ns_.push_back(call.end_ns);
    submissions_.add(call, tid);
  }
  new_calls_.clear();
  blame_.put_in_order();
  submissions_.put_in_order();
}

void Budgeter::join_work() {
  for (auto& [id, device] : devices_) {
    order_by(device.waiting.begin(), device.waiting.end(), &Waiting::start_ns);
    for (Waiting& work : device.waiting) {
      if (work.submission) continue;
      work.submission = submissions_.claim(work.correlation);
      if (work.submission && options_.follows_work && work.is_wanted) {
        count_span({std::min(work.submission->call.start_ns, work.start_ns), work.end_ns});
      }
    }
  }
}

// Where CUDA's start-up ended, which is known once there is work.
bool Budgeter::begin() {
  if (has_begun_ || devices_.empty()) return has_begun_;
  uint64_t first_work_ns = UINT64_MAX;
  for (const auto& [id, device] : devices_) {
    first_work_ns = std::min(first_work_ns, device.waiting.front().start_ns);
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

uint64_t Budgeter::reachable(uint64_t until_ns, bool is_last) const {
  uint64_t reached_ns = until_ns, worked_until_ns = 0;
  for (const auto& [id, device] : devices_) {
    uint64_t known_ns = device.idle_from_ns;
    for (const Running& work : device.running) known_ns = std::max(known_ns, work.end_ns);
    for (const Waiting& work : device.waiting) known_ns = std::max(known_ns, work.end_ns);
    worked_until_ns = std::max(worked_until_ns, known_ns);
    if (!is_last && known_ns < until_ns && until_ns - known_ns < gap_patience_ns) {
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
  uint64_t end_ns = UINT64_MAX;
  for (const auto& [id, device] : devices_) {
    size_t slices = 0;
    for (const Waiting& work : device.waiting) {
      if ((slices += 1 + work.shares.size()) < slices_in_stage || work.start_ns <= now_ns_)
        continue;
      end_ns = std::min(end_ns, work.start_ns);
      break;
    }
  }
  return end_ns;
}

void Budgeter::forget_submissions(uint64_t until_ns) {
  const std::vector<HostCall> lost = submissions_.forget_before(until_ns);
  for (auto& [id, device] : devices_) {
    for (const HostCall& call : lost) {
      if (may_be_same(id, call.device) && device.lost.size() < max_pending)
        device.lost.push_back(call.end_ns);
    }
    order_by(device.lost.begin(), device.lost.end());
  }
}

uint64_t Budgeter::site_of(StackRef stack, const DeviceWork& work) {
  const auto [known, is_new] = identities_.try_emplace(stack);
  if (is_new) known->second = identity_of(options_.stacks(stack));
  return known->second + (uint64_t{work.work} << 8 | work.device);
}

uint32_t Budgeter::row_of(BudgetKey key) {
  key.range = steps_.range_in_rows(key.range);
  return rows_.number_of(key);
}

// `run` and `idle` are never given time that is partly in a span.
void Budgeter::give(Slice slice) {
  rows_[slice.row].count += slice.count;
  rows_[slice.row].time_ns += slice.time_ns;
  counted_ = {std::min(counted_.from_ns, slice.start_ns), std::max(counted_.to_ns, slice.end_ns)};
  Slice* last = slices_.empty() ? nullptr : &slices_.back();
  if (last != nullptr && last->row == slice.row && last->end_ns == slice.start_ns &&
      slice.count == 0) {
    last->end_ns = slice.end_ns;
    last->time_ns += slice.time_ns;
  } else {
    slices_.push_back(slice);
  }
}

void Budgeter::start(DeviceId id, Device& device, uint64_t time_ns) {
  const Waiting work = std::move(device.waiting.front());
  device.waiting.pop_front();
  const Submission submission = work.submission.value_or(Submission{});
  const HostCall& call = submission.call;
  if (work.submission) device.feeders.fed(submission.tid);
  device.submitted_ns =
      std::max(device.submitted_ns, work.submission ? call.start_ns : work.start_ns);
  const uint64_t end_ns = std::max(work.end_ns, time_ns);
  const bool is_counted = counts(time_ns);
  // Once the tables are full, all new stacks look alike, and would seem to repeat.
  if (is_counted && (call.stack != 0 || identities_.size() < many_stacks)) {
    const uint64_t idle_from_ns = device.running.empty() ? device.idle_from_ns : time_ns;
    started_.push_back({site_of(call.stack, work), std::min(idle_from_ns, time_ns), time_ns, end_ns,
                        submission.follows_wait, work.computes});
  }

  Running running{end_ns, 0, {}};
  const auto add_part = [&](const BudgetKey& key, uint32_t count, uint64_t weight) {
    running.parts.push_back({row_of(key), is_counted ? count : 0, weight});
    running.weight += weight;
  };
  for (const WorkShare& share : work.shares) {
    const bool is_placed = share.stack != 0;
    add_part({is_placed ? share.stack : call.stack, 0,
              is_placed && share.range != 0 ? share.range : call.range, share.work, work.work, id,
              Spent::busy, share.estimated ? uint8_t{BudgetKey::estimated} : uint8_t{0}},
             share.count, std::clamp<uint64_t>(share.weight, 1, UINT64_MAX >> 20));
  }
  if (running.parts.empty())
    add_part({call.stack, 0, call.range, work.work, 0, id, Spent::busy}, 1, 1);
  if (device.running.size() < max_running) {
    device.running.push_back(std::move(running));
  } else {
    device.running.back().end_ns = std::max(device.running.back().end_ns, end_ns);
  }
}

// Work that overlaps shares the time equally.
void Budgeter::run(Device& device, uint64_t from_ns, uint64_t to_ns) {
  const uint64_t length_ns = to_ns - from_ns, sharers = device.running.size();
  for (size_t i = 0; i < sharers; ++i) {
    Running& work = device.running[i];
    const uint64_t own_ns = length_ns / sharers + (i < length_ns % sharers ? 1 : 0);
    uint64_t weight = 0, given_ns = 0;
    for (Running::Part& part : work.parts) {
      const uint64_t due_ns = portion(own_ns, weight += part.weight, work.weight);
      if (due_ns == given_ns && part.count == 0) continue;
      give({from_ns, to_ns, due_ns - given_ns, part.row, std::exchange(part.count, 0)});
      given_ns = due_ns;
    }
  }
}

void Budgeter::idle(DeviceId id, Device& device, uint64_t from_ns, uint64_t to_ns) {
  const auto add = [&](const Doing& doing) {
    if (doing.from_ns >= doing.to_ns) return;
    const BudgetKey key{doing.stack, doing.after, doing.range, 0, 0, id, doing.spent};
    give({doing.from_ns, doing.to_ns, doing.to_ns - doing.from_ns, row_of(key)});
  };
  // Work that left no record may have been running.
  while (!device.lost.empty() && device.lost.front() <= device.submitted_ns)
    device.lost.pop_front();
  const uint64_t known_ns =
      device.lost.empty() ? to_ns : std::clamp(device.lost.front(), from_ns, to_ns);

  const Waiting* next = device.waiting.empty() ? nullptr : &device.waiting.front();
  const Submission* submission = next != nullptr && next->submission ? &*next->submission : nullptr;
  const uint64_t queued_ns =
      submission != nullptr ? std::clamp(submission->call.end_ns, from_ns, known_ns) : known_ns;
  const uint32_t tid = submission != nullptr ? submission->tid : device.feeders.latest();
  if (from_ns < queued_ns) {
    for (const Doing& doing : blame_.explain(tid, device.feeders, from_ns, queued_ns)) add(doing);
  }
  if (submission != nullptr) {
    add({queued_ns, known_ns, Spent::queued, 0, submission->call.stack, 0, submission->call.range});
  }
  add({known_ns, to_ns, Spent::unexplained});
}

void Budgeter::sweep(DeviceId id, Device& device, uint64_t until_ns) {
  for (uint64_t time_ns = now_ns_; time_ns < until_ns;) {
    while (!device.waiting.empty() && device.waiting.front().start_ns <= time_ns)
      start(id, device, time_ns);
    uint64_t next_ns = until_ns;
    if (!device.waiting.empty()) next_ns = std::min(next_ns, device.waiting.front().start_ns);
    for (const Running& work : device.running) next_ns = std::min(next_ns, work.end_ns);
    next_ns = std::min(next_ns, spans_.change_after(time_ns));
    if (counts(time_ns)) {
      device.running.empty() ? idle(id, device, time_ns, next_ns) : run(device, time_ns, next_ns);
    }
    time_ns = next_ns;
    if (std::erase_if(device.running, [&](const Running& work) { return work.end_ns <= time_ns; }) >
        0) {
      device.idle_from_ns = time_ns;
    }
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
  take_calls();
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
