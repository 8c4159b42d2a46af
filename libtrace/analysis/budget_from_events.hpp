#pragma once

#include <memory>

#include "analysis/budget.hpp"
#include "budget/budgeter.hpp"

namespace cutrace {

// Goes through a timeline as the collector went through the run. `narrowing` may be null.
std::unique_ptr<Budgeter> budget_from_events(const Capture& capture, const Timeline& timeline,
                                             const Narrowing* narrowing);

// When the recording was on, in order.
std::vector<TimeSpan> recorded_spans(const Capture& capture);

// What the tracer takes after each call that has a stack.
uint64_t mean_recording_ns(const Capture& capture);

// Stalls are kept only as each site's totals, so each of its calls gets an even share.
std::vector<CallStall> stalls_of(const Capture& capture, const CallEvent& call,
                                 const SiteBlock& site);

}  // namespace cutrace
