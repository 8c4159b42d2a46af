#include "findings/fixes.hpp"

#include "budget/inputs.hpp"

namespace cutrace {

Selector spent_on(Spent spent) {
  return [spent](const Moment& moment) { return moment.spent == spent; };
}

Selector in_calls(const Facts& facts, const std::set<const SiteBlock*>& calls) {
  std::set<std::pair<StackRef, Spent>> kinds;
  for (const SiteBlock* site : calls) {
    kinds.emplace(site->stack, spent_in(facts.operation_of(site->call).category));
  }
  return [kinds = std::move(kinds)](const Moment& moment) {
    return kinds.contains({moment.stack, moment.spent});
  };
}

// The driver's queue, or a wait that is not among these, keeps the host within a few steps.
Fix running_ahead(const Facts& facts, const std::set<const SiteBlock*>& calls) {
  constexpr uint64_t least_reach_ns = 10'000'000;
  Fix fix;
  if (!calls.empty()) fix.unblocks = in_calls(facts, calls);
  if (facts.budget && facts.budget->steps) {
    fix.reach_ns =
        std::max(2 * std::min(facts.budget->steps->p50_ns, UINT64_MAX / 2), least_reach_ns);
  }
  return fix;
}

Shares part_of(const Inquiry& inquiry, const Selector& selected, uint64_t time_ns) {
  const uint64_t all_ns = std::max(inquiry.replays.time_in(selected, inquiry.device), time_ns);
  const double share = all_ns > 0 ? static_cast<double>(time_ns) / static_cast<double>(all_ns) : 0;
  return [selected, share](const Moment& moment) { return selected(moment) ? share : 0; };
}

Shares either(const Shares& a, const Shares& b) {
  return [a, b](const Moment& moment) { return std::max(a(moment), b(moment)); };
}

uint64_t add_faults(Detection& finding, const Inquiry& inquiry,
                    const std::map<Ref, uint64_t>& fault_ns) {
  uint64_t all_ns = 0;
  std::map<Ref, double> shares;
  for (const auto& [work, time_ns] : fault_ns) {
    const uint64_t running_ns = runs_on(inquiry.facts.capture.work(work), inquiry.device).total_ns;
    if (work == 0 || time_ns == 0) continue;
    shares[work] =
        static_cast<double>(time_ns) / static_cast<double>(std::max(running_ns, time_ns));
    all_ns += time_ns;
  }
  if (all_ns == 0) return 0;
  const auto with_faults = [&](double scale) {
    return [=, earlier = finding.fix.removes](const Moment& moment) {
      const double* share = find_in(shares, moment.work);
      return share != nullptr ? scale * *share : earlier ? earlier(moment) : 0;
    };
  };
  finding.claims.rows = with_faults(1);
  finding.fix.removes = with_faults(untraced_fault_share);
  return all_ns;
}

}  // namespace cutrace
