// A timeline of `light` with the GPU work that it lacks, estimated as the collector did.
#pragma once

#include "model/timeline.hpp"

namespace cutrace {

// Of the last `most_calls` calls that touch the span. `timed` is what the probe timed, at any time.
// No table or export may show the result as a record of the GPU's.
Timeline estimated_timeline(const Capture& capture, const Timeline& events,
                            std::span<const OnThread<ProbeEvent>> timed, TimeSpan span,
                            size_t most_calls);

}  // namespace cutrace
