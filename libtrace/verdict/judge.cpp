#include "verdict/judge.hpp"

#include <algorithm>

#include "findings/finders.hpp"

namespace cutrace {
namespace {

// With several GPUs, records that name none are judged together, apart from the others.
std::vector<DeviceId> devices_for(const Finder& finder, const Facts& facts) {
  if (finder.judges == Finder::process) return {no_device};
  std::vector<DeviceId> devices = facts.gpus;
  if (devices.size() != 1) devices.push_back(no_device);
  return devices;
}

bool reaches(uint64_t time_ns, double share, uint64_t whole_ns) {
  return time_ns >= min_finding_ns &&
         static_cast<double>(time_ns) >= share * static_cast<double>(whole_ns);
}

// Returns whether it is significant.
bool add_gain(Judged& found, const Inquiry& inquiry) {
  const std::optional<Budget>& budget = inquiry.facts.budget;
  const DeviceId device = found.device.value_or(no_device);
  const std::optional<Replays::Gain> gain = inquiry.replays.gain(found.fix, device);
  if (!gain || !budget) return is_significant(inquiry.facts, found);
  found.untraced_ns = inquiry.replays.untraced_ns(device);
  const bool is_worth_it = gain->in_steps_ns >= found.min_gain_ns &&
                           reaches(gain->in_steps_ns, found.min_share, found.untraced_ns);
  if (!is_worth_it && found.needs_gain) {
    found.in_warm_up = true;
    if (gain->in_warm_up_ns < min_once_ns ||
        !reaches(gain->in_warm_up_ns, once_share, budget->span_ns))
      return false;
  }
  found.gain_ns = gain->in_steps_ns + (found.in_warm_up ? gain->in_warm_up_ns : 0);
  return found.needs_gain || is_significant(inquiry.facts, found);
}

// A finding gives way to more specific ones that have most of its time, or that have much of it and
// win about as much.
bool gives_way(const Judged& found, const Unclaimed::Claim& claim,
               std::span<const Judged> earlier) {
  const auto wins_as_much = [&](const Judged& other) {
    return other.gain_ns.value_or(0) >= found.gain_ns.value_or(0) / 3 * 2;
  };
  return found.needs_gain &&
         (claim.got_ns < claim.wanted_ns / 3 ||
          (claim.got_ns < claim.wanted_ns / 3 * 2 && std::ranges::any_of(earlier, wins_as_much)));
}

// Where calls no longer wait, the gain comes out of whatever the GPU was idle for. Returns false,
// and claims nothing, if it gives way.
bool claim(Judged& found, const Inquiry& inquiry, Unclaimed& unclaimed,
           std::span<const Judged> earlier) {
  const DeviceId device = found.device.value_or(no_device);
  const Shares& rows = found.claims.rows ? found.claims.rows : found.fix.removes;
  Unclaimed after = unclaimed;
  Unclaimed::Claim all;
  if (rows) all = after.take(inquiry.replays.for_rows(rows), device);
  if (found.fix.unblocks && !found.in_warm_up) {
    const auto more = after.take_idle(minus(found.gain_ns.value_or(0), all.wanted_ns), device);
    all = {all.wanted_ns + more.wanted_ns, all.got_ns + more.got_ns};
  }
  if (gives_way(found, all, earlier)) return false;
  found.claimed_ns = all.got_ns;
  unclaimed = std::move(after);
  return true;
}

bool waits_for(const Judged& wait, const Judged& run) {
  return wait.time_kind == TimeKind::waiting && run.time_kind == TimeKind::running &&
         run.is_fault() && wait.culprit == run.culprit &&
         may_be_same(wait.device.value_or(no_device), run.device.value_or(no_device));
}

// A wait's first advice is to speed up its kernel. So it has that gain too, and comes just before
// the finding that says how.
void share_gains_with_waits(std::vector<Judged>& all) {
  for (Judged& wait : all) {
    for (const Judged& run : all) {
      if (waits_for(wait, run) && run.gain_ns) wait.gain_ns = std::max(wait.gain_ns, run.gain_ns);
    }
  }
}

// A failure comes first. What a program pays once comes after what it pays all the time, and CUDA's
// start-up last. A gain that is only a bound on a healthy program's time comes after the faults.
void rank(std::vector<Judged>& all, bool has_gains) {
  const auto order = [&](const Judged& found) {
    const bool is_wait = found.time_kind == TimeKind::waiting;
    const uint64_t worth_ns = found.gain_ns.value_or(has_gains ? 0 : found.time_ns);
    const bool is_loading = found.is_true_of_healthy && !found.gain_is_bound;
    return std::tuple(
        found.is_failure, !found.is_startup, !found.in_warm_up, !(is_loading && has_gains),
        !(found.is_true_of_healthy && found.gain_is_bound), worth_ns, is_wait, found.time_ns);
  };
  std::ranges::stable_sort(all, std::greater(), order);
}

}  // namespace

std::vector<Judged> judge_run(const Facts& facts) {
  // Kernels were replayed, so no time is the program's.
  if (facts.capture.has_flag(flag_counters)) return {};
  const Replays replays(facts);
  const Traits traits(facts.capture);
  std::vector<Judged> all;
  Claims taken;
  Unclaimed unclaimed(facts);
  for (const Finder& finder : finders) {
    if (facts.capture.part && finder.least == Finder::run) continue;
    Claims claimed;  // apart, so that the order of the GPUs makes no difference
    for (const DeviceId device : devices_for(finder, facts)) {
      const Inquiry inquiry{facts, replays, traits, taken, unclaimed, device};
      for (Detection& detected : finder.find(inquiry)) {
        Judged found{std::move(detected)};
        // A collective runs for as long as it waits for other ranks, which is no fault of this one.
        if (!found.is_failure &&
            (is_collective(facts.capture.work(found.culprit).name) ||
             taken.has(found.time_kind, found.device.value_or(no_device)) ||
             !add_gain(found, inquiry) || !claim(found, inquiry, unclaimed, all))) {
          continue;
        }
        if (finder.needs != 0 && facts.capture.is_estimated()) found.measured = false;
        claimed.add(found.claims);
        found.framework = traits.framework_at(found.site.stack);
        // These refer to what ends with this function.
        found.fix = {};
        found.claims.rows = {};
        all.push_back(std::move(found));
      }
    }
    taken.add(claimed);
  }
  share_gains_with_waits(all);
  rank(all, facts.budget.has_value());
  return all;
}

}  // namespace cutrace
