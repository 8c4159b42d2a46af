// --from, --to and --range: a capture's figures, made again from the events of a part of its run.
#pragma once

#include "model/timeline.hpp"

namespace cutrace {

// Whether a range of that name ended in the run. A mark is none.
bool has_range(const Capture& capture, std::string_view name);

// As much of `span` as the run lasted and the timeline holds; and with a name, as much of that as
// lies in NVTX ranges of that name.
RunPart part_of(const Capture& capture, const Timeline& whole, const TimeSpan& span,
                const std::string& range);

// The calls that began in the part. In a range, the work that they submitted; else the work that
// began in it.
Timeline events_in(const RunPart& part, const Timeline& whole);

// Replaces the figures of calls, sites, GPU work and ranges, and sets `capture.part`. Those of
// memory and paging stay the whole run's.
void narrow(Capture& capture, RunPart part, const Timeline& whole, const Timeline& events);

// The part of that which is about calls and their sites.
void recount_calls(Capture& capture, RunPart& part, const Timeline& whole, const Timeline& events);

}  // namespace cutrace
