#pragma once

#include "model/timeline.hpp"
#include "read/source.hpp"

namespace cutrace {

// Reads the newest 2 GiB of events, or those that touch a span, and takes at most 1.5 times their
// size in memory. Throws CaptureError for a span that holds more than that.
Timeline read_timeline(Source& source, const Capture& capture, const TimeSpan& span = {});

// These hold about as many calls as the findings replay.
inline constexpr size_t replayed_bytes = size_t{12} << 20;

// Only about so many bytes of the newest events.
Timeline read_timeline_end(Source& source, const Capture& capture, size_t bytes = replayed_bytes);

}  // namespace cutrace
