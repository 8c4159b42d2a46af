#pragma once

#include "model/timeline.hpp"
#include "read/source.hpp"

namespace cutrace {

// Reads the newest 2 GiB of events, or those that touch a span, and takes at most 1.5 times their
// size in memory. Throws CaptureError for a span that holds more than that.
Timeline read_timeline(Source& source, const Capture& capture, const TimeSpan& span = {});

// Only the newest 12 MiB, which hold about as many calls as the findings replay.
Timeline read_timeline_end(Source& source, const Capture& capture);

}  // namespace cutrace
