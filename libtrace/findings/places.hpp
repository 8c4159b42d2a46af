// Findings that are made from the budget's places.
#pragma once

#include "findings/fixes.hpp"

namespace cutrace {

// The selected time at these places.
Selector at_places(const Facts& facts, std::span<const PlaceTime> places, const Selector& selected);

// A finding at the first of `places`, which is not empty. It has the time of all, and names the
// next few. It is raised for its gain, which is that of removing `removed`.
Detection finding_at(const Inquiry& inquiry, std::string_view id, std::span<const PlaceTime> places,
                     const Shares& removed);

// The same for all the unclaimed time of one kind, if there is any.
std::optional<Detection> finding_for(const Inquiry& inquiry, std::string_view id, Spent spent);

// The host's time from one submission to the next, where it holds some selected time.
struct Pause {
  TimeSpan span;
  uint64_t selected_ns = 0;
  uint64_t longest_ns = 0;  // of its selected pieces
  Moment longest{};
};

// Those after warm-up, in order, as far as the events hold them.
std::vector<Pause> pauses_with(const Inquiry& inquiry, const Selector& selected);

// Every program has some of a host's causes once, as it sets up or finishes. So such a finding
// needs to be larger if one pause has most of its time, or if no steps set the warm-up apart.
void beware_of_once(Detection& finding, const Inquiry& inquiry);

}  // namespace cutrace
