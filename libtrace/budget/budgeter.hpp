// Gives each moment of each GPU to one row, as records arrive. docs/budget.md has the rules.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "budget/counted_spans.hpp"
#include "budget/idle_blame.hpp"
#include "budget/stack_names.hpp"
#include "budget/step_finder.hpp"
#include "budget/submissions.hpp"

namespace cutrace {

// The budget stays this far behind, for the samples of a moment to be written.
inline constexpr uint64_t budget_lag_ns = 50'000'000;

// The first calls from a stack cost far more, and the mean of a short run is mostly theirs.
inline uint64_t recording_per_call(uint64_t total_ns, uint64_t calls) {
  return std::min<uint64_t>(total_ns / std::max<uint64_t>(calls, 1), 3000);
}

struct BudgetOptions {
  RangeSteps::Names names{};
  std::function<Stack(StackRef)> stacks{};
  // Earlier work may have left no record, so nothing is known until the first that did.
  bool begins_midway = false;
  bool has_warm_up = true;
  bool is_limited = false;     // to the spans that are given to `count_span`
  bool follows_work = false;   // and to the time that wanted work is queued or running
  bool samples_lines = false;  // so a launch's stack may be another's of the same kernel
};

// What the blocks of a capture hold.
struct BudgetTotals {
  std::vector<BudgetBlock> devices;
  std::vector<BudgetRow> rows;        // each in the same place every time
  const StepsBlock* steps = nullptr;  // may be null
  std::map<DeviceId, GpuTimeBlock> with_warm_up{};
};

class Budgeter {
 public:
  explicit Budgeter(BudgetOptions options);

  // In any order, but before `advance` passes them.
  void add(const HostCall& call, uint32_t tid);
  void add(DeviceWork&& work);
  void add(const SampleEvent& sample);
  void add(const RangeEvent& range);
  void add(uint32_t correlation, const CallStall& stall);
  void count_span(const TimeSpan& span) { spans_.add(span); }
  // As far as it has come. Give it anew before each `advance`.
  void add_open(const HostCall& call, uint32_t tid) { blame_.thread(tid).set_open(call); }

  HostFacts& facts() { return blame_.facts; }
  // It holds so much that it must advance, whatever is still to arrive.
  bool is_overfull() const;

  // All that began before this has been added, with the work that it submitted.
  void advance(uint64_t until_ns, bool is_last = false);

  // What it points to lasts until the next `advance`.
  BudgetTotals totals() const;

 private:
  // Work that has yet to start, with what is needed of its call once that is known.
  struct Waiting {
    uint64_t start_ns = 0, end_ns = 0;
    uint64_t returned_ns = 0;
    uint32_t correlation = 0, tid = 0;
    Ref work = 0;
    StackRef stack = 0;
    Ref range = 0;
    bool has_call : 1 = false, follows_wait : 1 = false;
    bool computes : 1 = false, is_wanted : 1 = false, has_shares : 1 = false;
  };

  struct Running {
    struct Part {
      uint32_t row, count;
      uint64_t weight;
    };

    uint64_t end_ns = 0, weight = 0;
    std::vector<Part> parts;
  };

  struct Device {
    std::vector<Waiting> work;  // by start
    size_t started = 0;
    std::vector<Running> running;
    uint64_t idle_from_ns = 0;
    uint64_t submitted_ns = 0;  // the latest work that has started
    std::deque<uint64_t> lost;  // when launches returned whose records never came
    Feeders feeders;

    std::span<const Waiting> waiting() const { return std::span(work).subspan(started); }
    uint64_t next_start_ns() const {
      return started < work.size() ? work[started].start_ns : UINT64_MAX;
    }
    uint64_t known_until_ns() const;
  };

  void join_work();
  bool begin();
  uint64_t reachable(uint64_t until_ns, bool is_last);
  uint64_t end_of_next_stage() const;
  void forget_submissions(uint64_t until_ns);
  void sweep(DeviceId id, Device& device, uint64_t until_ns);
  void start(DeviceId id, Device& device, uint64_t time_ns);
  void run(Device& device, uint64_t from_ns, uint64_t to_ns);
  void idle(DeviceId id, Device& device, uint64_t from_ns, uint64_t to_ns);
  Running running_of(DeviceId id, const Waiting& work, bool is_counted);
  uint32_t row_of(BudgetKey key);
  void give(Slice slice);
  bool counts(uint64_t time_ns) const { return !options_.is_limited || spans_.contain(time_ns); }
  void find_steps();

  BudgetOptions options_;
  BudgetRows rows_;
  StackNames stacks_;
  IdleBlame blame_;
  StepFinder steps_;
  std::map<DeviceId, Device> devices_;

  std::unordered_map<uint32_t, std::vector<WorkShare>> shares_;  // of waiting graphs, by launch
  size_t waiting_shares_ = 0;
  std::vector<std::vector<Running::Part>> spare_parts_;
  Submissions submissions_;
  std::deque<RangeEvent> ranges_;
  CountedSpans spans_;
  std::vector<Slice> slices_;
  std::vector<StartedWork> started_;

  bool has_begun_ = false;
  uint64_t now_ns_ = 0;  // up to which every device is accounted for
  uint64_t first_call_ns_ = UINT64_MAX, finalizing_ns_ = UINT64_MAX;
  std::vector<uint64_t> cuda_started_ns_;
  TimeSpan counted_{UINT64_MAX, 0};
};

}  // namespace cutrace
