// The part of the Budgeter that goes through one device's time.
#include <utility>

#include "budget/budgeter.hpp"

namespace cutrace {
namespace {

// More than a GPU can run at once.
constexpr size_t max_running = 256;
constexpr size_t many_stacks = 256;

}  // namespace

uint32_t Budgeter::row_of(BudgetKey key) {
  key.range = steps_.range_in_rows(key.range);
  // Recursion has no end of stacks, and must not use up the rows before the loop has begun.
  if (rows_.is_crowded() && key.spent != Spent::busy && key.after == 0) {
    key.stack = stacks_.first_of_its_line(key.stack);
  }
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

Budgeter::Running Budgeter::running_of(DeviceId id, const Waiting& work, bool is_counted) {
  Running running{work.end_ns, 0, {}};
  if (!spare_parts_.empty()) {
    running.parts = std::move(spare_parts_.back());
    spare_parts_.pop_back();
  }
  const auto add_part = [&](const BudgetKey& key, uint32_t count, uint64_t weight) {
    running.parts.push_back({row_of(key), is_counted ? count : 0, weight});
    running.weight += weight;
  };
  if (!work.has_shares) {
    add_part({work.stack, 0, work.range, work.work, 0, id, Spent::busy}, 1, 1);
    return running;
  }
  const auto shares = shares_.extract(work.correlation);
  waiting_shares_ -= shares.mapped().size();
  for (const WorkShare& share : shares.mapped()) {
    const bool is_placed = share.stack != 0;
    add_part({is_placed ? share.stack : work.stack, 0,
              is_placed && share.range != 0 ? share.range : work.range, share.work, work.work, id,
              Spent::busy, share.estimated ? uint8_t{BudgetKey::estimated} : uint8_t{0}},
             share.count, std::clamp<uint64_t>(share.weight, 1, UINT64_MAX >> 20));
  }
  return running;
}

void Budgeter::start(DeviceId id, Device& device, uint64_t time_ns) {
  Waiting& work = device.work[device.started++];
  if (work.has_call) device.feeders.fed(work.tid);
  device.submitted_ns =
      std::max(device.submitted_ns, work.has_call ? work.returned_ns : work.start_ns);
  const uint64_t end_ns = work.end_ns = std::max(work.end_ns, time_ns);
  const bool is_counted = counts(time_ns);
  // Once the tables are full, all new stacks look alike, and would seem to repeat.
  if (is_counted && (work.stack != 0 || stacks_.identities() < many_stacks)) {
    const bool is_by_stack = !options_.samples_lines || !work.computes;
    const uint64_t site =
        stacks_.identity(is_by_stack ? work.stack : 0) + (uint64_t{work.work} << 8 | id);
    const uint64_t idle_from_ns = device.running.empty() ? device.idle_from_ns : time_ns;
    started_.push_back(
        {site, std::min(idle_from_ns, time_ns), time_ns, end_ns, work.follows_wait, work.computes});
  }
  Running running = running_of(id, work, is_counted);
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

  const Waiting next = device.waiting().empty() ? Waiting{} : device.waiting().front();
  const uint64_t queued_ns =
      next.has_call ? std::clamp(next.returned_ns, from_ns, known_ns) : known_ns;
  const uint32_t tid = next.has_call ? next.tid : device.feeders.latest();
  if (from_ns < queued_ns) {
    for (const Doing& doing : blame_.explain(tid, device.feeders, from_ns, queued_ns)) add(doing);
  }
  add({queued_ns, known_ns, Spent::queued, 0, next.stack, 0, next.range});
  if (known_ns == to_ns) return;
  const BudgetKey unseen{.device = id, .flags = BudgetKey::may_be_busy};
  give({known_ns, to_ns, to_ns - known_ns, row_of(unseen)});
}

void Budgeter::sweep(DeviceId id, Device& device, uint64_t until_ns) {
  for (uint64_t time_ns = now_ns_; time_ns < until_ns;) {
    while (device.next_start_ns() <= time_ns) start(id, device, time_ns);
    uint64_t next_ns = std::min(until_ns, device.next_start_ns());
    for (const Running& work : device.running) next_ns = std::min(next_ns, work.end_ns);
    next_ns = std::min(next_ns, spans_.change_after(time_ns));
    if (counts(time_ns)) {
      device.running.empty() ? idle(id, device, time_ns, next_ns) : run(device, time_ns, next_ns);
    }
    time_ns = next_ns;
    for (size_t i = device.running.size(); i-- > 0;) {
      if (device.running[i].end_ns > time_ns) continue;
      std::swap(device.running[i], device.running.back());
      spare_parts_.push_back(std::move(device.running.back().parts));
      spare_parts_.back().clear();
      device.running.pop_back();
      device.idle_from_ns = time_ns;
    }
  }
}

}  // namespace cutrace
