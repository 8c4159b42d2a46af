// What a fix would win in a whole run, from replays of the run's end.
#pragma once

#include "analysis/replay.hpp"

namespace cutrace {

// Given `no_device`, each figure is of the GPU for which it is largest.
class Replays {
 public:
  struct Gain {
    uint64_t in_steps_ns = 0, in_warm_up_ns = 0;
  };

  explicit Replays(const Facts& facts);

  // Null if the events hold no work of that GPU.
  const Script* script(DeviceId device) const { return find_in(scripts_, device); }

  // Nothing where the capture cannot tell.
  std::optional<Gain> gain(const Fix& fix, DeviceId device) const;
  // The time of these kinds after warm-up, behind a busy GPU too, in the whole run.
  uint64_t time_in(const Shares& shares, DeviceId device) const;
  // How long the run would have gone on after warm-up, had it not been traced.
  uint64_t untraced_ns(DeviceId device) const;

  // The same shares for rows of the budget, which know less of a moment than the events do.
  Shares for_rows(const Shares& shares) const;

 private:
  std::optional<Gain> gain_on(const Fix& fix, DeviceId device) const;
  double won_by_last_rank(const Script& script, const Fix& fix, Changes changes) const;
  std::vector<double> shares_in(const Script& script, const Shares& shares) const;
  double scale_of(const Script& script) const;

  const Capture& capture_;
  const Budget* budget_;
  std::map<DeviceId, Script> scripts_;
  std::map<DeviceId, Played> untraced_;
};

// The share of each kind of time that falls in these spans, which are in order and apart.
Shares shares_within(const Script& script, std::span<const TimeSpan> spans);

}  // namespace cutrace
