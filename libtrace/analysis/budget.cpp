#include "analysis/budget.hpp"

#include <numeric>
#include <tuple>

#include "analysis/budget_from_events.hpp"
#include "analysis/estimated_timeline.hpp"
#include "analysis/operations.hpp"

namespace cutrace {
namespace {

constexpr std::string_view spent_names[spent_kinds] = {
    "busy",        "launching", "allocating", "copying",    "syncing",      "loading",
    "other-call",  "host-work", "compiling",  "python-gc",  "host-blocked", "gil-wait",
    "cpu-starved", "queued",    "tracer",     "unexplained"};

// Nine years. No sum of such figures wraps.
constexpr uint64_t max_time_ns = uint64_t{1} << 58;

BudgetTotals totals_in(const Capture& capture) {
  BudgetTotals totals{capture.rows<BudgetBlock>(), {}, nullptr};
  for (const BudgetRowsBlock& block : capture.rows<BudgetRowsBlock>()) {
    totals.rows.insert(totals.rows.end(), std::begin(block.rows), std::end(block.rows));
  }
  for (const StepsBlock& block : capture.rows<StepsBlock>()) totals.steps = &block;
  return totals;
}

// Ranges that are numbered by their iteration are told by their family, as in "step #".
class RangeLabels {
 public:
  RangeLabels(const Capture& capture, std::set<std::string>& kept)
      : capture_(capture), kept_(kept) {
    for (const auto& [name, figures] : capture.sites.ranges) {
      Family& family = families_[range_family(capture.text(name.first))];
      ++family.names;
      family.repeats |= figures.count > 1;
    }
  }

  std::string_view of(Ref range, bool as_family = false) {
    const std::string_view name = capture_.text(range);
    const std::string text = range_family(name);
    const Family& family = families_[text];
    const bool is_numbered =
        family.names > 1 && (as_family || (family.names > 2 && !family.repeats) ||
                             family.names > max_range_names_apart);
    return is_numbered ? *kept_.insert(text).first : name;
  }

 private:
  struct Family {
    size_t names = 0;
    bool repeats = false;
  };

  const Capture& capture_;
  std::set<std::string>& kept_;
  std::map<std::string, Family> families_;
};

// A device has unexplained time before its first work, or where a kill cut the last update short.
void add_devices(const BudgetTotals& totals, Budget& budget) {
  std::map<uint64_t, DeviceBudget> devices;
  uint64_t steady_ns = 0;
  for (const BudgetBlock& block : totals.devices) {
    DeviceBudget device{static_cast<DeviceId>(block.device)};
    for (size_t kind = 0; kind < spent_kinds; ++kind)
      device.time_ns[kind] = std::min(block.time_ns[kind], max_time_ns);
    const uint64_t sum_ns = std::reduce(device.time_ns.begin(), device.time_ns.end());
    if (sum_ns == 0 && block.warm_up_ns == 0) continue;
    steady_ns = std::max(steady_ns, sum_ns);
    budget.span_ns = std::max(budget.span_ns, sum_ns + std::min(block.warm_up_ns, max_time_ns));
    budget.from_ns = block.from_ns;
    budget.until_ns = std::max(block.from_ns, block.until_ns);
    devices[block.device] = device;
  }
  budget.warm_up_ns = budget.span_ns - steady_ns;
  for (auto& [id, device] : devices) {
    device.time_ns[static_cast<size_t>(Spent::unexplained)] +=
        steady_ns - std::reduce(device.time_ns.begin(), device.time_ns.end());
    device.busy_ns = device.time_of(Spent::busy);
    device.idle_ns = steady_ns - device.busy_ns;
    budget.devices.push_back(device);
  }
}

// Rows get what their kind has left, and the rest of it goes to a row of its own.
void add_rows(const BudgetTotals& totals, const DeviceBudget& device,
              std::vector<BudgetRow>& into) {
  std::array<uint64_t, spent_kinds> left_ns = device.time_ns, lost_runs{};
  for (BudgetRow row : totals.rows) {
    const auto kind = static_cast<size_t>(row.key.spent);
    if (row.key.device != device.ordinal || kind >= spent_kinds) continue;
    if (row.key.has(BudgetKey::rest)) {
      lost_runs[kind] += row.count;
      continue;
    }
    row.time_ns = std::min(row.time_ns, left_ns[kind]);
    left_ns[kind] -= row.time_ns;
    if (row.time_ns > 0) into.push_back(row);
  }
  for (size_t kind = 0; kind < spent_kinds; ++kind) {
    if (left_ns[kind] == 0) continue;
    into.push_back(
        {{.device = device.ordinal, .spent = static_cast<Spent>(kind), .flags = BudgetKey::rest},
         lost_runs[kind],
         left_ns[kind]});
  }
}

void add_lines(std::span<const BudgetRow> rows, const Locator& locator, RangeLabels& ranges,
               DeviceBudget& device) {
  using Key = std::tuple<Spent, bool, const Location*, const Location*, Operator, std::string_view>;
  std::map<Key, std::pair<size_t, uint64_t>> places;  // of each line, and its longest row's time
  std::map<Ref, std::string_view> labels;
  std::vector<BudgetLine> lines;
  for (const auto& [key, count, time_ns] : rows) {
    const auto [label, is_new_range] = labels.try_emplace(key.range);
    if (is_new_range) label->second = ranges.of(key.range);
    BudgetLine fresh{place_of(locator, key.stack, key.after), key.spent,
                     key.spent == Spent::busy ? locator.operator_at(key.stack) : Operator{},
                     label->second};
    fresh.is_rest = key.has(BudgetKey::rest);
    const Key name{key.spent, fresh.is_rest, fresh.site, fresh.after, fresh.op, fresh.range};
    auto& [place, longest_ns] = places.try_emplace(name, lines.size(), 0).first->second;
    if (place == lines.size()) lines.push_back(std::move(fresh));
    BudgetLine& line = lines[place];
    line.count += count;
    line.time_ns += time_ns;
    if (key.has(BudgetKey::may_be_busy) || (key.spent == Spent::unexplained && line.is_rest)) {
      device.may_be_busy_ns += time_ns;
    }
    line.likely |= key.has(BudgetKey::estimated);
    device.likely |= line.likely;
    if (time_ns <= longest_ns) continue;
    longest_ns = time_ns;
    line.stack = key.stack;
    line.work = key.work;
  }
  std::ranges::stable_sort(lines, [](const BudgetLine& a, const BudgetLine& b) {
    return std::pair(a.is_rest, b.time_ns) < std::pair(b.is_rest, a.time_ns);
  });
  for (BudgetLine& line : lines)
    (line.spent == Spent::busy ? device.busy : device.idle).push_back(std::move(line));
}

SlowStepCause cause_of(const SlowStep& step, const StepsBlock& all, const Locator& locator) {
  const auto excess = [&](size_t kind) {
    const auto usual_ns = static_cast<double>(all.time_ns[kind]) / static_cast<double>(all.count);
    return step.parts[kind].time_ns > 0 ? static_cast<double>(step.parts[kind].time_ns) - usual_ns
                                        : -INFINITY;
  };
  size_t kind = static_cast<size_t>(Spent::unexplained);
  for (size_t other = 0; other < spent_kinds; ++other) {
    if (std::pair(excess(other), step.parts[other].time_ns) >
        std::pair(excess(kind), step.parts[kind].time_ns))
      kind = other;
  }
  const StepPart& part = step.parts[kind];
  return {place_of(locator, part.stack, part.after),
          step.index,
          step.start_ns,
          step.duration_ns,
          static_cast<Spent>(kind),
          std::min(part.time_ns, step.duration_ns)};
}

Steps steps_of(const StepsBlock& block, const Locator& locator, RangeLabels& ranges) {
  const auto quantile = [&](double fraction) {
    const auto count = static_cast<double>(block.count);
    if (fraction * count > count - 1) return block.max_ns;
    return std::min(std::max(block.histogram.quantile(fraction), block.min_ns), block.max_ns);
  };
  Steps steps{ranges.of(block.range, true),
              block.count,
              block.total_ns,
              block.min_ns,
              quantile(0.5),
              quantile(0.99),
              block.max_ns};
  steps.warm_up_steps = block.warm_up_steps;
  for (const SlowStep& step : block.slowest) {
    if (step.duration_ns > 0) steps.slowest.push_back(cause_of(step, block, locator));
  }
  std::ranges::sort(steps.slowest, [](const SlowStepCause& a, const SlowStepCause& b) {
    return std::pair(b.duration_ns, a.index) < std::pair(a.duration_ns, b.index);
  });
  steps.group_size = std::max<uint64_t>(block.group_size, 1);
  const uint64_t groups =
      std::min<uint64_t>((block.count - 1) / steps.group_size + 1, StepsBlock::kept_groups);
  steps.groups.assign(block.groups, block.groups + groups);
  return steps;
}

// Calls on both sides tell what ran inside it.
TimeSpan span_to_estimate(const Narrowing* narrowing) {
  constexpr uint64_t margin_ns = 2'000'000'000;
  if (narrowing == nullptr || narrowing->spans.empty()) return {};
  const uint64_t to_ns = std::min(narrowing->spans.back().to_ns, UINT64_MAX - margin_ns);
  return {minus(narrowing->spans.front().from_ns, margin_ns), to_ns + margin_ns};
}

}  // namespace

BudgetPlace place_of(const Locator& locator, StackRef stack, StackRef after) {
  const Location& earlier = locator.at(after);
  // With only one of the two lines, the other must not pass for the thread's own.
  return {&locator.at(after != 0 && earlier.text.empty() ? 0 : stack), &earlier};
}

std::string_view name_of(Spent spent) {
  return spent_names[static_cast<size_t>(std::min(spent, Spent::unexplained))];
}

std::optional<Spent> spent_named(std::string_view name) {
  const auto* found = std::ranges::find(spent_names, name);
  return found != std::end(spent_names) ? std::optional(static_cast<Spent>(found - spent_names))
                                        : std::nullopt;
}

std::optional<Budget> budget_of(const Capture& capture, const Locator& locator,
                                const Timeline* timeline, const Narrowing* narrowing) {
  Budget budget;
  budget.is_from_events = narrowing != nullptr || capture.rows<BudgetBlock>().empty();
  budget.is_estimated = capture.is_estimated();
  Timeline estimated;
  if (budget.is_estimated && budget.is_from_events && timeline != nullptr) {
    estimated = estimated_timeline(capture, *timeline, timeline->all<ProbeEvent>(),
                                   span_to_estimate(narrowing), SIZE_MAX);
    timeline = &estimated;
  }
  if (budget.is_from_events && (timeline == nullptr || timeline->gpu.empty())) return std::nullopt;
  const auto replayed =
      budget.is_from_events ? budget_from_events(capture, *timeline, narrowing) : nullptr;
  const BudgetTotals totals = replayed != nullptr ? replayed->totals() : totals_in(capture);
  add_devices(totals, budget);
  if (budget.devices.empty()) return std::nullopt;

  const auto labels = std::make_shared<std::set<std::string>>();
  budget.labels = labels;
  RangeLabels ranges(capture, *labels);
  for (DeviceBudget& device : budget.devices) {
    const size_t first = budget.rows.size();
    add_rows(totals, device, budget.rows);
    device.likely = budget.is_estimated;
    add_lines(std::span(budget.rows).subspan(first), locator, ranges, device);
  }
  if (totals.steps != nullptr && totals.steps->count > 0)
    budget.steps = steps_of(*totals.steps, locator, ranges);
  for (const SamplerBlock& sampler : capture.rows<SamplerBlock>()) {
    budget.is_sampled = true;
    budget.sampler_lacks = capture.text(sampler.lacks, max_string_bytes);
  }
  return budget;
}

}  // namespace cutrace
