// --from, --to and --range: a capture's figures, made again from the events of a part of its run.
#pragma once

#include "analysis/facts.hpp"

namespace cutrace {

// Whether a range of that name ended in the run. A mark is none. In a name, # stands for any
// number, so that "step #" is both "step 1" and "step 2".
bool has_range(const Capture& capture, std::string_view name);

// As much of `span` as the run lasted and the timeline holds; and with a name, as much of that as
// lies in NVTX ranges of that name.
RunPart part_of(const Capture& capture, const Timeline& whole, const TimeSpan& span,
                const std::string& range);

// The calls that began in the part. In a range, the work that they submitted; else the work that
// began in it.
Timeline events_in(const RunPart& part, const Timeline& whole);

// Replaces a capture's figures of calls, sites, GPU work and ranges, and sets `capture.part`. Those
// of memory and paging stay the whole run's. It holds what an analysis of that capture points into.
class Narrowed {
 public:
  Narrowed(Capture& capture, RunPart part, const Timeline& whole, Symbols* symbols);

  Extras extras() const { return {symbols_, &events_, &whole_, &budget_}; }

 private:
  Symbols* symbols_;
  const Timeline& whole_;
  Timeline events_;
  Locator locator_;
  std::optional<Budget> budget_;
};

// The part of that which is about calls and their sites.
void recount_calls(Capture& capture, RunPart& part, const Timeline& whole, const Timeline& events);

}  // namespace cutrace
