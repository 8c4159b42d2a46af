#include "tools/page/timeline_events.hpp"

#include "summary/budget_words.hpp"
#include "tools/common/event_stacks.hpp"
#include "tools/common/gpus.hpp"
#include "tools/common/job.hpp"

namespace cutrace {
namespace {

// What settles an event's name.
using NameKey = FlatMap<uint32_t>::Key;
NameKey name_key(const TimedCall& call) { return {0, call.call}; }
NameKey name_key(const GpuEvent& work) { return {1, work.work}; }
NameKey name_key(const TimedRange& range) { return {2, range.name}; }
NameKey name_key(const StateSpan& span) {
  const SampleEvent& sample = *span.sample;
  return {3 + static_cast<uint64_t>(sample.state), sample.holder()};
}

}  // namespace

uint32_t TimelineEvents::add_name(std::string_view name) {
  const auto [known, is_new] = names_by_address_.try_emplace(name.data(), names.size());
  if (is_new) names.push_back(name);
  return known->second;
}

template <typename Find>
uint32_t TimelineEvents::add_name(NameKey key, Find find) {
  if (names_by_key_.find(key) == 0) names_by_key_.insert(key, add_name(find()) + 1);
  return names_by_key_.find(key) - 1;
}

// Names are known by their addresses, so this keeps one of each.
std::string_view TimelineEvents::made(std::string name) {
  return *made_names_.insert(std::move(name)).first;
}

std::string_view TimelineEvents::state_name(const SampleEvent& sample) {
  const std::string_view name = plain_name(sample.state);
  if (sample.holder() == 0) return name;
  return made(std::string(name) + ", held by thread " + std::to_string(sample.holder()));
}

TimelineEvents::TimelineEvents(const Facts& facts, const ShownEvents& shown)
    : capture_(facts.capture),
      timeline_(shown.timeline),
      waits_(shown.waits),
      has_several_gpus_(used_several_gpus(facts.capture)),
      state_spans_(state_spans(shown.timeline)) {
  track_of.reserve(timeline_.size() + StepsBlock::kept_groups + StepsBlock::kept_slow + max_tracks);
  std::map<uint64_t, Lanes> lanes;
  const auto add_in_lane = [&](uint64_t owner, TrackKind kind, const auto& event) {
    add({owner, kind, lanes[owner].place(event.start_ns, event.end_ns)}, event.start_ns,
        event.end_ns);
  };
  for (const TimedCall& call : timeline_.calls) {
    add_name(name_key(call), [&] { return capture_.call_name(call.call); });
    add({call.tid, TrackKind::thread, 0}, call.start_ns, call.end_ns());
  }
  first_work_ = size();
  for (const GpuEvent& work : timeline_.gpu) {
    add_name(name_key(work), [&] { return capture_.work(work.work).name; });
    add_in_lane(uint64_t{work.device + 1U} << 32 | work.stream, TrackKind::stream, work);
  }
  first_range_ = size();
  for (const TimedRange& range : timeline_.all<RangeEvent>()) {
    add_name(name_key(range), [&] { return capture_.text(range.name); });
    add_in_lane(range.tid, TrackKind::ranges, range);
  }
  first_state_ = size();
  for (const StateSpan& span : state_spans_) {
    states[add_name(name_key(span), [&] { return state_name(*span.sample); })] = span.sample->state;
    add({span.sample->thread, TrackKind::state, 0}, span.start_ns, span.end_ns);
  }
  first_kept = size();
  add_steps(facts);
  if (shown.span) add_open_calls(*shown.span);
}

void TimelineEvents::add(const TrackKey& key, uint64_t start_ns, uint64_t end_ns) {
  const auto [known, is_new] = track_numbers.try_emplace(key, tracks.size());
  if (is_new) tracks.push_back({capture_.elapsed_ns(start_ns)});
  Track& track = tracks[known->second];
  track.last_ns = capture_.elapsed_ns(start_ns);
  track.busy_ns += end_ns - start_ns;
  track_of.push_back(known->second);
}

void TimelineEvents::keep(const TrackKey& key, uint64_t start_ns, uint64_t end_ns,
                          std::string_view name) {
  kept_.push_back(
      {capture_.elapsed_ns(start_ns), capture_.elapsed_ns(end_ns), 0, add_name(name), 1, size()});
  add(key, start_ns, end_ns);
}

void TimelineEvents::add_steps(const Facts& facts) {
  Lanes lanes;
  for (const StepSpan& step : step_spans(facts.budget, timeline_)) {
    std::string name = step.name();
    if (step.slow != nullptr) name += " (slow: " + std::string(plain_name(step.slow->cause)) + ')';
    keep({0, TrackKind::steps, lanes.place(step.start_ns, step.end_ns)}, step.start_ns, step.end_ns,
         made(std::move(name)));
  }
}

void TimelineEvents::add_open_calls(const TimeSpan& shown) {
  const size_t count = std::min(capture_.open_calls.size(), max_tracks / 2);
  for (const OpenCall& open : std::span(capture_.open_calls).first(count)) {
    const TimeSpan when = span_of(capture_, &open);
    const TrackKey key{open.tid, TrackKind::thread, 0};
    const uint32_t* track = find_in(track_numbers, key);
    // A running process may have returned from it by the time that its events were read.
    const bool has_returned =
        track != nullptr && tracks[*track].last_ns >= capture_.elapsed_ns(open.start_ns);
    if (has_returned || !shown.touches(when.from_ns, when.to_ns)) continue;
    open_events[open.tid] = size();
    keep(key, open.start_ns, when.to_ns, capture_.call_name(open.call));
  }
}

Span TimelineEvents::outline(uint32_t event) const {
  const auto ending_at = [&](const auto& own, uint64_t end_ns) {
    return Span{.start_ns = capture_.elapsed_ns(own.start_ns),
                .end_ns = capture_.elapsed_ns(end_ns),
                .name = names_by_key_.find(name_key(own)) - 1,
                .event = event};
  };
  const auto of = [&](const auto& own) { return ending_at(own, own.end_ns); };
  if (event < first_work_)
    return ending_at(timeline_.calls[event], timeline_.calls[event].end_ns());
  if (event < first_range_) return of(timeline_.gpu[event - first_work_]);
  if (event < first_state_) return of(timeline_.all<RangeEvent>()[event - first_range_]);
  return event < first_kept ? of(state_spans_[event - first_state_]) : kept_[event - first_kept];
}

Span TimelineEvents::whole(uint32_t event) const {
  Span span = outline(event);
  if (event < first_work_) {
    const TimedCall& call = timeline_.calls[event];
    const EventWait wait = waits_.of(call);
    span.wait_ns = wait.wait_ns;
    if (wait.culprit) span.link = first_work_ + static_cast<uint32_t>(*wait.culprit);
    if (has_several_gpus_) span.device = call.device;
    span.stack = stack_at(capture_, call.site);
  } else if (event < first_range_) {
    const GpuEvent& work = timeline_.gpu[event - first_work_];
    span.link = timeline_.submitters[event - first_work_];
    span.device = work.peer;
    span.stack = stack_at(capture_, work.site);
  } else if (event >= first_state_ && event < first_kept) {
    span.stack = state_spans_[event - first_state_].sample->stack;
  }
  return span;
}

uint32_t TimelineEvents::call_at(uint64_t start_ns, uint32_t tid) const {
  for (const TimedCall& call : starting_in(timeline_.calls, start_ns, start_ns + 1)) {
    if (call.tid == tid) return static_cast<uint32_t>(&call - timeline_.calls.data());
  }
  return no_event;
}

uint32_t TimelineEvents::number_of(const OwnEvent& event) const {
  if (const auto* call = std::get_if<const TimedCall*>(&event))
    return call_at((*call)->start_ns, (*call)->tid);
  if (const auto* open = std::get_if<const OpenCall*>(&event)) {
    const uint32_t* number = find_in(open_events, (*open)->tid);
    return number != nullptr ? *number : call_at((*open)->start_ns, (*open)->tid);
  }
  const GpuEvent& wanted = *std::get<const GpuEvent*>(event);
  for (const GpuEvent& run : starting_in(timeline_.gpu, wanted.start_ns, wanted.start_ns + 1)) {
    if (run.correlation == wanted.correlation && run.stream == wanted.stream)
      return first_work_ + static_cast<uint32_t>(&run - timeline_.gpu.data());
  }
  return no_event;
}

}  // namespace cutrace
