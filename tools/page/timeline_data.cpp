// A track's spans are base-128 numbers, in base64. Each span has its gap after the last one's
// start, its duration, and its name times 32 plus a bit for each that follows: a count, a wait, a
// link, which is the linked span's place among those of all tracks, a device, and a stack.
#include <unordered_map>

#include "tools/common/gpus.hpp"
#include "tools/common/job.hpp"
#include "tools/common/varint.hpp"
#include "tools/page/timeline_events.hpp"

namespace cutrace {
namespace {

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
  TimelinePacker(const TimelineEvents& events, Places& stacks)
      : events_(events), stacks_(stacks), tracks_(events.tracks.size()) {}

  Json pack(const std::vector<std::optional<OwnEvent>>& pinned, size_t max_spans) {
    std::vector<uint32_t> pinned_events;
    pinned_events.reserve(pinned.size());
    std::vector<bool> must_show(events_.first_kept);
    must_show.resize(events_.size(), true);
    for (const std::optional<OwnEvent>& event : pinned) {
      pinned_events.push_back(event ? events_.number_of(*event) : no_event);
      if (pinned_events.back() != no_event) must_show[pinned_events.back()] = true;
    }
    choose_tracks(must_show);
    if (events_.size() > max_spans) {
      merge_short_spans(max_spans, must_show);
    } else {
      each_shown(
          [&](uint32_t event, Track& track) { track.spans.push_back(events_.whole(event)); });
    }
    add_stacks();
    uint32_t place = 0;
    for (const auto& [key, number] : shown_) {
      for (const Span& span : tracks_[number].spans) {
        if (span.count == 1) places_[span.event] = place;
        ++place;
      }
    }
    return {
        {"names", events_.names},
        {"states", events_.states},
        {"pinned", array_of(pinned_events,
                            [&](uint32_t event) {
                              return event != no_event ? Json(place_of(event)) : Json();
                            })},
        {"open", array_of(events_.open_events, [&](auto& open) { return place_of(open.second); })},
        {"events", events_.size()},
        {"spans", place},
        {"tracks_left_out", tracks_.size() - shown_.size()},
        {"tracks", array_of(shown_, [&](const auto& entry) {
           return track_json(entry.first, tracks_[entry.second]);
         })}};
  }

 private:
  struct Track {
    bool is_shown = false;
    std::vector<Span> spans;
    uint64_t longest_ns = 0;  // in the last of them
  };

  template <typename Visit>
  void each_shown(Visit visit) {
    for (uint32_t event = 0; event < events_.size(); ++event) {
      if (Track& track = tracks_[events_.track_of[event]]; track.is_shown) visit(event, track);
    }
  }

  uint32_t place_of(uint32_t event) const {
    const auto found = places_.find(event);
    return found != places_.end() ? found->second : no_event;
  }

  // Those that have something to show, and then the busiest.
  void choose_tracks(const std::vector<bool>& must_show) {
    for (uint32_t event = 0; event < events_.size(); ++event) {
      if (must_show[event]) tracks_[events_.track_of[event]].is_shown = true;
    }
    size_t room =
        minus(max_tracks, static_cast<size_t>(std::ranges::count_if(tracks_, &Track::is_shown)));
    const auto busy_ns = [&](uint32_t number) { return events_.tracks[number].busy_ns; };
    for (const auto* entry : ranked(events_.track_numbers, busy_ns)) {
      bool& is_shown = tracks_[entry->second].is_shown;
      if (!is_shown && room == 0) continue;
      if (!std::exchange(is_shown, true)) --room;
      shown_.insert(*entry);
    }
  }

  // The length that at most `count` events exceed.
  uint64_t length_after_longest(size_t count) {
    std::vector<uint64_t> longest;
    uint64_t floor_ns = 0;
    const auto prune = [&] {
      const auto last =
          longest.begin() + static_cast<ptrdiff_t>(std::min(count, longest.size() - 1));
      std::nth_element(longest.begin(), last, longest.end(), std::greater());
      floor_ns = *last;
      longest.erase(last + 1, longest.end());
    };
    each_shown([&](uint32_t event, Track&) {
      const uint64_t length_ns = events_.outline(event).length_ns();
      if (length_ns > floor_ns || longest.size() <= count) longest.push_back(length_ns);
      if (longest.size() > 2 * count + 1) prune();
    });
    prune();
    return floor_ns;
  }

  // An eighth of the room goes to the longest events, as much to what they link to, and the rest to
  // runs of the others, none longer than a set share of the whole time.
  void merge_short_spans(size_t max_spans, const std::vector<bool>& must_show) {
    const uint64_t short_ns = length_after_longest(max_spans / 8);
    std::vector<bool> stands_alone(events_.size());
    each_shown([&](uint32_t event, Track&) {
      if (events_.outline(event).length_ns() <= short_ns && !must_show[event]) return;
      stands_alone[event] = true;
      if (const uint32_t link = events_.whole(event).link; link < events_.size())
        stands_alone[link] = true;
    });
    uint64_t first_ns = UINT64_MAX, last_ns = 0;
    for (const auto& [key, number] : shown_) {
      first_ns = std::min(first_ns, events_.tracks[number].first_ns);
      last_ns = std::max(last_ns, events_.tracks[number].last_ns);
    }
    const uint64_t run_ns = (last_ns - first_ns) / (max_spans / 2 / shown_.size() + 1);
    each_shown([&](uint32_t event, Track& track) {
      const Span span = events_.outline(event);
      Span* run = track.spans.empty() ? nullptr : &track.spans.back();
      if (run == nullptr || stands_alone[run->event] || stands_alone[event] ||
          span.start_ns - run->start_ns > run_ns) {
        track.spans.push_back(span);
        track.longest_ns = span.length_ns();
        return;
      }
      // A run of states has the colour of the one that lasted longest.
      if (span.length_ns() > track.longest_ns) run->name = span.name;
      track.longest_ns = std::max(track.longest_ns, span.length_ns());
      run->end_ns = std::max(run->end_ns, span.end_ns);
      ++run->count;
    });
    for (Track& track : tracks_) {
      for (Span& span : track.spans) {
        if (span.count == 1) span = events_.whole(span.event);
      }
    }
  }

  // Those that cover the most time get what room there is.
  void add_stacks() {
    std::map<StackRef, uint64_t> times_ns;
    for (const Track& track : tracks_) {
      for (const Span& span : track.spans) times_ns[span.stack] += span.end_ns - span.start_ns;
    }
    for (const auto* entry : ranked(times_ns, std::identity())) stacks_.of(entry->first);
  }

  static std::string label_of(const TrackKey& key) {
    constexpr const char* names[] = {"steps", "thread ", "state ", "NVTX ", " stream "};
    const auto& [owner, kind, lane] = key;
    std::string label = names[static_cast<int>(kind)];
    if (kind == TrackKind::stream)
      label.insert(0, gpu_label(static_cast<DeviceId>((owner >> 32) - 1)));
    if (kind != TrackKind::steps) label += std::to_string(owner & UINT32_MAX);
    return lane > 0 ? label + " (" + std::to_string(lane + 1) + ')' : label;
  }

  Json track_json(const TrackKey& key, const Track& track) {
    std::string bytes;
    uint64_t last_ns = 0;
    for (const Span& span : track.spans) {
      const uint32_t link = place_of(span.link);
      put_number(bytes, span.start_ns - std::exchange(last_ns, span.start_ns));
      put_number(bytes, span.length_ns());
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

  const TimelineEvents& events_;
  Places& stacks_;
  std::vector<Track> tracks_;  // by number
  std::map<TrackKey, uint32_t> shown_;
  std::unordered_map<uint32_t, uint32_t> places_;  // of the events that are spans by themselves
};

}  // namespace

Json timeline_json(const Facts& facts, const ShownEvents& shown, Places& places,
                   const std::vector<std::optional<OwnEvent>>& pinned, size_t max_spans) {
  const TimelineEvents events(facts, shown);
  return TimelinePacker(events, places).pack(pinned, max_spans);
}

}  // namespace cutrace
