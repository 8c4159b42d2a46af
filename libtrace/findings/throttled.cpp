// `throttled`: power or heat holds the card's clock down.
#include "findings/card.hpp"

namespace cutrace {

std::vector<Detection> find_throttled(const Inquiry& inquiry) {
  // A healthy card under its heaviest load reaches the limit that it was built for, and slows a
  // bit.
  constexpr double least_slowed = 0.15, least_slowed_by_design = 0.35;
  const std::optional<CardMeans> means = telling_means(inquiry);
  if (!means) return {};
  const CardBlock& card = means->card;
  const double slowed = std::min(means->figures[card_slowed_share].value_or(0), 1.0);
  const double by_heat = means->figures[card_heat_share].value_or(0);
  const double by_power = means->figures[card_power_share].value_or(0);
  const bool is_hot = 2 * by_heat > by_power;
  const bool is_capped = card.limit_watts != 0 && card.limit_watts < card.default_limit_watts;
  if (slowed < (is_hot || is_capped ? least_slowed : least_slowed_by_design)) return {};

  // Copies do not run on the SMs' clock.
  const Capture& capture = inquiry.facts.capture;
  Detection finding =
      finding_of_card(inquiry, "throttled", [&capture, slowed](const Moment& moment) {
        return moment.spent == Spent::busy && capture.work(moment.work).kind != WorkKind::copy
                   ? slowed
                   : 0;
      });
  finding.gain_is_bound = true;  // a kernel that waits for memory gains less
  finding.figures = {
      {"sm_mhz", static_cast<uint64_t>(means->figures[card_sm_mhz].value_or(0))},
      {"max_sm_mhz", uint64_t{card.max_sm_mhz}},
      is_hot ? NamedFigure{"heat_share", by_heat} : NamedFigure{"power_share", by_power}};
  if (const auto celsius = means->figures[card_celsius]; celsius && is_hot) {
    finding.add_figures({{"celsius", static_cast<uint64_t>(*celsius)}});
  }
  if (card.limit_watts != 0 && !is_hot)
    finding.add_figures({{"limit_watts", uint64_t{card.limit_watts}}});
  if (is_capped && !is_hot) {
    finding.add_figures({{"default_limit_watts", uint64_t{card.default_limit_watts}}});
  }
  return {finding};
}

}  // namespace cutrace
