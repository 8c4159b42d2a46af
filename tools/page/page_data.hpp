// What the page needs beyond the JSON report.
#pragma once

#include "analysis/event_waits.hpp"
#include "tools/common/json_values.hpp"
#include "tools/page/places.hpp"
#include "verdict/analysis.hpp"

namespace cutrace {

// By call: histograms of waiting and of own cost, and latency against size.
Json latency_json(const Analysis& analysis, const EventWaits& waits);

// Each kind of time's id and name, in the order of Spent.
Json causes_json();

// Null where there is no budget. The flame graph gets the longest `max_rows` stacks.
Json budget_page_json(const Analysis& analysis, Places& places, size_t max_rows);

// The part of a run that the page's timeline has.
struct ShownEvents {
  const Timeline& timeline;
  const EventWaits& waits;
  std::optional<TimeSpan> span;  // nothing if the process began after --to
};

// Tracks of packed spans, for spans.js. Past `max_spans` events, short neighbours are merged, but
// never one of `pinned`. The key of that name has the place of each, or null.
Json timeline_json(const Facts& facts, const ShownEvents& shown, Places& places,
                   const std::vector<std::optional<OwnEvent>>& pinned, size_t max_spans);

// The hottest kernels' source, where its files can be read.
Json sources_json(const Capture& capture);

// Where a finding's links go: its rows in the tables, by their places in the page's data.
Json evidence_json(const Analysis& analysis, const EventWaits& waits, const Finding& finding,
                   const std::optional<OwnEvent>& event);

}  // namespace cutrace
