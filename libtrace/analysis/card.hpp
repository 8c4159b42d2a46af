// What state each card was in.
#pragma once

#include "analysis/facts.hpp"

namespace cutrace {

// In order, and apart.
std::vector<CardState> card_states(const Capture& capture, DeviceId device);

// The means over the budget's time after warm-up.
struct CardMeans {
  CardBlock card;
  std::array<std::optional<double>, card_figures> figures{};
  uint64_t known_ns = 0;    // of that time, for which there are states
  bool is_telling = false;  // they cover enough of it for a finding
};

// For each card that has any such state.
std::vector<CardMeans> card_means(const Facts& facts);

// Where the card gave it, and it is not damaged.
inline std::optional<double> card_figure(const CardState& state, CardFigure figure) {
  const double value = state.figures[figure];
  return value >= 0 && value < 1e6 ? std::optional(value) : std::nullopt;
}

}  // namespace cutrace
