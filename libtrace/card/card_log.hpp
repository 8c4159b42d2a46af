#pragma once

#include <vector>

#include "format/account.hpp"
#include "format/card_layout.hpp"

namespace cutrace {

// One card's states over a run of any length, in a fixed number of slices.
class CardLog {
 public:
  CardLog(Account& account, DeviceId device) : account_(account), device_(device) {}

  void add(const CardState& state);
  // For the next attach, whose account has emptied the blocks.
  void begin_anew();

 private:
  void halve();

  Account& account_;
  const DeviceId device_;
  std::vector<CardState> states_;
  std::vector<CardSliceBlock*> blocks_;
  uint64_t states_in_slice_ = 1, states_in_last_ = 0;
};

}  // namespace cutrace
