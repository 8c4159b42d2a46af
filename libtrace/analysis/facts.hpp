// What is worked out from a capture once, for the rest of the analysis and the finders to share.
#pragma once

#include <optional>
#include <vector>

#include "analysis/budget.hpp"
#include "analysis/count_effect.hpp"
#include "analysis/locator.hpp"
#include "analysis/operations.hpp"
#include "analysis/time_split.hpp"
#include "model/timeline.hpp"

namespace cutrace {

struct Where {
  Ref stack = 0;
  Ref range = 0;  // the name of the enclosing NVTX range
};

inline Where where_of(const Capture& capture, const KeptCall& call) {
  const SiteBlock* site = find_in(capture.sites.calls, call.site);
  return site != nullptr ? Where{site->stack, site->range} : Where{};
}

// What is known beside the totals. The exit summary has only the timeline's end.
struct Extras {
  Symbols* symbols = nullptr;
  const Timeline* timeline = nullptr;
  // With a narrowed capture, whose `timeline` has only the part's events.
  const Timeline* whole = nullptr;
  const std::optional<Budget>* budget = nullptr;
};

// It points into the capture and the extras.
struct Facts {
  explicit Facts(const Capture& of, const Extras& extras = {});

  // Never fails: a call that the capture lacks gets a placeholder.
  const Operation& operation_of(CallId call) const;

  // The share of the run's events that the timeline holds, which is no share of its time.
  double event_share() const { return timeline != nullptr ? timeline->share : 0; }

  // What a sum over `worked` stands for in the whole run.
  uint64_t in_whole_run(uint64_t in_worked) const;

  bool has_several_gpus() const { return gpus.size() > 1; }

  // The GPU that a record belongs to. Where there is only one, it has those that name none too.
  DeviceId gpu_of(DeviceId recorded) const {
    return has_several_gpus() ? recorded : gpus.empty() ? no_device : gpus.front();
  }

  const Capture& capture;
  const Timeline* timeline;
  const Timeline* whole;  // the same, unless the run is narrowed
  Locator locator;
  std::vector<DeviceId> gpus;  // that the process used, in order
  RunTotals totals;
  std::vector<Operation> operations;
  TimeSplit split;
  std::optional<Budget> budget;  // if any GPU work was recorded or estimated
  // The events with the GPU's work, for finders and replays: `timeline` itself, or in `light` its
  // end with estimated work. Null if there are none, or too much of that work is unknown.
  std::shared_ptr<const Timeline> worked;
  std::optional<CountEffect> managed_effect, pinned_effect;

 private:
  Operation unknown_operation_;
  std::vector<const Operation*> by_call_;
};

}  // namespace cutrace
