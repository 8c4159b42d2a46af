#pragma once

#include "card/nvml.hpp"
#include "format/card_layout.hpp"

namespace cutrace {

// Asks NVML about one card.
class CardReader {
 public:
  // A process has used the card for this long before one is made. NVML takes 20 ms to start, and
  // locks that CUDA's own start-up needs.
  static constexpr uint64_t after_start_up_ns = 500'000'000;

  // Activity comes from the card's counters, which a profiler may want for itself.
  CardReader(const nvml::Library& nvml, nvml::Card card, bool reads_activity);
  ~CardReader();
  CardReader(const CardReader&) = delete;
  CardReader& operator=(const CardReader&) = delete;

  void read_limits(CardBlock& block) const;
  // It stands for the time since the last.
  CardState read();

 private:
  void read_clocks(CardState& state) const;
  void read_activity(CardState& state);
  void read_neighbours();

  const nvml::Library& nvml_;
  const nvml::Card card_;
  unsigned max_mhz_ = 0;
  nvml::Sample earlier_ = nullptr, later_ = nullptr;  // null if there is no activity to be had
  bool has_earlier_ = false;
  uint64_t read_ns_, neighbours_read_ns_ = 0, uses_until_us_;
  float other_processes_ = NAN, others_share_ = NAN;
};

}  // namespace cutrace
