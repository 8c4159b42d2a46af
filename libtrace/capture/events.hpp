#pragma once

#include <cstring>
#include <functional>
#include <span>

#include "capture/event_layout.hpp"

namespace cutrace {

// Any function may be empty.
struct EventVisitor {
  std::function<void(const CallEvent&, uint32_t tid)> on_call{};
  std::function<void(const GpuEvent&)> on_gpu{};
  std::function<void(const RangeEvent&, uint32_t tid)> on_range{};
};

// Visits the events copied from one chunk, skipping types that it does not know, and returns how
// many there were. `tid` follows the chunk's thread. Stops at an event that is malformed.
inline uint64_t visit_events(std::span<const uint64_t> words, uint32_t& tid,
                             const EventVisitor& visitor) {
  uint64_t count = 0;
  while (!words.empty()) {
    const auto type = static_cast<EventType>(words[0] & 0xff);
    const size_t length = (words[0] >> 8) & 0xff;
    if (length == 0 || length > words.size()) break;
    const auto read = [&](auto& event) {
      if (8 * length < sizeof event) return false;
      std::memcpy(static_cast<void*>(&event), words.data(), sizeof event);
      return true;
    };
    if (CallEvent call; type == EventType::call && visitor.on_call && read(call)) {
      visitor.on_call(call, tid);
    } else if (GpuEvent gpu; type == EventType::gpu && visitor.on_gpu && read(gpu)) {
      visitor.on_gpu(gpu);
    } else if (RangeEvent range; type == EventType::range && visitor.on_range && read(range)) {
      visitor.on_range(range, tid);
    } else if (ThreadEvent thread; type == EventType::thread && read(thread)) {
      tid = thread.tid;
    }
    words = words.subspan(length);
    ++count;
  }
  return count;
}

}  // namespace cutrace
