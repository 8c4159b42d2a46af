// The events of the page's timeline, each with a number and a track. A span is made only when it is
// asked for, since those of all events would take more memory than the capture.
#pragma once

#include <tuple>

#include "support/flat_map.hpp"
#include "tools/common/lanes.hpp"
#include "tools/common/tracks.hpp"
#include "tools/page/page_data.hpp"

namespace cutrace {

inline constexpr size_t max_tracks = 200;
inline constexpr uint32_t no_event = UINT32_MAX;

enum class TrackKind { steps, thread, state, ranges, stream };
using TrackKey = std::tuple<uint64_t, TrackKind, size_t>;  // a thread or a stream, and a lane

struct Span {
  uint64_t start_ns = 0, end_ns = 0, wait_ns = 0;
  uint32_t name = 0, count = 1;
  uint32_t event = no_event, link = no_event;
  DeviceId device = no_device;  // with several GPUs: a call's, or the other end of a copy
  StackRef stack = 0;

  uint64_t length_ns() const { return minus(end_ns, start_ns); }
};

// Events are numbered through the timeline's calls, its GPU work, its ranges, states and steps,
// and then the calls that are open. So each track's are in order.
class TimelineEvents {
 public:
  struct Track {
    uint64_t first_ns = 0, last_ns = 0;  // when its first and last events began
    uint64_t busy_ns = 0;
  };

  TimelineEvents(const Facts& facts, const ShownEvents& shown);

  uint32_t size() const { return static_cast<uint32_t>(track_of.size()); }

  // Its times and its name.
  Span outline(uint32_t event) const;
  // With its wait, link, device and stack, which take far longer to find.
  Span whole(uint32_t event) const;

  // It takes an event of the whole run, which --from and --to number differently.
  uint32_t number_of(const OwnEvent& event) const;

  std::map<TrackKey, uint32_t> track_numbers;
  std::vector<Track> tracks;
  std::vector<uint32_t> track_of;  // by event
  std::vector<std::string_view> names;
  std::map<uint32_t, Spent> states;          // by name
  std::map<uint32_t, uint32_t> open_events;  // by thread

  // From here on, they are steps and open calls, which are few.
  uint32_t first_kept = 0;

 private:
  void add(const TrackKey& key, uint64_t start_ns, uint64_t end_ns);
  void keep(const TrackKey& key, uint64_t start_ns, uint64_t end_ns, std::string_view name);
  void add_steps(const Facts& facts);
  void add_open_calls(const TimeSpan& shown);
  uint32_t add_name(std::string_view name);
  template <typename Find>
  uint32_t add_name(FlatMap<uint32_t>::Key key, Find find);
  std::string_view state_name(const SampleEvent& sample);
  std::string_view made(std::string name);
  uint32_t call_at(uint64_t start_ns, uint32_t tid) const;

  const Capture& capture_;
  const Timeline& timeline_;
  const EventWaits& waits_;
  const bool has_several_gpus_;
  const std::vector<StateSpan> state_spans_;
  uint32_t first_work_ = 0, first_range_ = 0, first_state_ = 0;
  std::vector<Span> kept_;
  FlatMap<uint32_t> names_by_key_;  // each plus 1
  std::map<const char*, uint32_t> names_by_address_;
  std::set<std::string> made_names_;
};

}  // namespace cutrace
