#include "budget/loop.hpp"

#include <numeric>
#include <utility>

#include "budget/inputs.hpp"

namespace cutrace {
namespace {

// How many of the first few steps took more than twice as long as the next few do.
size_t slow_at_front(std::span<const uint64_t> bounds) {
  const size_t count = std::min(bounds.size() - 1, steps_judged_for_warm_up);
  if (count < 2) return 0;
  const auto length = [&](size_t step) { return bounds[step + 1] - bounds[step]; };
  std::vector<uint64_t> later;
  for (size_t step = count / 2; step < count; ++step) later.push_back(length(step));
  std::ranges::sort(later);
  size_t slow = 0;
  while (slow < count / 2 && length(slow) / 2 > later[later.size() / 2]) ++slow;
  return slow;
}

Slice part_from(const Slice& slice, uint64_t from_ns) {
  return {from_ns, slice.end_ns,
          portion(slice.time_ns, slice.end_ns - from_ns, slice.end_ns - slice.start_ns), slice.row};
}

}  // namespace

Loop::Loop(const History& history, const BudgetRows& rows, std::span<const uint64_t> bounds,
           Ref range, bool is_limited)
    : history_(&history), rows_(&rows), is_limited_(is_limited) {
  const size_t slow = slow_at_front(bounds);
  steps_.range = range;
  steps_.warm_up_steps = static_cast<uint32_t>(slow);
  steps_.min_ns = UINT64_MAX;
  steps_.group_size = 1;
  begin_at(bounds[slow]);
  for (const uint64_t end_ns : bounds.subspan(slow + 1)) end_step(end_ns);
}

// The rows hold all of the history already, so what came later is taken off again.
void Loop::begin_at(uint64_t from_ns) {
  step_from_ns_ = from_ns;
  warm_up_ = rows_->all();
  const auto& slices = history_->slices;
  next_slice_ = slices.first_not([&](const Slice& slice) { return slice.start_ns < from_ns; });
  for (uint64_t place = slices.begin(); place < slices.end(); ++place) {
    const Slice& slice = slices[place];
    BudgetRow& row = warm_up_[slice.row];
    if (slice.start_ns >= from_ns) {
      row.count -= slice.count;
      row.time_ns -= slice.time_ns;
    } else if (slice.end_ns > from_ns) {
      row.time_ns -= carried_.emplace_back(part_from(slice, from_ns)).time_ns;
    }
  }
  for (const BudgetRow& row : warm_up_) {
    warm_up_ns_ += row.time_ns;
    if (row.key.spent == Spent::busy) warm_up_busy_ns_ += row.time_ns;
  }
}

// What reaches past the step's end is carried over to the next.
void Loop::take(Slice slice, uint64_t until_ns) {
  if (slice.end_ns > until_ns) {
    slice.time_ns -=
        carried_.emplace_back(part_from(slice, std::max(until_ns, slice.start_ns))).time_ns;
  }
  if (slice.time_ns == 0) return;
  if (slice.row >= in_step_.size()) in_step_.resize(rows_->all().size());
  if (in_step_[slice.row] == 0) rows_in_step_.push_back(slice.row);
  in_step_[slice.row] += slice.time_ns;
}

void Loop::take_slices_before(uint64_t place) {
  while (next_slice_ < place) take(history_->slices[next_slice_++], UINT64_MAX);
}

uint64_t Loop::counted_ns() const {
  uint64_t on_device_ns[no_device + 1] = {};
  for (const uint32_t row : rows_in_step_)
    on_device_ns[rows_->all()[row].key.device] += in_step_[row];
  return std::ranges::max(on_device_ns);
}

SlowStep Loop::step_until(uint64_t end_ns) {
  taking_.swap(carried_);
  for (const Slice& slice : taking_) take(slice, end_ns);
  taking_.clear();
  const auto& slices = history_->slices;
  while (next_slice_ < slices.end() && slices[next_slice_].start_ns < end_ns)
    take(slices[next_slice_++], end_ns);

  SlowStep step{steps_.warm_up_steps + steps_.count, step_from_ns_, end_ns - step_from_ns_};
  if (is_limited_) step.duration_ns = std::min(step.duration_ns, counted_ns());
  uint64_t most_ns[spent_kinds] = {};
  for (const uint32_t row : rows_in_step_) {
    const BudgetKey& key = rows_->all()[row].key;
    const auto kind = static_cast<size_t>(key.spent);
    const uint64_t time_ns = std::exchange(in_step_[row], 0);
    step.parts[kind].time_ns += time_ns;
    if (time_ns <= most_ns[kind]) continue;
    most_ns[kind] = time_ns;
    step.parts[kind].stack = key.stack;
    step.parts[kind].after = key.after;
  }
  rows_in_step_.clear();
  return step;
}

void Loop::add_to_groups(const SlowStep& step) {
  StepGroup* groups = steps_.groups;
  if (steps_.count == steps_.group_size * StepsBlock::kept_groups) {
    for (size_t i = 0; i < StepsBlock::kept_groups / 2; ++i) {
      const StepGroup first = groups[2 * i], second = groups[2 * i + 1];
      groups[i] = {first.start_ns, first.total_ns + second.total_ns,
                   std::max(first.max_ns, second.max_ns)};
    }
    steps_.group_size *= 2;
  }
  StepGroup& group = groups[steps_.count / steps_.group_size];
  if (steps_.count % steps_.group_size == 0) group = {step.start_ns, 0, 0};
  group.total_ns += step.duration_ns;
  group.max_ns = std::max(group.max_ns, step.duration_ns);
}

void Loop::end_step(uint64_t end_ns) {
  end_ns = std::max(end_ns, step_from_ns_);
  const SlowStep step = step_until(end_ns);
  step_from_ns_ = end_ns;
  add_to_groups(step);
  for (size_t kind = 0; kind < spent_kinds; ++kind)
    steps_.time_ns[kind] += step.parts[kind].time_ns;
  steps_.histogram.record(step.duration_ns);
  steps_.total_ns += step.duration_ns;
  steps_.min_ns = std::min(steps_.min_ns, step.duration_ns);
  steps_.max_ns = std::max(steps_.max_ns, step.duration_ns);
  ++steps_.count;
  SlowStep& quickest = *std::ranges::min_element(steps_.slowest, {}, &SlowStep::duration_ns);
  if (step.duration_ns > quickest.duration_ns) quickest = step;
}

uint64_t Loop::all_time_ns() const {
  return std::reduce(std::begin(steps_.time_ns), std::end(steps_.time_ns));
}

double Loop::weight() const {
  const uint64_t all_ns = all_time_ns();
  const uint64_t usual_ns =
      portion(steps_.histogram.quantile(0.25), all_ns - time_of(Spent::compiling), all_ns);
  return static_cast<double>(steps_.count) * static_cast<double>(usual_ns);
}

bool Loop::is_worth_its_warm_up() const {
  return time_of(Spent::busy) >= warm_up_busy_ns_ / 20 || all_time_ns() >= warm_up_ns_ / 20;
}

}  // namespace cutrace
