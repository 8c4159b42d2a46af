// What the page needs beyond the JSON report.
#pragma once

#include "analysis/event_waits.hpp"
#include "tools/report/json_values.hpp"

namespace cutrace {

// By call: histograms of waiting and of own cost, and latency against size.
Json latency_json(const Analysis& analysis, const EventWaits& waits);

// Tracks of packed spans, for timeline.js. Past `max_spans` events, short neighbours are merged.
Json timeline_json(const Capture& capture, const Timeline& timeline, const EventWaits& waits,
                   size_t max_spans);

}  // namespace cutrace
