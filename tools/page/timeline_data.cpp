// A track's spans are base-128 numbers, in base64. Each span has its gap after the last one's
// start, its duration, and its name times 32 plus a bit for each that follows: a count, a wait, a
// link, which is the linked span's place among those of all tracks, a device, and a stack.
#include <tuple>

#include "summary/budget_words.hpp"
#include "tools/common/event_stacks.hpp"
#include "tools/common/gpus.hpp"
#include "tools/common/job.hpp"
#include "tools/common/lanes.hpp"
#include "tools/common/tracks.hpp"
#include "tools/page/page_data.hpp"

namespace cutrace {
namespace {

constexpr size_t max_tracks = 200;
constexpr uint32_t no_event = UINT32_MAX;

enum class TrackKind { steps, thread, state, ranges, stream };

// Events are numbered through the timeline's calls, its GPU work, its ranges, states and steps,
// and then the calls that are open.
struct Span {
  uint64_t start_ns = 0, end_ns = 0, wait_ns = 0;
  uint32_t name = 0, count = 1;
  uint32_t event = no_event, link = no_event;
  DeviceId device = no_device;  // with several GPUs: a call's, or the other end of a copy
  StackRef stack = 0;
};

struct Track {
  std::vector<Span> spans;
  uint64_t busy_ns = 0;
};

void put_number(std::string& bytes, uint64_t value) {
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  bytes += static_cast<char>(value);
}

std::string base64(std::string_view bytes) {
  constexpr const char* digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  uint32_t bits = 0;
  int held = 0;
  for (const char byte : bytes) {
    bits = bits << 8 | static_cast<unsigned char>(byte);
    for (held += 8; held >= 6;) text += digits[bits >> (held -= 6) & 63];
  }
  if (held > 0) text += digits[bits << (6 - held) & 63];
  return text;
}

class TimelinePacker {
 public:
  TimelinePacker(const Facts& facts, const ShownEvents& shown, Places& stacks)
      : capture_(facts.capture), timeline_(shown.timeline), stacks_(stacks) {
    const Capture& capture = capture_;
    const auto& [timeline, waits, span] = shown;
    const auto calls = static_cast<uint32_t>(timeline.calls.size());
    const bool several = used_several_gpus(capture);
    for (const TimedCall& call : timeline.calls) {
      const EventWait wait = waits.of(call);
      add({call.tid, TrackKind::thread, 0}, call.start_ns, call.end_ns(),
          capture.call_name(call.call), wait.wait_ns,
          wait.culprit ? calls + static_cast<uint32_t>(*wait.culprit) : no_event,
          several ? call.device : no_device)
          .stack = stack_at(capture, call.site);
    }
    for (size_t i = 0; i < timeline.gpu.size(); ++i) {
      const GpuEvent& work = timeline.gpu[i];
      add_in_lane(uint64_t{work.device + 1U} << 32 | work.stream, TrackKind::stream, work,
                  capture.work(work.work).name, timeline.submitters[i], work.peer)
          .stack = stack_at(capture, work.site);
    }
    for (const TimedRange& range : timeline.all<RangeEvent>()) {
      add_in_lane(range.tid, TrackKind::ranges, range, capture.text(range.name), no_event);
    }
    for (const StateSpan& state : state_spans(timeline)) add_state(state);
    for (const StepSpan& step : step_spans(facts.budget, timeline)) add_step(step);
    const size_t open_calls = std::min(capture.open_calls.size(), max_tracks / 2);
    for (const OpenCall& open : std::span(capture.open_calls).first(open_calls)) {
      const TimeSpan when = span_of(capture, &open);
      if (span && span->touches(when.from_ns, when.to_ns)) add_open(open, when.to_ns);
    }
  }

  Json pack(const std::vector<std::optional<OwnEvent>>& pinned, size_t max_spans) {
    std::vector<uint32_t> pinned_events;
    pinned_events.reserve(pinned.size());
    std::vector<bool> must_show(events_);
    for (const std::optional<OwnEvent>& event : pinned) {
      pinned_events.push_back(
          event ? std::visit([this](auto* own) { return number_of(*own); }, *event) : no_event);
      if (pinned_events.back() != no_event) must_show[pinned_events.back()] = true;
    }
    for (const auto& [tid, event] : open_events_) must_show[event] = true;
    for (const uint32_t event : step_events_) must_show[event] = true;
    const size_t left_out = drop_quiet_tracks(must_show);
    if (events_ > max_spans) merge_short_spans(max_spans, must_show);
    add_stacks();
    std::vector<uint32_t> places(events_, no_event);
    uint32_t place = 0;
    for (const auto& [key, track] : tracks_) {
      for (const Span& span : track.spans) {
        if (span.count == 1) places[span.event] = place;
        ++place;
      }
    }
    return {{"names", names_},
            {"states", states_},
            {"pinned", array_of(pinned_events,
                                [&](uint32_t event) {
                                  return event != no_event ? Json(places[event]) : Json();
                                })},
            {"open", array_of(open_events_, [&](const auto& open) { return places[open.second]; })},
            {"events", events_},
            {"spans", place},
            {"tracks_left_out", left_out},
            {"tracks", array_of(tracks_, [&](const auto& entry) {
               return track_json(entry.first, entry.second, places);
             })}};
  }

 private:
  using Key = std::tuple<uint64_t, TrackKind, size_t>;  // a thread or a stream, and a lane

  Span& add(const Key& key, uint64_t start_ns, uint64_t end_ns, std::string_view name,
            uint64_t wait_ns, uint32_t link, DeviceId device = no_device) {
    const auto [known, is_new] = name_ids_.try_emplace(name.data(), names_.size());
    if (is_new) names_.push_back(name);
    Track& track = tracks_[key];
    track.busy_ns += end_ns - start_ns;
    return track.spans.emplace_back(Span{capture_.elapsed_ns(start_ns), capture_.elapsed_ns(end_ns),
                                         wait_ns, known->second, 1, events_++, link, device});
  }

  template <typename Event>
  Span& add_in_lane(uint64_t owner, TrackKind kind, const Event& event, std::string_view name,
                    uint32_t link, DeviceId peer = no_device) {
    return add({owner, kind, lanes_[owner].place(event.start_ns, event.end_ns)}, event.start_ns,
               event.end_ns, name, 0, link, peer);
  }

  void add_state(const StateSpan& state) {
    const SampleEvent& sample = *state.sample;
    std::string_view name = plain_name(sample.state);
    if (sample.state == Spent::gil_wait && sample.holder != 0) {
      name = made(std::string(name) + ", held by thread " + std::to_string(sample.holder));
    }
    Span& span =
        add({sample.thread, TrackKind::state, 0}, state.start_ns, state.end_ns, name, 0, no_event);
    span.stack = sample.stack;
    states_[span.name] = sample.state;
  }

  void add_step(const StepSpan& step) {
    std::string name = step.name();
    if (step.slow != nullptr) name += " (slow: " + std::string(plain_name(step.slow->cause)) + ')';
    const Key key{0, TrackKind::steps, step_lanes_.place(step.start_ns, step.end_ns)};
    step_events_.push_back(
        add(key, step.start_ns, step.end_ns, made(std::move(name)), 0, no_event).event);
  }

  // Names are known by their addresses, so this keeps one of each.
  std::string_view made(std::string name) { return *made_names_.insert(std::move(name)).first; }

  // A running process may have returned from it by the time that its events were read.
  void add_open(const OpenCall& open, uint64_t until_ns) {
    const Key key{open.tid, TrackKind::thread, 0};
    const auto track = tracks_.find(key);
    if (track != tracks_.end() &&
        track->second.spans.back().start_ns >= capture_.elapsed_ns(open.start_ns)) {
      return;
    }
    open_events_[open.tid] = events_;
    add(key, open.start_ns, until_ns, capture_.call_name(open.call), 0, no_event);
  }

  // These take an event of the whole run, which --from and --to number differently.
  uint32_t number_of(uint64_t start_ns, uint32_t tid) const {
    for (const TimedCall& call : starting_in(timeline_.calls, start_ns, start_ns + 1)) {
      if (call.tid == tid) return static_cast<uint32_t>(&call - timeline_.calls.data());
    }
    return no_event;
  }
  uint32_t number_of(const TimedCall& call) const { return number_of(call.start_ns, call.tid); }
  uint32_t number_of(const OpenCall& open) const {
    const auto found = open_events_.find(open.tid);
    return found != open_events_.end() ? found->second : number_of(open.start_ns, open.tid);
  }
  uint32_t number_of(const GpuEvent& wanted) const {
    for (const GpuEvent& run : starting_in(timeline_.gpu, wanted.start_ns, wanted.start_ns + 1)) {
      if (run.correlation != wanted.correlation || run.stream != wanted.stream) continue;
      return static_cast<uint32_t>(std::ssize(timeline_.calls) + (&run - timeline_.gpu.data()));
    }
    return no_event;
  }

  size_t drop_quiet_tracks(const std::vector<bool>& must_show) {
    if (tracks_.size() <= max_tracks) return 0;
    auto busiest = ranked(tracks_, [](const Track& track) { return track.busy_ns; });
    const auto others = std::stable_partition(busiest.begin(), busiest.end(), [&](auto* entry) {
      const std::vector<Span>& spans = entry->second.spans;
      return std::any_of(spans.begin(), spans.end(),
                         [&](const Span& span) { return must_show[span.event]; });
    });
    const size_t kept = std::max(max_tracks, static_cast<size_t>(others - busiest.begin()));
    for (size_t i = kept; i < busiest.size(); ++i) tracks_.erase(Key(busiest[i]->first));
    return busiest.size() - tracks_.size();
  }

  // An eighth of the room goes to the longest events, as much to what they link to, and the rest to
  // runs of the others, none longer than a set share of the whole time.
  void merge_short_spans(size_t max_spans, const std::vector<bool>& must_show) {
    std::vector<uint64_t> durations;
    uint64_t first_ns = UINT64_MAX, last_ns = 0;
    for (const auto& [key, track] : tracks_) {
      for (const Span& span : track.spans) durations.push_back(minus(span.end_ns, span.start_ns));
      first_ns = std::min(first_ns, track.spans.front().start_ns);
      last_ns = std::max(last_ns, track.spans.back().start_ns);
    }
    const auto cut =
        durations.begin() + static_cast<ptrdiff_t>(std::min(max_spans / 8, durations.size() - 1));
    std::nth_element(durations.begin(), cut, durations.end(), std::greater());
    std::vector<bool> stands_alone(events_);
    for (const auto& [key, track] : tracks_) {
      for (const Span& span : track.spans) {
        if (minus(span.end_ns, span.start_ns) <= *cut && !must_show[span.event]) continue;
        stands_alone[span.event] = true;
        if (span.link < events_) stands_alone[span.link] = true;
      }
    }
    const uint64_t run_ns = (last_ns - first_ns) / (max_spans / 2 / tracks_.size() + 1);
    for (auto& [key, track] : tracks_) {
      std::vector<Span> merged;
      uint64_t longest_ns = 0;
      for (const Span& span : track.spans) {
        Span* run = merged.empty() || stands_alone[merged.back().event] ? nullptr : &merged.back();
        if (run == nullptr || stands_alone[span.event] || span.start_ns - run->start_ns > run_ns) {
          merged.push_back(span);
          continue;
        }
        // A run of states has the colour of the one that lasted longest.
        const uint64_t length_ns = minus(span.end_ns, span.start_ns);
        if (run->count == 1) longest_ns = minus(run->end_ns, run->start_ns);
        const uint32_t name = length_ns > longest_ns ? span.name : run->name;
        longest_ns = std::max(longest_ns, length_ns);
        *run = {run->start_ns, std::max(run->end_ns, span.end_ns), 0, name, run->count + 1,
                run->event};
      }
      track.spans.swap(merged);
    }
  }

  // Those that cover the most time get what room there is.
  void add_stacks() {
    std::map<StackRef, uint64_t> times_ns;
    for (const auto& [key, track] : tracks_) {
      for (const Span& span : track.spans) times_ns[span.stack] += span.end_ns - span.start_ns;
    }
    for (const auto* entry : ranked(times_ns, std::identity())) stacks_.of(entry->first);
  }

  static std::string label_of(const Key& key) {
    constexpr const char* names[] = {"steps", "thread ", "state ", "NVTX ", " stream "};
    const auto& [owner, kind, lane] = key;
    std::string label = names[static_cast<int>(kind)];
    if (kind == TrackKind::stream)
      label.insert(0, gpu_label(static_cast<DeviceId>((owner >> 32) - 1)));
    if (kind != TrackKind::steps) label += std::to_string(owner & UINT32_MAX);
    return lane > 0 ? label + " (" + std::to_string(lane + 1) + ')' : label;
  }

  Json track_json(const Key& key, const Track& track, const std::vector<uint32_t>& places) {
    std::string bytes;
    uint64_t last_ns = 0;
    for (const Span& span : track.spans) {
      const uint32_t link = span.link < places.size() ? places[span.link] : no_event;
      put_number(bytes, span.start_ns - std::exchange(last_ns, span.start_ns));
      put_number(bytes, minus(span.end_ns, span.start_ns));
      put_number(bytes, uint64_t{span.name} * 32 + (span.count > 1 ? 1 : 0) +
                            (span.wait_ns > 0 ? 2 : 0) + (link != no_event ? 4 : 0) +
                            (span.device < no_device ? 8 : 0) + (span.stack != 0 ? 16 : 0));
      if (span.count > 1) put_number(bytes, span.count);
      if (span.wait_ns > 0) put_number(bytes, span.wait_ns);
      if (link != no_event) put_number(bytes, link);
      if (span.device < no_device) put_number(bytes, span.device);
      if (span.stack != 0) put_number(bytes, stacks_.of(span.stack));
    }
    constexpr const char* kinds[] = {"steps", "thread", "state", "ranges", "stream"};
    return {{"label", label_of(key)},
            {"kind", kinds[static_cast<int>(std::get<TrackKind>(key))]},
            {"spans", track.spans.size()},
            {"packed", base64(bytes)}};
  }

  const Capture& capture_;
  const Timeline& timeline_;
  Places& stacks_;
  std::map<Key, Track> tracks_;
  Lanes step_lanes_;
  std::vector<uint32_t> step_events_;
  std::set<std::string> made_names_;
  std::map<uint32_t, Spent> states_;  // by name
  std::map<uint64_t, Lanes> lanes_;
  std::map<const char*, uint32_t> name_ids_;
  std::vector<std::string_view> names_;
  std::map<uint32_t, uint32_t> open_events_;  // by thread
  uint32_t events_ = 0;
};

}  // namespace

Json timeline_json(const Facts& facts, const ShownEvents& shown, Places& places,
                   const std::vector<std::optional<OwnEvent>>& pinned, size_t max_spans) {
  return TimelinePacker(facts, shown, places).pack(pinned, max_spans);
}

}  // namespace cutrace
