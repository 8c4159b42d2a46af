#include "analysis/card.hpp"

namespace cutrace {

// A running process may be halving them as they are read.
std::vector<CardState> card_states(const Capture& capture, DeviceId device) {
  std::vector<CardState> states;
  for (const CardSliceBlock& slice : capture.rows<CardSliceBlock>()) {
    if (slice.device == device && slice.state.start_ns < slice.state.end_ns &&
        (states.empty() || states.back().end_ns <= slice.state.start_ns)) {
      states.push_back(slice.state);
    }
  }
  return states;
}

std::vector<CardMeans> card_means(const Facts& facts) {
  constexpr uint64_t least_known_ns = 500'000'000;
  const Budget* budget = facts.budget ? &*facts.budget : nullptr;
  const uint64_t from_ns = budget != nullptr ? budget->from_ns + budget->warm_up_ns : 0;
  const uint64_t until_ns = budget != nullptr ? budget->until_ns : UINT64_MAX;
  std::vector<CardMeans> all;
  for (const CardBlock& card : facts.capture.rows<CardBlock>()) {
    CardMeans means{card};
    std::array<double, card_figures> sums{}, times{};
    for (const CardState& state : card_states(facts.capture, device_id(card.device))) {
      const uint64_t time_ns =
          minus(std::min(state.end_ns, until_ns), std::max(state.start_ns, from_ns));
      means.known_ns += time_ns;
      for (size_t i = 0; i < card_figures; ++i) {
        const std::optional<double> value = card_figure(state, static_cast<CardFigure>(i));
        sums[i] += value.value_or(0) * static_cast<double>(time_ns);
        times[i] += value ? static_cast<double>(time_ns) : 0;
      }
    }
    for (size_t i = 0; i < card_figures; ++i) {
      if (times[i] > 0) means.figures[i] = sums[i] / times[i];
    }
    means.is_telling = means.known_ns >= std::max(least_known_ns, minus(until_ns, from_ns) / 2);
    if (means.known_ns > 0) all.push_back(means);
  }
  return all;
}

}  // namespace cutrace
