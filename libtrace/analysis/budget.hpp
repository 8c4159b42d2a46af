// Where all of a run's time went, by line. docs/budget.md says what the figures mean.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "analysis/locator.hpp"
#include "model/timeline.hpp"

namespace cutrace {

// "busy", "host-work" and so on.
std::string_view name_of(Spent spent);
std::optional<Spent> spent_named(std::string_view name);

// Where a thread was. Neither is null, but their texts are empty where they are unknown.
struct BudgetPlace {
  const Location* site = nullptr;
  // If this is known, the thread's own line is not: it was between this CUDA call and `site`.
  const Location* after = nullptr;

  bool is_between() const { return !after->text.empty(); }
  auto operator<=>(const BudgetPlace&) const = default;  // NOLINT(modernize-use-nullptr)
};

BudgetPlace place_of(const Locator& locator, StackRef stack, StackRef after);

// The rows that have the same kind, line, operator and NVTX range.
struct BudgetLine : BudgetPlace {
  Spent spent = Spent::unexplained;
  Operator op{};             // for `busy`
  std::string_view range{};  // the innermost
  uint64_t count = 0, time_ns = 0;
  StackRef stack = 0;  // of its longest row
  Ref work = 0;        // the same, for `busy`
  bool likely = false;
  bool is_rest = false;  // all of its kind that found no room
};

// Each list adds up to its total. It is longest first, but for the rest, which comes last.
struct DeviceBudget {
  DeviceId ordinal = 0;
  bool likely = false;  // some of it is estimated
  uint64_t busy_ns = 0, idle_ns = 0;
  std::array<uint64_t, spent_kinds> time_ns{};
  std::vector<BudgetLine> busy{}, idle{};
  // Of its unexplained time. In the rest it was idle, and the sampler did not see why.
  uint64_t may_be_busy_ns = 0;

  uint64_t time_of(Spent spent) const { return time_ns[static_cast<size_t>(spent)]; }
  bool is_the_limit() const { return busy_ns / 4 >= idle_ns; }
};

// Its cause is the kind of time of which it had most beyond what a step has on average.
struct SlowStepCause : BudgetPlace {
  uint64_t index = 0, start_ns = 0, duration_ns = 0;
  Spent cause = Spent::unexplained;
  uint64_t cause_ns = 0;
};

struct Steps {
  std::string_view range{};  // that marks them; empty if they were found by repetition
  uint64_t count = 0, total_ns = 0, min_ns = 0, p50_ns = 0, p99_ns = 0, max_ns = 0;
  std::vector<SlowStepCause> slowest{};  // longest first
  uint64_t warm_up_steps = 0;            // slow ones before those counted, so the first one's index
  uint64_t group_size = 1;
  std::vector<StepGroup> groups{};  // all steps in order; the last group may have fewer
};

// On every device, `busy_ns + idle_ns + warm_up_ns` is `span_ns`.
struct Budget {
  uint64_t from_ns = 0, until_ns = 0;  // on the capture's clock
  uint64_t span_ns = 0;                // less than that, if only some stretches count
  uint64_t warm_up_ns = 0;
  std::vector<DeviceBudget> devices{};  // that ran work
  std::optional<Steps> steps{};
  std::vector<BudgetRow> rows{};  // by whole stack, which add up as the lines do
  bool is_sampled = false;        // or else all time outside CUDA calls is unexplained
  std::string_view sampler_lacks{};
  bool is_estimated = false;    // from the stream probe, so all of it is only likely
  bool is_from_events = false;  // so it covers only what the timeline holds
  std::shared_ptr<const std::set<std::string>> labels{};  // that names of ranges may point into

  uint64_t steady_ns() const { return span_ns - warm_up_ns; }
};

// A part of a run, chosen afterwards.
struct Narrowing {
  std::vector<TimeSpan> spans;  // in order, and apart
  bool follows_work = false;    // they also last for as long as the work submitted in them
};

// From the capture's totals. From the timeline, if the capture has none or the run is narrowed.
std::optional<Budget> budget_of(const Capture& capture, const Locator& locator,
                                const Timeline* timeline, const Narrowing* narrowing);

}  // namespace cutrace
