#include "tools/common/tracks.hpp"

#include "analysis/operations.hpp"

namespace cutrace {
namespace {

uint64_t later_by(uint64_t time_ns, uint64_t ns) {
  return time_ns + std::min(ns, UINT64_MAX - time_ns);
}

// Nothing if it has neither calls nor work.
std::optional<TimeSpan> extent_of(const Timeline& timeline) {
  TimeSpan extent{UINT64_MAX, 0};
  const auto take = [&](uint64_t start_ns, uint64_t end_ns) {
    extent = {std::min(extent.from_ns, start_ns), std::max(extent.to_ns, end_ns)};
  };
  for (const TimedCall& call : timeline.calls) take(call.start_ns, call.end_ns());
  for (const GpuEvent& work : timeline.gpu) take(work.start_ns, work.end_ns);
  return extent.from_ns <= extent.to_ns ? std::optional(extent) : std::nullopt;
}

}  // namespace

std::vector<StateSpan> state_spans(const Timeline& timeline) {
  constexpr uint64_t long_call_ns = 200'000;
  struct Thread {
    std::vector<const TimedCall*> long_calls;
    std::optional<size_t> last;  // of the spans
  };
  std::vector<StateSpan> spans;
  if (timeline.all<SampleEvent>().empty()) return spans;
  std::map<uint32_t, Thread> threads;
  for (const TimedCall& call : timeline.calls) {
    if (call.duration_ns >= long_call_ns) threads[call.tid].long_calls.push_back(&call);
  }
  for (const SampleEvent& sample : timeline.all<SampleEvent>()) {
    Thread& thread = threads[sample.thread];
    StateSpan span{&sample, minus(sample.start_ns, sample.reach_ns / 2),
                   later_by(sample.end_ns, sample.reach_ns / 2)};
    const auto call_from = [&](uint64_t ns) {
      return std::ranges::lower_bound(thread.long_calls, ns, {}, &TimedCall::start_ns);
    };
    if (const auto next = call_from(sample.start_ns); next != thread.long_calls.begin()) {
      span.start_ns = std::clamp(next[-1]->end_ns(), span.start_ns, sample.start_ns);
    }
    if (const auto next = call_from(sample.end_ns); next != thread.long_calls.end()) {
      span.end_ns = std::min(span.end_ns, (*next)->start_ns);
    }
    if (thread.last && spans[*thread.last].end_ns > span.start_ns) {
      StateSpan& last = spans[*thread.last];
      const uint64_t middle_ns = sample.start_ns - minus(sample.start_ns, last.sample->end_ns) / 2;
      span.start_ns = last.end_ns = std::clamp(middle_ns, last.start_ns, last.end_ns);
      span.end_ns = std::max(span.end_ns, span.start_ns);
    }
    thread.last = spans.size();
    spans.push_back(span);
  }
  return spans;
}

std::string StepSpan::name() const {
  if (count == 1) return "step " + std::to_string(first);
  return "steps " + std::to_string(first) + " to " + std::to_string(first + count - 1);
}

std::vector<StepSpan> step_groups(const Steps& steps) {
  std::vector<StepSpan> spans;
  uint64_t done = 0;
  for (const StepGroup& group : steps.groups) {
    const uint64_t count = std::min(steps.group_size, steps.count - done);
    if (count == 0) break;
    spans.push_back({steps.warm_up_steps + done, count, group.start_ns,
                     later_by(group.start_ns, group.total_ns), group.max_ns});
    done += count;
  }
  return spans;
}

std::vector<StepSpan> step_spans(const std::optional<Budget>& budget, const Timeline& timeline) {
  if (!budget) return {};
  const std::optional<Steps>& steps = budget->steps;
  const std::optional<TimeSpan> extent = extent_of(timeline);
  if (!steps || !extent) return {};
  std::vector<StepSpan> spans = step_groups(*steps);
  for (const SlowStepCause& slow : steps->slowest) {
    std::erase_if(spans, [&](auto& span) { return span.count == 1 && span.first == slow.index; });
    spans.push_back({slow.index, 1, slow.start_ns, later_by(slow.start_ns, slow.duration_ns),
                     slow.duration_ns, &slow});
  }
  std::erase_if(spans, [&](auto& span) { return !extent->touches(span.start_ns, span.end_ns); });
  std::ranges::stable_sort(spans, {}, &StepSpan::start_ns);
  return spans;
}

}  // namespace cutrace
