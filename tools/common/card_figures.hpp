// What tables and exports call each figure of a card.
#pragma once

#include "analysis/card.hpp"

namespace cutrace {

struct CardFigureName {
  CardFigure figure;
  std::string_view key, heading;
  std::string_view metric, help;  // for Prometheus, which takes base units
  double to_base_unit = 1;

  bool is_share() const { return key.ends_with("_share"); }
};

inline constexpr CardFigureName card_figure_names[] = {
    {card_sm_mhz, "sm_mhz", "MHz", "card_sm_clock_hertz", "The clock of the card's SMs.", 1e6},
    {card_memory_mhz, "memory_mhz", "memory MHz", "card_memory_clock_hertz",
     "The clock of its memory.", 1e6},
    {card_watts, "watts", "W", "card_power_watts", "The whole card's power."},
    {card_celsius, "celsius", "C", "card_temperature_celsius", "The card's temperature."},
    {card_power_share, "power_share", "capped", "card_held_by_power",
     "1 while its power limit holds its clock down."},
    {card_heat_share, "heat_share", "hot", "card_held_by_heat",
     "1 while heat or the hardware's brake holds its clock down."},
    {card_other_processes, "other_processes", "other processes", "card_other_processes",
     "Other processes with a context on the card."},
    {card_others_share, "others_share", "others", "card_others_ratio",
     "The least share of the time in which those ran kernels."},
    {card_sm_share, "sm_share", "SMs", "card_sm_active_ratio",
     "The share of the whole card's SMs that are busy."},
    {card_tensor_share, "tensor_share", "tensor", "card_tensor_active_ratio",
     "How much of the time its tensor cores work."},
    {card_dram_share, "dram_share", "DRAM", "card_dram_active_ratio",
     "The share of its memory's bandwidth that is used."},
};

}  // namespace cutrace
