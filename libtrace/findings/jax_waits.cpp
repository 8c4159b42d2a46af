#include "findings/jax_waits.hpp"

#include "findings/places.hpp"

namespace cutrace {

namespace {

// In `light`, only the calls are counted.
uint64_t runs_or_calls(const Inquiry& inquiry, Ref work) {
  const Capture& capture = inquiry.facts.capture;
  if (!capture.is_estimated()) return runs_on(capture.work(work), inquiry.device).count;
  uint64_t calls = 0;
  for (const auto& [ref, site] : capture.sites.calls) {
    if (site.subject == work && inquiry.covers(site.device)) calls += site.count;
  }
  return calls;
}

}  // namespace

// An array's block_until_ready() has no Python frame. Python's own ways to park a thread have one.
JaxWait jax_wait_in(const Traits& traits, const Moment& moment) {
  if (moment.spent != Spent::host_blocked || traits.framework_at(moment.stack) != Framework::jax) {
    return JaxWait::none;
  }
  const StackTraits& stack = traits.of(moment.stack);
  if (stack.reads_jax_value) return JaxWait::for_a_value;
  const bool is_jaxs = stack.framework != Framework::none && !stack.in_threading && !stack.compiles;
  return moment.is_parked && is_jaxs ? JaxWait::for_nothing : JaxWait::none;
}

std::vector<Detection> find_jax_waits(const Inquiry& inquiry, JaxWait kind, std::string_view id,
                                      std::string_view count) {
  constexpr size_t min_waits = 10;
  const Traits& traits = inquiry.traits;
  const Selector waits = [&traits, kind](const Moment& moment) {
    return jax_wait_in(traits, moment) == kind;
  };
  const std::vector<PlaceTime> places = inquiry.places(waits);
  if (places.empty()) return {};
  // A wait for a value has two parts, around its copy, so the copies are counted instead.
  uint64_t times = pauses_with(inquiry, waits).size();
  if (kind == JaxWait::for_a_value) {
    times = 0;
    for (const auto& [ref, work] : inquiry.facts.capture.works) {
      if (work.direction == CopyDirection::device_to_host) times += runs_or_calls(inquiry, ref);
    }
  }
  if (times < min_waits) return {};

  Detection finding = finding_at(inquiry, id, places, [&traits, waits, kind](const Moment& moment) {
    return waits(moment) || (kind == JaxWait::for_a_value && moment.is_on_host() &&
                             traits.of(moment.stack).reads_jax_value);
  });
  finding.measured = false;
  finding.min_share = overlap_share;
  finding.call = kind == JaxWait::for_nothing ? "block_until_ready" : "";
  finding.time_ns = inquiry.replays.time_in(waits, inquiry.device);
  finding.fix.unblocks = waits;
  finding.fix.reach_ns = running_ahead(inquiry.facts, {}).reach_ns;
  finding.figures = {{count, times}};
  return {finding};
}

}  // namespace cutrace
