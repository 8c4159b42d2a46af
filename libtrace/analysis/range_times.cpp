#include "analysis/range_times.hpp"

#include <climits>
#include <queue>
#include <set>

#include "support/ordering.hpp"

namespace cutrace {
namespace {

// When a thread's ranges begin and end, in order.
using Bounds = std::vector<uint64_t>;

// Amounts at moments, added up to any of the bounds in logarithmic time, however deeply ranges
// nest. Those between two bounds share an entry, since a range can have thousands of launches.
class Amounts {
 public:
  struct Sum {
    uint32_t slot = 0;  // how many bounds it lies at or after
    uint32_t count = 0;
    uint64_t amount = 0;
  };

  void add(const Bounds& bounds, uint64_t at_ns, uint64_t amount) {
    const uint32_t last = entries_.empty() ? 0 : entries_.back().slot;
    if (entries_.empty() || (last > 0 && at_ns < bounds[last - 1]) ||
        (last < bounds.size() && at_ns >= bounds[last])) {
      entries_.push_back(
          {static_cast<uint32_t>(std::ranges::upper_bound(bounds, at_ns) - bounds.begin())});
    }
    ++entries_.back().count;
    entries_.back().amount += amount;
  }

  // After the last `add`.
  void close() {
    order_by(entries_.begin(), entries_.end(), &Sum::slot);
    for (size_t i = 1; i < entries_.size(); ++i) {
      entries_[i].count += entries_[i - 1].count;
      entries_[i].amount += entries_[i - 1].amount;
    }
  }

  Sum before(size_t bound) const {
    const auto end = std::ranges::upper_bound(entries_, bound, {}, &Sum::slot);
    return end == entries_.begin() ? Sum{} : end[-1];
  }

 private:
  std::vector<Sum> entries_;
};

// What one thread gave the GPUs to do, and the gaps in which they waited for it.
struct Feeding {
  struct Before {
    uint64_t runs = 0, busy_ns = 0, idle_ns = 0;
  };

  Bounds bounds;
  Amounts work;                  // each piece's time, at its call
  Amounts gap_starts, gap_ends;  // each with its own moment as the amount

  void close() {
    for (Amounts* amounts : {&work, &gap_starts, &gap_ends}) amounts->close();
  }

  // At one of the bounds.
  Before before(uint64_t ns) const {
    const auto bound = static_cast<size_t>(std::ranges::lower_bound(bounds, ns) - bounds.begin());
    const Amounts::Sum given = work.before(bound);
    const Amounts::Sum begun = gap_starts.before(bound), over = gap_ends.before(bound);
    return {given.count, given.amount,
            (begun.count - over.count) * ns + over.amount - begun.amount};
  }
};

struct RunTime {
  uint64_t busy_ns = 0;  // work that overlaps shares the moment equally, as in the budget
  uint64_t gap_ns = 0;   // for which its GPU was idle before it
};

std::vector<RunTime> run_times(const std::vector<GpuEvent>& runs) {
  using Ending = std::pair<uint64_t, size_t>;
  struct Gpu {
    std::priority_queue<Ending, std::vector<Ending>, std::greater<>> running;
    std::optional<uint64_t> now_ns;
    uint64_t share_ns = 0;  // what a piece of work would have had, if it had run all along
  };
  std::vector<RunTime> times(runs.size());
  const auto advance = [&](Gpu& gpu, uint64_t until_ns) {
    while (!gpu.running.empty()) {
      const auto [end_ns, run] = gpu.running.top();
      const uint64_t next_ns = std::min(end_ns, until_ns);
      gpu.share_ns += (next_ns - gpu.now_ns.value_or(next_ns)) / gpu.running.size();
      gpu.now_ns = next_ns;
      if (end_ns > until_ns) break;
      times[run].busy_ns += gpu.share_ns;
      gpu.running.pop();
    }
  };
  std::map<DeviceId, Gpu> gpus;
  for (size_t i = 0; i < runs.size(); ++i) {
    Gpu& gpu = gpus[runs[i].device];
    advance(gpu, runs[i].start_ns);
    times[i] = {0 - gpu.share_ns, runs[i].start_ns - gpu.now_ns.value_or(runs[i].start_ns)};
    gpu.now_ns = runs[i].start_ns;
    gpu.running.emplace(runs[i].end_ns, i);
  }
  for (auto& [device, gpu] : gpus) advance(gpu, UINT64_MAX);
  return times;
}

// The work whose call the timeline holds, in the order of those calls.
std::vector<uint32_t> in_order_of_calls(const Timeline& timeline) {
  std::vector<uint32_t> runs;
  runs.reserve(timeline.gpu.size());
  for (uint32_t i = 0; i < timeline.gpu.size(); ++i) {
    if (timeline.submitter(i) != nullptr) runs.push_back(i);
  }
  const auto call_of = [&](uint32_t run) { return timeline.submitters[run]; };
  order_by(runs.begin(), runs.end(), call_of);
  return runs;
}

// Autograd's thread has its own functions, under the Python frames of the thread that waits for it.
bool is_in_backward(const Facts& facts, StackRef stack) {
  if (!facts.locator.operator_at(stack).backward.empty()) return true;
  const std::vector<PythonFrame> frames = facts.capture.sites.stacks.at(stack).python;
  return !frames.empty() && facts.capture.text(frames.front().function).ends_with("backward") &&
         facts.capture.text(frames.front().file, PATH_MAX).find("/torch/autograd/") !=
             std::string_view::npos;
}

// Such a thread runs nothing but backward passes, so its first launches tell.
std::set<uint32_t> autograd_threads(const Facts& facts, const std::vector<uint32_t>& runs) {
  constexpr size_t launches_to_look_at = 16;
  std::map<uint32_t, size_t> seen;
  std::set<uint32_t> threads;
  for (const uint32_t run : runs) {
    const TimedCall& call = *facts.whole->submitter(run);
    if (call.tid == facts.capture.header.pid || ++seen[call.tid] > launches_to_look_at) continue;
    const SiteBlock* site = find_in(facts.capture.sites.calls, call.site);
    if (site != nullptr && is_in_backward(facts, site->stack)) threads.insert(call.tid);
  }
  return threads;
}

// Tells which thread waits in `backward()`. A backward pass runs on the forward pass's stream, so
// that is the last to have launched there. It waits at least until it submits something itself.
class BackwardCallers {
 public:
  void note(uint32_t tid, const GpuEvent& run) {
    if (run.kind <= WorkKind::graph) last_launchers_[{run.device, run.stream}] = tid;
    if (waiting_[run.device] == tid) waiting_[run.device].reset();
  }

  std::optional<uint32_t> of(const GpuEvent& run) {
    std::optional<uint32_t>& waiting = waiting_[run.device];
    const auto last = last_launchers_.find({run.device, run.stream});
    if (!waiting && last != last_launchers_.end()) waiting = last->second;
    return waiting;
  }

 private:
  std::map<std::pair<DeviceId, uint32_t>, uint32_t> last_launchers_;  // by stream
  std::optional<uint32_t> waiting_[no_device + 1];
};

// A started range holds the work of every thread.
constexpr uint64_t all_threads = UINT64_MAX;
uint64_t feeder_of(const TimedRange& range) {
  return range.style == RangeStyle::start_end ? all_threads : range.tid;
}

// For the threads that have ranges. Work outside a chosen part of the run still fills the GPU.
std::map<uint64_t, Feeding> feedings(const Facts& facts) {
  const Timeline& timeline = *facts.whole;
  std::map<uint64_t, Feeding> threads;
  for (const TimedRange& range : facts.timeline->all<RangeEvent>()) {
    if (range.style == RangeStyle::mark) continue;
    Bounds& bounds = threads[feeder_of(range)].bounds;
    if (!timeline.gpu.empty()) bounds.insert(bounds.end(), {range.start_ns, range.end_ns});
  }
  if (threads.empty()) return threads;
  for (auto& [thread, feeding] : threads) order_by(feeding.bounds.begin(), feeding.bounds.end());
  const std::vector<RunTime> times = run_times(timeline.gpu);
  const std::vector<uint32_t> runs = in_order_of_calls(timeline);
  const std::set<uint32_t> autograd = autograd_threads(facts, runs);
  BackwardCallers callers;
  for (const uint32_t run : runs) {
    const GpuEvent& work = timeline.gpu[run];
    const TimedCall& call = *timeline.submitter(run);
    const auto give_to = [&](uint64_t thread) {
      const auto found = threads.find(thread);
      if (found == threads.end()) return;
      auto& [bounds, given, gap_starts, gap_ends] = found->second;
      given.add(bounds, call.start_ns, times[run].busy_ns);
      if (times[run].gap_ns == 0) return;
      const uint64_t from_ns = work.start_ns - times[run].gap_ns;
      gap_starts.add(bounds, from_ns, from_ns);
      gap_ends.add(bounds, work.start_ns, work.start_ns);
    };
    give_to(call.tid);
    give_to(all_threads);
    if (!autograd.contains(call.tid)) {
      callers.note(call.tid, work);
    } else if (const auto caller = callers.of(work)) {
      give_to(*caller);
    }
  }
  for (auto& [thread, feeding] : threads) feeding.close();
  return threads;
}

// One thread's work in the order of its calls, with a tree of the extent of each run of them.
class Extents {
 public:
  void add(uint64_t call_ns, const GpuEvent& run) {
    calls_ns_.push_back(call_ns);
    tree_.push_back({run.start_ns, run.end_ns});
  }

  // After the last `add`.
  void close() {
    tree_.insert(tree_.begin(), calls_ns_.size(), TimeSpan{});
    for (size_t node = calls_ns_.size(); node-- > 1;) {
      const TimeSpan &left = tree_[2 * node], &right = tree_[2 * node + 1];
      tree_[node] = {std::min(left.from_ns, right.from_ns), std::max(left.to_ns, right.to_ns)};
    }
  }

  void project(ProjectedRange& onto) const {
    const auto leaf = [&](uint64_t ns) {
      return calls_ns_.size() +
             static_cast<size_t>(std::ranges::lower_bound(calls_ns_, ns) - calls_ns_.begin());
    };
    const auto take = [&](size_t node) {
      onto.start_ns = std::min(onto.start_ns, tree_[node].from_ns);
      onto.end_ns = std::max(onto.end_ns, tree_[node].to_ns);
    };
    size_t first = leaf(onto.range->start_ns), end = leaf(onto.range->end_ns);
    for (onto.runs = end - first; first < end; first /= 2, end /= 2) {
      if (first % 2 == 1) take(first++);
      if (end % 2 == 1) take(--end);
    }
  }

 private:
  std::vector<uint64_t> calls_ns_;
  std::vector<TimeSpan> tree_;
};

void count_levels(std::vector<ProjectedRange>& ranges) {
  // Outer ranges come before those inside them.
  std::ranges::stable_sort(ranges, {}, [](const ProjectedRange& one) {
    return std::pair(one.range->start_ns, ~one.range->end_ns);
  });
  std::map<uint32_t, std::vector<ProjectedRange*>> stacks;
  for (ProjectedRange& one : ranges) {
    std::vector<ProjectedRange*>& open = stacks[one.range->tid];
    while (!open.empty() && open.back()->range->end_ns < one.range->end_ns) open.pop_back();
    if (!open.empty()) ++open.back()->children;
    one.level = open.size();
    open.push_back(&one);
  }
}

}  // namespace

std::map<RangeKey, RangeTimes> range_times(const Facts& facts) {
  std::map<RangeKey, RangeTimes> by_name;
  if (facts.timeline == nullptr) return by_name;
  const std::map<uint64_t, Feeding> threads = feedings(facts);
  for (const TimedRange& range : facts.timeline->all<RangeEvent>()) {
    if (range.style == RangeStyle::mark) continue;
    const Feeding& feeding = threads.at(feeder_of(range));
    const Feeding::Before first = feeding.before(range.start_ns),
                          last = feeding.before(range.end_ns);
    RangeTimes& times = by_name[{range.name, range.style}];
    times.durations_ns.push_back(range.end_ns - range.start_ns);
    times.gpu_times_ns.push_back(last.busy_ns - first.busy_ns);
    times.gpu_ns += last.busy_ns - first.busy_ns;
    times.gpu_runs += last.runs - first.runs;
    times.idle_ns += last.idle_ns - first.idle_ns;
  }
  for (auto& [key, times] : by_name) {
    std::ranges::sort(times.durations_ns);
    std::ranges::sort(times.gpu_times_ns);
  }
  return by_name;
}

std::vector<ProjectedRange> projected_ranges(const Facts& facts) {
  if (facts.timeline == nullptr) return {};
  const Timeline& timeline = *facts.whole;
  std::map<uint32_t, Extents> threads;
  for (const uint32_t run : in_order_of_calls(timeline)) {
    const TimedCall& call = *timeline.submitter(run);
    threads[call.tid].add(call.start_ns, timeline.gpu[run]);
  }
  for (auto& [tid, extents] : threads) extents.close();
  std::vector<ProjectedRange> ranges;
  for (const TimedRange& range : facts.timeline->all<RangeEvent>()) {
    ProjectedRange projected{&range};
    if (const Extents* extents = find_in(threads, range.tid)) extents->project(projected);
    if (projected.runs > 0 && range.style != RangeStyle::mark) ranges.push_back(projected);
  }
  count_levels(ranges);
  return ranges;
}

}  // namespace cutrace
