// Gives the open call its device and its stream, from its arguments.
#pragma once

#include <algorithm>

#include "record/recorder.hpp"

namespace cutrace {

// This handle, and those below it, stand for default streams.
inline constexpr uint64_t per_thread_stream = 2;

void place_on(ThreadRecorder& thread, DeviceId device);

// For a call that records an event in `stream`, has that wait for one, or waits for one itself.
void place_by_event(ThreadRecorder& thread, Effect effect, uint64_t event, uint64_t stream);

void place_among_devices(ThreadRecorder& thread, uint64_t stream, bool launches);

// The two default streams can each be spelled in two ways, and one of them is the thread's own.
inline void place_in_stream(ThreadRecorder& thread, uint64_t stream, bool per_thread,
                            bool launches) {
  const bool is_own = stream == per_thread_stream || (stream == 0 && per_thread);
  thread.call.stream_handle =
      is_own ? reinterpret_cast<uint64_t>(&thread) : std::max(stream, legacy_stream);
  if (thread.process().devices.are_several()) [[unlikely]] {
    place_among_devices(thread, stream, launches);
  }
}

}  // namespace cutrace
