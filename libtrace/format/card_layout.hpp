// The state of a card, from NVML. layout.hpp has the rules for all blocks.
#pragma once

#include <array>
#include <cmath>

#include "format/layout.hpp"

namespace cutrace {

// All are of the whole card. A share is from 0 to 1.
enum CardFigure : size_t {
  card_sm_mhz,
  card_memory_mhz,
  card_watts,
  card_celsius,
  card_power_share,   // of the time, in which its power limit held its clock down
  card_heat_share,    // the same for heat, and for the hardware's own brake
  card_slowed_share,  // of its highest clock, that it lacked for either reason
  card_other_processes,
  card_others_share,  // of the time, in which those ran kernels; at least that
  card_sm_share,
  card_tensor_share,
  card_dram_share,
  card_figures,
};

// The means over a stretch of time. A figure that the card does not give is NaN.
struct CardState {
  uint64_t start_ns = 0, end_ns = 0;
  std::array<float, card_figures> figures{};

  // Takes in a later stretch. Each counts by its length.
  void extend(const CardState& later) {
    const auto length = static_cast<double>(end_ns - start_ns);
    const auto more = static_cast<double>(later.end_ns - later.start_ns);
    for (size_t i = 0; i < card_figures; ++i) {
      const double mine = figures[i], its = later.figures[i];
      if (std::isnan(its)) continue;
      figures[i] = static_cast<float>(
          std::isnan(mine) ? its : (mine * length + its * more) / (length + more));
    }
    end_ns = later.end_ns;
  }
};

struct CardBlock {
  static constexpr BlockType type{48};
  static constexpr size_t most = no_device;
  BlockHeader header;
  uint32_t device;
  uint32_t max_sm_mhz, limit_watts, default_limit_watts;  // 0 where unknown
  CardState latest;
};

// A card has up to `of_a_card`, in order. When they are full, each pair becomes one, and the later
// half is emptied.
struct CardSliceBlock {
  static constexpr BlockType type{49};
  static constexpr size_t of_a_card = 512, most = of_a_card * no_device;
  BlockHeader header;
  uint32_t device, reserved;
  CardState state;
};

static_assert(sizeof(CardBlock) == 88 && sizeof(CardSliceBlock) == 80);

}  // namespace cutrace
