// The events in a chunk. Each starts with its type and its length in 8-byte words.
#pragma once

#include <algorithm>
#include <array>

#include "format/site_layout.hpp"

namespace cutrace {

enum class EventType : uint8_t { call = 1, gpu, thread, range, memory, paging };

// Tells a process's streams apart, but for one pair in a thousand.
using StreamKey = uint16_t;
inline constexpr StreamKey first_stream_key = 0x800, stream_keys = 0x400;

// The handle that stands for the legacy stream, however a call spelled it.
inline constexpr uint64_t legacy_stream = 1;

constexpr StreamKey stream_key(uint64_t handle) {
  return static_cast<StreamKey>(first_stream_key | handle * 0x9e3779b97f4a7c15 >> 54);
}

struct CallEvent {
  EventType type = EventType::call;
  uint8_t words = 4;
  CallId call = 0;
  uint32_t correlation = 0;  // 0 without CUPTI
  uint64_t start_ns = 0;
  uint64_t duration_ns : 48 = 0;  // saturates
  uint64_t outcome : 12 = 0;      // the result, or the key of the stream that a call succeeded on
  uint64_t scope : 3 = 0;         // a WaitScope
  uint64_t submits : 1 = 0;       // a launch that gave the GPU work
  uint32_t subject = 0;           // a launch's WorkBlock, a stream sync's stream, else the context
  Ref detail = 0;                 // a sync's LiveCellBlock, else the SiteBlock

  // The same as setting the fields, but in registers: reading a word back just after writing parts
  // of it stalls the processor for as long as all the rest of recording takes.
  static std::array<uint64_t, 4> pack(CallId call, uint32_t correlation, uint64_t start_ns,
                                      uint64_t duration_ns, uint16_t outcome, WaitScope scope,
                                      bool submits, uint32_t subject, Ref detail) {
    return {uint64_t{correlation} << 32 | uint64_t{call} << 16 | 4 << 8 |
                static_cast<uint64_t>(EventType::call),
            start_ns,
            std::min(duration_ns, (uint64_t{1} << 48) - 1) | uint64_t{outcome} << 48 |
                static_cast<uint64_t>(scope) << 60 | uint64_t{submits} << 63,
            uint64_t{detail} << 32 | subject};
  }

  // `stream` is the handle of the stream that the call launched on or waited for, or 0.
  static uint16_t outcome_of(int result, uint64_t stream) {
    if (result == 0) return stream != 0 ? stream_key(stream) : 0;
    return result > 0 && result < first_stream_key ? static_cast<uint16_t>(result) : 0xfff;
  }

  // 0 if it has none.
  StreamKey stream() const {
    return outcome >= first_stream_key && outcome < first_stream_key + stream_keys
               ? static_cast<StreamKey>(outcome)
               : 0;
  }
  int result() const { return stream() != 0 ? 0 : static_cast<int>(outcome); }
  uint64_t end_ns() const { return start_ns + duration_ns; }
  WaitScope wait_scope() const { return static_cast<WaitScope>(scope); }
  Ref cell() const { return is_sync(wait_scope()) ? detail : 0; }
  Ref site() const { return is_sync(wait_scope()) ? 0 : detail; }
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
  EventType type = EventType::gpu;
  uint8_t words = 7;
  uint8_t device = 0;
  StreamKind stream_kind = StreamKind::unknown;
  uint32_t correlation = 0;
  uint64_t start_ns = 0, end_ns = 0;
  uint64_t bytes = 0;
  Ref work = 0;
  uint32_t context = 0, stream = 0;
  WorkKind kind = WorkKind::kernel;
  // An event of 6 words ends here.
  uint32_t detail = 0;  // a kernel's ShapeBlock, a memset's value, or the copies in a batch
  MemoryPlace from = MemoryPlace::unknown, to = MemoryPlace::unknown;
  uint16_t reserved = 0;
};

// The calls after it in this chunk are another thread's.
struct ThreadEvent {
  EventType type = EventType::thread;
  uint8_t words = 1;
  uint16_t reserved = 0;
  uint32_t tid = 0;
};

// An NVTX range, written when it ends, or a mark.
struct RangeEvent {
  EventType type = EventType::range;
  uint8_t words = 3;
  RangeStyle style = RangeStyle::push_pop;
  uint8_t reserved = 0;
  Ref name = 0;
  uint64_t start_ns = 0, end_ns = 0;
};

// In `full`, this follows the event of each call that allocated or freed.
struct MemoryEvent {
  EventType type = EventType::memory;
  uint8_t words = 6;
  MemoryKind kind = MemoryKind::device;
  uint8_t frees = 0;
  uint32_t correlation = 0;
  uint64_t start_ns = 0;  // the call's
  uint64_t address = 0, bytes = 0;
  uint64_t live = 0, live_bytes = 0;  // of its kind, after the call
};

// A migration or page faults.
struct PagingEvent {
  EventType type = EventType::paging;
  uint8_t words = 5;
  enum Kind : uint8_t { to_device, to_host, gpu_fault, cpu_fault } kind = to_device;
  uint8_t requested = 0;  // by the program, as with a prefetch
  uint32_t device = 0;
  uint64_t start_ns = 0, end_ns = 0;
  uint64_t address = 0;
  uint64_t amount = 0;  // bytes, or faults
};

static_assert(sizeof(CallEvent) == 32 && sizeof(GpuEvent) == 56 && sizeof(ThreadEvent) == 8);
static_assert(sizeof(RangeEvent) == 24 && sizeof(MemoryEvent) == 48 && sizeof(PagingEvent) == 40);

}  // namespace cutrace
