#pragma once

#include <cstring>
#include <functional>
#include <span>

#include "format/event_layout.hpp"

namespace cutrace {

// Any function may be empty.
struct EventVisitor {
  std::function<void(const CallEvent&, uint32_t tid)> on_call{};
  std::function<void(const GpuEvent&)> on_gpu{};
  std::function<void(const RangeEvent&, uint32_t tid)> on_range{};
  std::function<void(const MemoryEvent&)> on_memory{};
  std::function<void(const PagingEvent&)> on_paging{};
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
    const auto read = [&](auto& event, size_t optional_bytes = 0) {
      if (8 * length + optional_bytes < sizeof event) return false;
      std::memcpy(static_cast<void*>(&event), words.data(), std::min(sizeof event, 8 * length));
      return true;
    };
    if (CallEvent call; type == EventType::call && visitor.on_call && read(call)) {
      visitor.on_call(call, tid);
    } else if (GpuEvent gpu; type == EventType::gpu && visitor.on_gpu && read(gpu, 8)) {
      visitor.on_gpu(gpu);
    } else if (RangeEvent range; type == EventType::range && visitor.on_range && read(range)) {
      visitor.on_range(range, tid);
    } else if (MemoryEvent memory; type == EventType::memory && visitor.on_memory && read(memory)) {
      visitor.on_memory(memory);
    } else if (PagingEvent paging; type == EventType::paging && visitor.on_paging && read(paging)) {
      visitor.on_paging(paging);
    } else if (ThreadEvent thread; type == EventType::thread && read(thread)) {
      tid = thread.tid;
    }
    words = words.subspan(length);
    ++count;
  }
  return count;
}

}  // namespace cutrace
