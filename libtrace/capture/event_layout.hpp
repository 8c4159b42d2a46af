// The events in a chunk. Each starts with its type and its length in 8-byte words.
#pragma once

#include <algorithm>
#include <array>

#include "capture/site_layout.hpp"

namespace cutrace {

enum class EventType : uint8_t { call = 1, gpu, thread, range };

struct CallEvent {
  EventType type = EventType::call;
  uint8_t words = 4;
  CallId call = 0;
  uint32_t correlation = 0;  // 0 without CUPTI
  uint64_t start_ns = 0;
  uint64_t duration_ns : 48 = 0;
  uint64_t result : 12 = 0;  // the last two saturate
  uint64_t scope : 3 = 0;    // a WaitScope
  uint64_t submits : 1 = 0;  // a launch that gave the GPU work
  uint32_t subject = 0;      // a launch's WorkBlock, a stream sync's stream, else the context
  Ref detail = 0;            // a sync's LiveCellBlock, else the SiteBlock

  // The same as setting the fields, but in registers: reading a word back just after writing parts
  // of it stalls the processor for as long as all the rest of recording takes.
  static std::array<uint64_t, 4> pack(CallId call, uint32_t correlation, uint64_t start_ns,
                                      uint64_t duration_ns, int result, WaitScope scope,
                                      bool submits, uint32_t subject, Ref detail) {
    return {uint64_t{correlation} << 32 | uint64_t{call} << 16 | 4 << 8 |
                static_cast<uint64_t>(EventType::call),
            start_ns,
            std::min(duration_ns, (uint64_t{1} << 48) - 1) |
                std::min<uint64_t>(static_cast<uint32_t>(result), 0xfff) << 48 |
                static_cast<uint64_t>(scope) << 60 | uint64_t{submits} << 63,
            uint64_t{detail} << 32 | subject};
  }

  uint64_t end_ns() const { return start_ns + duration_ns; }
  WaitScope wait_scope() const { return static_cast<WaitScope>(scope); }
  Ref cell() const { return is_sync(wait_scope()) ? detail : 0; }
  Ref site() const { return is_sync(wait_scope()) ? 0 : detail; }
};

enum class StreamKind : uint8_t { unknown, blocking, non_blocking, legacy };

struct GpuEvent {
  EventType type = EventType::gpu;
  uint8_t words = 6;
  uint8_t device = 0;
  StreamKind stream_kind = StreamKind::unknown;
  uint32_t correlation = 0;
  uint64_t start_ns = 0, end_ns = 0;
  uint64_t bytes = 0;
  Ref work = 0;
  uint32_t context = 0, stream = 0;
  WorkKind kind = WorkKind::kernel;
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

static_assert(sizeof(CallEvent) == 32 && sizeof(GpuEvent) == 48 && sizeof(ThreadEvent) == 8);
static_assert(sizeof(RangeEvent) == 24);

}  // namespace cutrace
