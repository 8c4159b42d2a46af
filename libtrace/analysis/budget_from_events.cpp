#include "analysis/budget_from_events.hpp"

#include <numeric>

#include "analysis/time_split.hpp"
#include "support/ordering.hpp"

namespace cutrace {
namespace {

constexpr size_t events_in_batch = 16'384;
constexpr size_t max_shares_given = size_t{1} << 26;

// The ring has a graph as one event, so each run is divided as all of its runs were.
std::map<Ref, std::vector<WorkShare>> graph_shares(const Capture& capture) {
  std::map<Ref, std::vector<WorkShare>> shares;
  for (const BudgetRowsBlock& block : capture.rows<BudgetRowsBlock>()) {
    for (const auto& [key, count, time_ns] : block.rows) {
      if (key.graph == 0 || time_ns == 0) continue;
      const uint64_t runs = std::max<uint64_t>(capture.work(key.graph).count, 1);
      const auto nodes = static_cast<uint32_t>(count / runs + (count % runs != 0 ? 1 : 0));
      shares[key.graph].push_back({key.stack, key.range, key.work, nodes, time_ns, true});
    }
  }
  return shares;
}

std::vector<TimeSpan> common_spans(const std::vector<TimeSpan>& a, const std::vector<TimeSpan>& b) {
  std::vector<TimeSpan> both;
  for (size_t i = 0, j = 0; i < a.size() && j < b.size(); ++(a[i].to_ns < b[j].to_ns ? i : j)) {
    const TimeSpan span{std::max(a[i].from_ns, b[j].from_ns), std::min(a[i].to_ns, b[j].to_ns)};
    if (span.from_ns < span.to_ns) both.push_back(span);
  }
  return both;
}

class Rerun {
 public:
  Rerun(const Capture& capture, const Timeline& timeline, Budgeter& budgeter,
        const std::vector<TimeSpan>& spans)
      : capture_(capture),
        timeline_(timeline),
        budgeter_(budgeter),
        spans_(spans),
        shares_(graph_shares(capture)),
        work_(timeline.gpu.size()) {
    // The earliest captures have no sites to say so.
    for (const auto& [id, call] : capture.calls) {
      for (const KeptCall& slow : call.figures.slowest) {
        if (slow.startup_ns > 0) starts_of_cuda_.insert(slow.start_ns);
      }
    }
    std::iota(work_.begin(), work_.end(), 0);
    order_by(work_.begin(), work_.end(), [&](uint32_t work) { return submitted_ns(work); });
    for (const auto& range : timeline.all<RangeEvent>()) ranges_.push_back(&range);
    order_by(ranges_.begin(), ranges_.end(), &RangeEvent::end_ns);
  }

  void run(uint64_t end_ns) {
    const auto& calls = timeline_.calls;
    const auto& samples = timeline_.all<SampleEvent>();
    for (bool is_last = false; !is_last;) {
      uint64_t until_ns = UINT64_MAX;
      const auto limit = [&](const auto& list, size_t next, const auto& time_of) {
        if (list.size() - next <= events_in_batch) return;
        until_ns = std::min(until_ns, std::invoke(time_of, list[next + events_in_batch]));
      };
      limit(calls, next_call_, &CallEvent::start_ns);
      limit(samples, next_sample_, &SampleEvent::start_ns);
      limit(work_, next_work_, [&](uint32_t work) { return submitted_ns(work); });
      is_last = until_ns >= end_ns;
      add_until(std::min(until_ns, end_ns));
      // The collector stays behind by as much, so that each pause has the events on both sides.
      budgeter_.advance(is_last ? end_ns : minus(until_ns, budget_lag_ns), is_last);
    }
  }

 private:
  uint64_t submitted_ns(size_t work) const {
    const TimedCall* call = timeline_.submitter(work);
    return std::min(call != nullptr ? call->start_ns : UINT64_MAX, timeline_.gpu[work].start_ns);
  }

  void add_call(const TimedCall& event) {
    const auto type = capture_.calls.find(event.call);
    const SiteBlock* site = find_in(capture_.sites.calls, event.site);
    HostCall call = host_call(
        event, type != capture_.calls.end() ? type->second.category : Category::other, site);
    call.starts_cuda |= starts_of_cuda_.contains(event.start_ns);
    budgeter_.add(call, event.tid);
    if (site == nullptr) return;
    for (const CallStall& stall : stalls_of(capture_, event, *site)) {
      budgeter_.add(call.correlation, stall);
    }
  }

  void add_work(size_t index) {
    DeviceWork work = device_work(timeline_.gpu[index]);
    const auto span = std::ranges::upper_bound(spans_, submitted_ns(index), {}, &TimeSpan::to_ns);
    work.is_wanted = span != spans_.end() && span->from_ns <= submitted_ns(index);
    const auto* shares = find_in(shares_, work.work);
    if (shares != nullptr && (shares_given_ += shares->size()) <= max_shares_given)
      work.shares = *shares;
    budgeter_.add(std::move(work));
  }

  void add_until(uint64_t until_ns) {
    const auto& calls = timeline_.calls;
    const auto& samples = timeline_.all<SampleEvent>();
    while (next_call_ < calls.size() && calls[next_call_].start_ns <= until_ns)
      add_call(calls[next_call_++]);
    while (next_work_ < work_.size() && submitted_ns(work_[next_work_]) <= until_ns)
      add_work(work_[next_work_++]);
    while (next_sample_ < samples.size() && samples[next_sample_].start_ns <= until_ns)
      budgeter_.add(samples[next_sample_++]);
    while (next_range_ < ranges_.size() && ranges_[next_range_]->end_ns <= until_ns)
      budgeter_.add(*ranges_[next_range_++]);
  }

  const Capture& capture_;
  const Timeline& timeline_;
  Budgeter& budgeter_;
  const std::vector<TimeSpan>& spans_;
  std::map<Ref, std::vector<WorkShare>> shares_;
  std::set<uint64_t> starts_of_cuda_;
  std::vector<uint32_t> work_;  // in the order of submission
  std::vector<const RangeEvent*> ranges_;
  size_t next_call_ = 0, next_work_ = 0, next_sample_ = 0, next_range_ = 0, shares_given_ = 0;
};

}  // namespace

std::vector<TimeSpan> recorded_spans(const Capture& capture) {
  if (capture.header.window.description == 0) return {TimeSpan{}};
  std::vector<TimeSpan> spans;
  for (const SpanBlock& span : capture.rows<SpanBlock>()) {
    if (span.kind != SpanKind::recording) continue;
    spans.push_back({span.from_ns, span.until_ns != 0 ? span.until_ns : UINT64_MAX});
  }
  order_by(spans.begin(), spans.end(), &TimeSpan::from_ns);
  return spans;
}

uint64_t mean_recording_ns(const Capture& capture) {
  uint64_t calls = 0;
  for (const auto& [ref, site] : capture.sites.calls) calls += site.count;
  return recording_per_call(capture.recording_ns, calls);
}

std::vector<CallStall> stalls_of(const Capture& capture, const CallEvent& call,
                                 const SiteBlock& site) {
  std::vector<CallStall> stalls;
  uint64_t from_ns = call.start_ns;
  for (const auto& [spent, total_ns] : {std::pair(Spent::tracer, site.stalls.tracer_ns),
                                        std::pair(Spent::loading, loading_time(capture, site))}) {
    if (total_ns == 0) continue;
    const uint64_t until_ns = from_ns + portion(call.duration_ns, total_ns, site.total_ns);
    stalls.push_back({std::exchange(from_ns, until_ns), until_ns, spent});
  }
  return stalls;
}

std::unique_ptr<Budgeter> budget_from_events(const Capture& capture, const Timeline& timeline,
                                             const Narrowing* narrowing) {
  const bool has_window = capture.header.window.description != 0;
  std::vector<TimeSpan> spans = recorded_spans(capture);
  if (narrowing != nullptr) spans = common_spans(spans, narrowing->spans);
  auto budgeter = std::make_unique<Budgeter>(BudgetOptions{
      .names = [&](Ref name) { return capture.text(name); },
      .stacks = [&](StackRef stack) { return capture.sites.stacks.at(stack); },
      .begins_midway = timeline.share < 1 || capture.has_flag(flag_attached),
      .has_warm_up =
          narrowing == nullptr && timeline.share >= 1 && !capture.has_flag(flag_attached),
      .is_limited = has_window || narrowing != nullptr,
      .follows_work = narrowing != nullptr ? narrowing->follows_work : has_window,
      .samples_lines =
          std::ranges::any_of(capture.rows<ProbeBlock>(), &ProbeBlock::samples_lines)});
  if (has_window || narrowing != nullptr) {
    for (const TimeSpan& span : spans) budgeter->count_span(span);
  }
  budgeter->facts().is_sampled = !capture.rows<SamplerBlock>().empty();
  budgeter->facts().recording_ns = mean_recording_ns(capture);

  // A capture with no budget has no samples either, so nothing could explain the time after its
  // last work.
  uint64_t end_ns = 0;
  for (const GpuEvent& work : timeline.gpu) end_ns = std::max(end_ns, work.end_ns);
  for (const BudgetBlock& block : capture.rows<BudgetBlock>()) end_ns = block.until_ns;
  Rerun(capture, timeline, *budgeter, spans).run(end_ns);
  return budgeter;
}

}  // namespace cutrace
