#include "collect/estimate_tracker.hpp"

namespace cutrace {
namespace {

// A thread reads the clock some time before it writes its call, and the probe's results come later
// still.
constexpr uint64_t writing_ns = 30'000'000;

EstimateLookups lookups_in(Recorder& process) {
  const CaptureWriter& writer = process.writer;
  return {
      .category = [&process](CallId call) { return process.call_names.category_of(call); },
      .site = [&writer](Ref site) { return site != 0 ? &writer.at<SiteBlock>(site) : nullptr; },
      .work = [&writer](Ref work) { return writer.at<WorkBlock>(work); },
      .has_python = [&writer](StackRef stack) { return !stack_in(writer, stack).python.empty(); },
      .launches_block = (load(writer.header().flags) & flag_launch_blocking) != 0};
}

}  // namespace

EstimateTracker::EstimateTracker(Recorder& process, const ProbeBlock& probe)
    : process_(process),
      tail_(process.ring, whole_run),
      estimator_(lookups_in(process)),
      budget_(process, process.account, probe.samples_lines != 0) {}

void EstimateTracker::pass_on(const Estimate& estimate) {
  const bool launches_block = (load(process_.writer.header().flags) & flag_launch_blocking) != 0;
  for (const TimedCall& call : estimate.calls) {
    budget_.add(call, call.tid);
    if (call.submits && call.site != 0 && !launches_block &&
        process_.writer.at<SiteBlock>(call.site).cause == Cause::first_launch) {
      budget_.add(StallRecord{StallRecord::load, call.correlation, call.start_ns, call.end_ns()});
    }
  }
  for (const GpuEvent& work : estimate.work) budget_.add(work, true, {});
}

size_t EstimateTracker::advance(uint64_t polled_ns, bool is_last) {
  process_.writer.check_file();
  process_.writer.prepare_pages();
  const uint64_t stopped_ns = is_last ? polled_ns : UINT64_MAX;
  // Asked before the ring is read: a call that ends in between is then found in the ring.
  const std::vector<OpenCall> open_calls = process_.threads.open_calls();
  size_t calls = 0;
  const uint64_t missed =
      tail_.poll(Overloaded{[&](const CallEvent& call, uint32_t tid) {
                              ++calls;
                              if (call.start_ns <= call.end_ns() && call.start_ns < stopped_ns)
                                estimator_.add({call, tid});
                            },
                            [&](const ProbeEvent& timed, uint32_t) { estimator_.add(timed); },
                            [&](const SampleEvent& sample, uint32_t) {
                              estimator_.add(sample);
                              budget_.add(sample);
                            },
                            [&](const RangeEvent& range, uint32_t) { budget_.add(range); }});
  add_shared(process_.account.losses().unattributed, missed);
  // As a launch that has left no record, so that the GPU is not taken to have been idle.
  if (missed > 0)
    budget_.add(CallEvent{.start_ns = polled_ns_, .correlation = UINT32_MAX, .submits = true}, 0);
  polled_ns_ = polled_ns;

  uint64_t waiting_since_ns = UINT64_MAX;
  for (const OpenCall& open : open_calls)
    waiting_since_ns = std::min(waiting_since_ns, open.start_ns);
  const Estimate& estimate =
      estimator_.advance(is_last ? UINT64_MAX : minus(polled_ns, writing_ns), waiting_since_ns);
  pass_on(estimate);
  budget_.advance(estimate.complete_until_ns, open_calls, polled_ns);
  return calls;
}

}  // namespace cutrace
