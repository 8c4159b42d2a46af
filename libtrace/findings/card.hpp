#pragma once

#include "analysis/card.hpp"
#include "findings/finders.hpp"
#include "findings/places.hpp"

namespace cutrace {

// Of the inquiry's card, if they cover enough of the run.
inline std::optional<CardMeans> telling_means(const Inquiry& inquiry) {
  for (const CardMeans& means : card_means(inquiry.facts)) {
    if (means.card.device == inquiry.device && means.is_telling) return means;
  }
  return std::nullopt;
}

// The card is to blame for that share of all work, and no line is. A collective waits for its peers
// however quick the card.
inline Detection finding_of_card(const Inquiry& inquiry, std::string_view id, const Shares& share) {
  const Shares lost = [share, &capture = inquiry.facts.capture](const Moment& moment) {
    return is_collective(capture.work(moment.work).name) ? 0 : share(moment);
  };
  Detection finding{.id = id,
                    .time_kind = TimeKind::running,
                    .min_share = large_share,
                    .device = if_known(inquiry.device),
                    .fix = {lost},
                    .needs_gain = true};
  for (const PlaceTime& place : inquiry.places(lost)) finding.time_ns += place.time_ns;
  return finding;
}

}  // namespace cutrace
