// The events in a chunk. Each starts with its type and its length in 8-byte words, and has its
// start in its second word.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "format/site_layout.hpp"

namespace cutrace {

enum class EventType : uint8_t {};

// Tells a process's streams apart, but for one pair in a thousand.
using StreamKey = uint16_t;
inline constexpr StreamKey first_stream_key = 0x800, stream_keys = 0x400;

// The handle that stands for the legacy stream, however a call spelled it.
inline constexpr uint64_t legacy_stream = 1;

constexpr StreamKey stream_key(uint64_t handle) {
  return static_cast<StreamKey>(first_stream_key | handle * 0x9e3779b97f4a7c15 >> 54);
}

// The only event that is not stored as it stands: it is packed into 4 words, or 5 with a cell.
struct CallEvent {
  static constexpr EventType type{1};

  uint64_t start_ns = 0;
  uint64_t duration_ns : 48 = 0;
  CallId call : 16 = 0;
  uint32_t correlation = 0;  // 0 without CUPTI
  uint32_t subject = 0;      // a launch's WorkBlock, a stream sync's stream, else the context
  Ref site = 0;
  Ref cell = 0;          // a sync's LiveCellBlock
  uint16_t outcome = 0;  // the result, or the key of the stream that a call succeeded on
  DeviceId device = no_device;
  WaitScope scope : 3 = WaitScope::never;
  Drains drains : 2 = Drains::nothing;
  bool submits : 1 = false;  // a launch that gave the GPU work

  // `stream` is the handle of the stream that the call launched on or waited for, or 0.
  static uint16_t outcome_of(int result, uint64_t stream) {
    if (result == 0) return stream != 0 ? stream_key(stream) : 0;
    return result > 0 && result < first_stream_key ? static_cast<uint16_t>(result) : 0xfff;
  }

  // 0 if it has none.
  StreamKey stream() const {
    return outcome >= first_stream_key && outcome < first_stream_key + stream_keys ? outcome : 0;
  }
  int result() const { return stream() != 0 ? 0 : outcome; }
  uint64_t end_ns() const { return start_ns + duration_ns; }

  // From values and not from the fields, which would have to be written in parts and read back.
  // That stalls the processor for as long as all the rest of recording takes.
  static std::array<uint64_t, 4> pack(uint64_t start_ns, uint64_t duration_ns, CallId call,
                                      uint32_t correlation, uint32_t subject, Ref site,
                                      uint16_t outcome, DeviceId device, WaitScope scope,
                                      Drains drains, bool submits) {
    const uint64_t waits = submits ? submitting : static_cast<uint64_t>(scope);
    return {static_cast<uint64_t>(type) | least_words << 8 | uint64_t{call} << 16 | waits << 27 |
                static_cast<uint64_t>(drains) << 30 | uint64_t{correlation} << 32,
            start_ns,
            std::min(duration_ns, longest_ns) | uint64_t{outcome} << 46 | uint64_t{device} << 58,
            subject | uint64_t{site} << 32};
  }
  std::array<uint64_t, 4> packed() const {
    return pack(start_ns, duration_ns, call, correlation, subject, site, outcome, device, scope,
                drains, submits);
  }
  static std::array<uint64_t, 5> with_cell(const std::array<uint64_t, 4>& words, Ref cell) {
    return {words[0] + (1 << 8), words[1], words[2], words[3], cell};
  }

  // Of at least 4 words.
  static CallEvent unpacked(std::span<const uint64_t> words) {
    const uint64_t waits = words[0] >> 27 & 7;
    return CallEvent{.start_ns = words[1],
                     .duration_ns = words[2] & longest_ns,
                     .call = static_cast<CallId>(words[0] >> 16 & (max_calls - 1)),
                     .correlation = static_cast<uint32_t>(words[0] >> 32),
                     .subject = static_cast<uint32_t>(words[3]),
                     .site = static_cast<Ref>(words[3] >> 32),
                     .cell = words.size() > 4 ? static_cast<Ref>(words[4]) : 0,
                     .outcome = static_cast<uint16_t>(words[2] >> 46 & 0xfff),
                     .device = static_cast<DeviceId>(words[2] >> 58),
                     .scope = waits < submitting ? static_cast<WaitScope>(waits) : WaitScope::never,
                     .drains = static_cast<Drains>(words[0] >> 30 & 3),
                     .submits = waits == submitting};
  }

  static constexpr size_t least_words = 4;
  static constexpr uint64_t longest_ns = (uint64_t{1} << 46) - 1;  // 19 hours
  static constexpr uint64_t submitting = 6;  // in place of the scope, since a launch has none
};

// What any other event begins with.
template <uint8_t Type, uint8_t Words>
struct EventStart {
  EventType type{Type};
  uint8_t words = Words;
};

enum class StreamKind : uint8_t { unknown, blocking, non_blocking, legacy };

// What a copy or a memset touches. The numbers are CUPTI's.
enum class MemoryPlace : uint8_t {
  unknown,
  pageable,
  pinned,
  device,
  array,
  managed,
  device_static,
  managed_static,
};

struct GpuEvent {
  EventStart<2, 7> head{};
  DeviceId device = 0;
  StreamKind stream_kind = StreamKind::unknown;
  uint32_t correlation = 0;
  uint64_t start_ns = 0, end_ns = 0;
  uint64_t bytes = 0;
  Ref work = 0;
  uint32_t context = 0, stream = 0;
  Ref site = 0;         // of the call that submitted it
  uint32_t detail = 0;  // a kernel's ShapeBlock, a memset's value, or the copies in a batch
  WorkKind kind = WorkKind::kernel;
  MemoryPlace from = MemoryPlace::unknown, to = MemoryPlace::unknown;
  DeviceId peer = no_device;  // the other device of a copy between two

  bool is_sound() const {
    return kind <= WorkKind::memset && device <= no_device && peer <= no_device;
  }
};

// The calls after it in this chunk are another thread's.
struct ThreadEvent {
  EventStart<3, 1> head{};
  uint16_t reserved = 0;
  uint32_t tid = 0;
};

// An NVTX range, written when it ends, or a mark.
struct RangeEvent {
  EventStart<4, 3> head{};
  RangeStyle style = RangeStyle::push_pop;
  uint8_t reserved = 0;
  Ref name = 0;
  uint64_t start_ns = 0, end_ns = 0;
};

// In `full`, this follows the event of each call that allocated or freed.
struct MemoryEvent {
  EventStart<5, 6> head{};
  MemoryKind kind = MemoryKind::device;
  uint8_t frees = 0;
  uint32_t correlation = 0;
  uint64_t start_ns = 0;  // the call's
  uint64_t address = 0, bytes = 0;
  uint64_t live = 0, live_bytes = 0;  // of its kind, after the call

  bool is_sound() const { return kind <= MemoryKind::pinned; }
};

// A migration or page faults.
struct PagingEvent {
  EventStart<6, 5> head{};
  enum Kind : uint8_t { to_device, to_host, gpu_fault, cpu_fault, from_peer } kind = to_device;
  uint8_t requested = 0;  // by the program, as with a prefetch
  DeviceId device = 0;
  DeviceId peer = no_device;  // that the pages came from
  uint16_t reserved = 0;
  uint64_t start_ns = 0, end_ns = 0;
  uint64_t address = 0;
  uint64_t amount = 0;  // bytes, or faults

  bool is_migration() const { return kind != gpu_fault && kind != cpu_fault; }
  bool is_sound() const { return kind <= from_peer && device <= no_device; }
};

static_assert(sizeof(GpuEvent) == 56 && sizeof(ThreadEvent) == 8);
static_assert(sizeof(RangeEvent) == 24 && sizeof(MemoryEvent) == 48 && sizeof(PagingEvent) == 40);

}  // namespace cutrace
